"""zs_unitree's node, with the stand-in's messages: unitree_go's would need a compiler."""

import threading
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
import rclpy
from dds import wait_for
from go2_stand_in import LowCmd, StandIn
from sensor_msgs.msg import JointState
from std_msgs.msg import Empty
from test_unitree import GO2, HOME, NAMES

from zs_robot.kinds.mujoco.unitree import node

MESSAGES = SimpleNamespace(LowCmd=LowCmd, LowState=None, SportModeState=None)


class WiredNode(node.UnitreeNode):
    """The node with its topics and timers in the test's hands. Only the ROS graph is real."""

    def __init__(self):
        self.callbacks, self.sent, self.periodic = {}, defaultdict(list), []
        self.robot, self.now, self.signalled = StandIn(GO2), 0.0, threading.Event()
        super().__init__(MESSAGES, self.signalled)

    def create_publisher(self, kind, topic, qos):
        if topic == "/lowcmd":
            super().create_publisher(Empty, topic, qos)
        return SimpleNamespace(publish=self.sent[topic].append, topic_name=topic)

    def create_subscription(self, kind, topic, callback, qos, raw=False):
        self.callbacks[topic] = callback

    def create_timer(self, period, callback, clock):
        self.periodic.append(callback)

    def sleep(self, seconds):
        self.now += seconds

    def run(self, seconds, positions=None):
        for _ in range(round(seconds / 0.02)):
            self.sleep(0.02)
            self.callbacks["/lowstate"](self.robot.lowstate())
            if positions is not None:
                self.callbacks["joint_commands"](JointState(name=NAMES, position=list(positions)))
            for callback in self.periodic:
                callback()
            for raw in self.sent["/lowcmd"][-1:]:
                self.robot.receive(LowCmd.from_buffer_copy(raw))
                self.callbacks["/lowcmd"](raw)

    @property
    def status(self):
        return self.sent["zs_unitree/status"][-1].message


@pytest.fixture
def wired(monkeypatch):
    rclpy.init(args=[])
    made = WiredNode()
    monkeypatch.setattr(node, "time", SimpleNamespace(monotonic=lambda: made.now, sleep=made.sleep))
    monkeypatch.setattr(node, "serialize_message", bytes)
    monkeypatch.setattr(
        node, "deserialize_message", lambda raw, kind: kind.from_buffer_copy(raw) if kind else raw
    )
    yield made
    made.destroy_node()
    rclpy.shutdown()


def test_it_publishes_states_and_asks_to_lie_down_at_a_signal(wired):
    data = wired.robot.data
    data.qpos[3:7], data.qvel = (0.8, 0.36, 0, 0.48), np.arange(18)
    data.joint("FR_hip_joint").qpos = 0.1
    wired.run(2.2, HOME)
    assert wired.status == "active"  # its own commands, heard back, are no other writer's
    joints, imu = wired.sent["joint_states"][-1], wired.sent["imu"][-1]
    assert list(joints.position) == [data.joint(name).qpos[0] for name in joints.name]
    assert list(joints.velocity) == [data.joint(name).qvel[0] for name in joints.name]
    turn, rate = imu.orientation, imu.angular_velocity
    assert (turn.w, turn.x, turn.y, turn.z) == pytest.approx((0.8, 0.36, 0, 0.48))
    assert (rate.x, rate.y, rate.z) == (3, 4, 5)
    assert not wired.sent["estop"]

    wired.signalled.set()
    wired.run(1, HOME)
    assert wired.sent["estop"][-1].data
    assert wired.robot.motor("FL_calf_joint").kp == 25
    wired.run(0.3, ())
    assert wired.robot.motor("FL_calf_joint").kp == 0
    assert wired.finished.is_set()


def test_it_damps_when_it_is_destroyed_while_the_robot_stands(wired, monkeypatch):
    wired.run(2.2, HOME)
    with monkeypatch.context() as patch:
        patch.setattr(node.Node, "destroy_node", lambda _: None)  # left to the fixture
        wired.destroy_node()
    wired.robot.receive(LowCmd.from_buffer_copy(wired.sent["/lowcmd"][-1]))
    assert {(motor.kp, motor.kd) for motor in wired.robot.command.motor_cmd[:12]} == {(0, 3)}


@pytest.mark.parametrize(
    ("topic", "cause"), [("/sportmodestate", "sport mode is on"), ("/lowcmd", "writing to /lowcmd")]
)
@pytest.mark.parametrize("after", [1, 2.2])
def test_it_gives_way_to_sport_mode_and_other_writers(wired, topic, cause, after):
    wired.run(after, HOME)
    wired.callbacks[topic](bytes(LowCmd(crc=1)))
    wired.run(2, HOME)
    assert wired.finished.is_set()
    assert cause in wired.status
    if after == 1:
        assert not wired.sent["/lowcmd"]
    else:
        assert wired.robot.motor("FL_calf_joint").kp == 0


@pytest.mark.parametrize("name", ["stand_example", "zs_unitree"])
def test_it_names_another_node_that_could_write(wired, name):
    other = rclpy.create_node(name)
    other.create_publisher(Empty, "/lowcmd", 1)
    wait_for(lambda: wired.count_publishers("/lowcmd") == 2)
    wired.run(3, HOME)
    other.destroy_node()
    assert f"/{name} also publishes /lowcmd" in wired.status
    assert wired.finished.is_set()
    assert not wired.sent["/lowcmd"]
