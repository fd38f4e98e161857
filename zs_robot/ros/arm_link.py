"""The link to an arm's position controller."""

import time

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from zs_robot.control.interlock import Hindrance
from zs_robot.messages.joint_states import JointTracker
from zs_robot.robots.arm import Arm
from zs_robot.robots.urdf import urdf_mismatch
from zs_robot.ros import topics
from zs_robot.ros.joint_order import JointOrder
from zs_robot.ros.link import Link
from zs_robot.ros.mailbox import Mailbox
from zs_robot.ros.runtime_parameters import Parameters

MESSAGE_TYPES = {"forward_position": Float64MultiArray, "joint_trajectory": JointTrajectory}
_POLLING_RATE = 200.0  # Hz, from which states wait for the next tick


class ArmLink(Link):
    """Sends positions only. Whatever becomes of this process, the last one leaves the arm still."""

    def __init__(self, node: Node, settings: Parameters, arm: Arm) -> None:
        self._arm, self._joints = arm, settings.driver_joints(arm.description)
        topic, kind = settings.command_topic(), MESSAGE_TYPES[settings.controller]
        super().__init__(node, kind, topic, "controller", topics.JOINT_STATES)
        self._by_name = kind is JointTrajectory
        self._tick = Duration(seconds=1 / settings.rate).to_msg()
        self._order = JointOrder(node, topic)
        self._tracker = JointTracker(self._joints, arm.description.timeouts.joint_states)
        self._mismatch: str | None = None
        quiet = settings.rate >= _POLLING_RATE
        self._states = Mailbox(
            node, JointState, topics.JOINT_STATES, self._on_state, topics.BEST_EFFORT, quiet
        )
        self._subscriptions.append(self._states.subscription)
        self._listen(String, topics.DESCRIPTION, self._on_description, topics.LATCHED)

    def state(self, now: float) -> tuple[np.ndarray | None, str]:
        """The joints' positions."""
        self._states.empty()
        joints = self._tracker.positions(now)
        return joints, self._tracker.absence() if joints is None else ""

    def age(self, now: float) -> float:
        """Of the oldest position."""
        self._states.empty()
        return max(0.0, self._tracker.age(now))

    def send(self, command: np.ndarray) -> None:
        """Publish one tick's targets."""
        if self._by_name:
            # No stamp means now, and no velocities that the arm ends at rest.
            point = JointTrajectoryPoint(positions=command.tolist(), time_from_start=self._tick)
            self._publisher.publish(JointTrajectory(joint_names=self._joints, points=[point]))
        else:
            self._publisher.publish(Float64MultiArray(data=command.tolist()))

    def close(self) -> None:
        """Leave the controller."""
        super().close()
        self._node.destroy_client(self._order.client)

    def _misfit(self) -> Hindrance | None:
        order = [] if self._by_name else self._order.poll()
        if objection := self._mismatch or self._order.objection(order or [], self._joints):
            return Hindrance("blocked", objection)
        if order is None:
            return Hindrance("waiting", f"asking {self._order.controller} for its joint order")
        return None

    def _on_state(self, message: JointState) -> None:
        self._tracker.update(message, time.monotonic())
        self._watch_clock(message.header.stamp)

    def _on_description(self, message: String) -> None:
        """Compare the model with the driver's URDF: a larger arm would be steered into things."""
        self._mismatch = urdf_mismatch(message.data, self._arm, self._joints)
