"""Our side of the rules of ros2_control and tf2, without DDS."""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from dds import ARM, JOINTS, TrajectoryRule
from geometry_msgs.msg import TransformStamped
from rclpy.time import Time
from std_msgs.msg import Header

from zs_robot.errors import InputError
from zs_robot.kinds.arm.ros.driver import TrajectoryStream
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.ros2_control import ControllerState
from zs_robot.ros.transforms import make_lookup


def install(monkeypatch, name, **contents):
    module = SimpleNamespace(__spec__=ModuleSpec(name, None), **contents)
    monkeypatch.setitem(sys.modules, name, module)


def commanded_steps(message_of, from_desired, jitter):
    """Of a 500 Hz controller whose arm trails by 30 ms, for 100 targets a second at 1.4 rad/s."""
    rng, measured = np.random.default_rng(0), np.zeros(6)
    rule, commands = TrajectoryRule(measured, from_desired), []
    arrivals, sent = 0.01 * np.arange(100) + rng.uniform(0, jitter, 100), 0
    for now in 0.001 + 0.002 * np.arange(520):
        while sent < 100 and arrivals[sent] <= now:
            rule.receive(message_of(np.full(6, 0.014 * sent)), JOINTS)
            sent += 1
        commands.append(rule.update(now, measured)[0])
        measured = measured + (commands[-1] - measured) * 0.002 / 0.03
    return np.diff(commands), commands[-1]


@pytest.mark.parametrize("from_desired", [False, True])
@pytest.mark.parametrize(("jitter", "longest"), [(0, 0.00281), (0.005, 0.0113)])
def test_the_trajectory_stream_never_steps_back(from_desired, jitter, longest):
    stream = TrajectoryStream(JOINTS, ARM.speeds, 100)
    steps, last = commanded_steps(stream.message, from_desired, jitter)
    assert steps.min() >= -1e-12
    assert steps.max() <= longest
    assert last == pytest.approx(0.014 * 99)


def test_the_rule_steps_back_for_a_message_with_only_the_next_target():
    def next_target_only(target):
        message = TrajectoryStream(JOINTS, ARM.speeds, 100).message(target)
        message.points = message.points[1:]
        return message

    assert commanded_steps(next_target_only, False, 0)[0].min() < -0.04


def test_the_stream_does_not_lead_back_to_a_target_from_before_a_rest():
    stream = TrajectoryStream(JOINTS, ARM.speeds, 100)
    stream.message(np.zeros(6))
    assert stream.message(np.full(6, 0.3)).points[0].positions[0] == 0.3
    stream.end()
    assert stream.message(np.full(6, 0.301)).points[0].positions[0] == 0.301


def test_the_controller_manager_is_asked_for_the_state(monkeypatch):
    install(monkeypatch, "controller_manager_msgs")
    install(monkeypatch, "controller_manager_msgs.srv", ListControllers=Mock())
    listed = [SimpleNamespace(name=n, state=s) for n, s in (("a", "active"), ("b", "inactive"))]
    clients = {
        name: Mock() for name in ("/ur/controller_manager/list_controllers", "/ur/b/get_state")
    }
    manager, lifecycle = clients.values()
    manager.call_async().result.return_value = SimpleNamespace(controller=listed)
    lifecycle.service_is_ready.return_value = False
    state = ControllerState(Mock(create_client=lambda _, name: clients[name]), "/ur/b")
    assert [state.poll(), state.poll()] == ["", "inactive"]


class Buffer:
    """Like tf2's, it rejects what is older than what it holds, until it is cleared."""

    latest = None

    def clear(self):
        self.latest = None

    def hear(self, seconds, x):
        if not (self.latest and self.latest.header.stamp.sec > seconds):
            self.latest = TransformStamped(header=Header(stamp=Time(seconds=seconds).to_msg()))
            self.latest.transform.translation.x = x

    def lookup_transform(self, *_):
        if self.latest is None:
            raise LookupError("no transform")
        return self.latest


def test_tf_from_before_a_jump_of_the_clock_is_not_fresh(monkeypatch):
    buffer, node = Buffer(), Mock()
    tf2 = {"Buffer": lambda: buffer, "TransformListener": Mock(), "TransformException": LookupError}
    install(monkeypatch, "tf2_ros", **tf2)
    frames = Frames(ARM, make_lookup(node))

    def map_at(seconds):
        node.get_clock().now.return_value = Time(seconds=seconds)
        return frames.latest(Header(frame_id="map")).origin[0]

    buffer.hear(101, 1.0)  # a second ahead, as AMCL's is
    assert map_at(100) == 1.0
    with pytest.raises(InputError, match="no transform"):
        map_at(5)
    buffer.hear(100, 1.0)  # it was still on its way
    with pytest.raises(InputError, match="95 s ahead"):
        map_at(5)
    buffer.hear(6, 2.0)
    assert map_at(6) == 2.0
    with pytest.raises(InputError, match="older than"):
        map_at(9)
