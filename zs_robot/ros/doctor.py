"""Checks a live system's wiring. It only listens and asks: it has no publisher of commands."""

import math
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from zs_robot.control.safety import SafetyFilter
from zs_robot.messages.clocks import ClockWatch
from zs_robot.messages.joint_states import JointTracker
from zs_robot.model.folder import Model
from zs_robot.robots.scene import Scene
from zs_robot.robots.urdf import urdf_mismatch
from zs_robot.ros import parameters, topics
from zs_robot.ros.driver import MESSAGE_TYPES
from zs_robot.ros.joint_order import JointOrder
from zs_robot.ros.runtime_parameters import Parameters

_DISCOVERY = 8.0  # s; DDS can take several to find a driver


class Finding(NamedTuple):
    """The result of one check. `good` is None if it could not be made."""

    subject: str
    good: bool | None
    text: str


class Doctor(Node):
    """It takes the parameters of `zs_runtime`, and so checks what that node would meet."""

    def __init__(self) -> None:
        super().__init__("zs_doctor")
        parameters.declare(self, Parameters)
        self._settings = parameters.read(self, Parameters)
        self._arm = Model.load(self._settings.model, self._settings.robot).arm
        self._joints = self._settings.driver_joints(self._arm.description)
        self._tracker, self._watch = JointTracker(self._joints, timeout=math.inf), ClockWatch()
        self._order = JointOrder(self, self._settings.command_topic())
        self._arrivals: list[float] = []
        self._descriptions: list[String] = []
        self.create_subscription(
            JointState, topics.JOINT_STATES, self._on_state, topics.BEST_EFFORT
        )
        self.create_subscription(
            String, topics.DESCRIPTION, lambda d: self._descriptions.append(d), topics.LATCHED
        )

    def examine(self, seconds: float) -> list[Finding]:
        """Wait for the first state, listen for `seconds` more, and then judge."""
        end = time.monotonic() + _DISCOVERY
        while not self._arrivals and time.monotonic() < end:
            rclpy.spin_once(self, timeout_sec=0.05)
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            rclpy.spin_once(self, timeout_sec=0.05)
            self._order.poll()
        return [*self._state_findings(), *self._command_findings(), *self._model_findings()]

    def _on_state(self, message: JointState) -> None:
        self._tracker.update(message, time.monotonic())
        self._watch.update(message.header.stamp, 1e-9 * self.get_clock().now().nanoseconds)
        if self._joints[0] in message.name:
            self._arrivals.append(time.monotonic())

    def _state_findings(self) -> Iterator[Finding]:
        topic = self.resolve_topic_name(topics.JOINT_STATES)
        publishers = self.get_publishers_info_by_topic(topic)
        yield _endpoints("state topic", topic, publishers, "sensor_msgs/msg/JointState")
        complete = math.isfinite(self._tracker.age(time.monotonic()))
        yield Finding("joint names", complete, "all found" if complete else self._tracker.absence())
        if len(self._arrivals) > 1:
            gaps, timeout = np.diff(self._arrivals), self._arm.description.timeouts.joint_states
            longest = max(gaps.max(), time.monotonic() - self._arrivals[-1])
            text = (
                f"{1 / gaps.mean():.0f} Hz; longest gap {longest:.3f} s, of {timeout:g} s allowed"
            )
            yield Finding("state rate", bool(longest < timeout), text)
            yield Finding("clock", not self._watch.remark(), self._watch.remark() or "stamps agree")

    def _command_findings(self) -> Iterator[Finding]:
        topic = self.resolve_topic_name(self._settings.command_topic())
        kind = MESSAGE_TYPES[self._settings.controller]
        listeners = self.get_subscriptions_info_by_topic(topic)
        name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
        yield _endpoints("command topic", topic, listeners, name)
        deaf = [
            i.node_name
            for i in listeners
            if i.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        ]
        text = f"{', '.join(deaf)} hears only latched publishers" if deaf else "compatible"
        yield Finding("QoS", not deaf if listeners else None, text if listeners else "no listener")
        senders = [info.node_name for info in self.get_publishers_info_by_topic(topic)]
        alone = senders in ([], ["zs_runtime"])
        yield Finding("other commanders", alone, "none" if alone else ", ".join(senders))
        if self._settings.controller == "joint_trajectory":
            yield Finding("joint order", True, "a trajectory controller matches by name")
        elif order := self._order.poll():
            objection = self._order.objection(order, self._joints)
            yield Finding("joint order", not objection, objection or "the controller's is ours")
        else:
            yield Finding("joint order", None, f"{self._order.controller} cannot be asked")

    def _model_findings(self) -> Iterator[Finding]:
        urdf = self._descriptions[-1].data if self._descriptions else ""
        if (mismatch := urdf_mismatch(urdf, self._arm, self._joints)) is None:
            yield Finding("model", None, "there is no robot_description of this arm to compare")
        else:
            yield Finding("model", not mismatch, mismatch or "its links match robot_description")
        joints = self._tracker.positions(time.monotonic())
        if joints is not None and math.isfinite(self._tracker.age(time.monotonic())):
            scene = Scene(self._arm)
            objection = SafetyFilter(scene, self._settings).objection(joints)
            tool = ", ".join(f"{value:.4f}" for value in scene.bare.place(joints).tool())
            yield Finding("pose", not objection, objection or f"free, with the tool at ({tool})")


def _endpoints(subject: str, topic: str, peers: list[Any], wanted: str) -> Finding:
    if not peers:
        return Finding(subject, False, f"nobody is on {topic}")
    for peer in peers:
        if peer.topic_type != wanted:
            return Finding(subject, False, f"{topic} is {peer.topic_type}, and must be {wanted}")
    return Finding(subject, True, f"{topic}: {', '.join(peer.node_name for peer in peers)}")
