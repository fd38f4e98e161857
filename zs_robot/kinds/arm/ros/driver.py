"""The runtime's interface to an arm's ros2_control position controller."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from zs_robot.control.controller import Controller
from zs_robot.control.status import InhibitReason
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.urdf import urdf_mismatch
from zs_robot.ros import topics
from zs_robot.ros.driver import DriverInterface
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.messages.states import JointTracker
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.ros2_control import ControllerMonitor
from zs_robot.ros.task_handler import TaskHandler

MESSAGE_TYPES = {"forward_position": Float64MultiArray, "joint_trajectory": JointTrajectory}
_POLLING_RATE = 200.0  # Hz, from which states wait for the next tick


class ArmDriver(DriverInterface):
    """Sends positions only, so the last command leaves the arm still if this process dies."""

    def __init__(
        self,
        node: Node,
        settings: RuntimeParameters,
        controller: Controller,
        frames: Frames,
        tasks: TaskHandler,
    ) -> None:
        arm, measured = self._arm_and_joints(controller, settings)
        timeouts = arm.description.timeouts
        self.estop_timeout, self.obstacles_timeout = timeouts.estop, timeouts.obstacles
        self._arm, self._joints = arm, measured[: len(arm.description.joints)]
        topic, msg_type = settings.command_topic(), MESSAGE_TYPES[settings.controller]
        super().__init__(node, msg_type, topic, "controller", topics.JOINT_STATES)
        self._by_name = msg_type is JointTrajectory
        self._stream = TrajectoryStream(self._joints, arm.speeds, settings.rate)
        self._monitor = ControllerMonitor(node, topic, None if self._by_name else self._joints)
        self._sending = False
        self._tracker = JointTracker(measured, timeouts.joint_states)
        self._urdf_mismatch: str | None = None
        self._poll_states = self._subscribe_polled(
            JointState,
            topics.JOINT_STATES,
            self._on_state,
            topics.BEST_EFFORT,
            executor_too=settings.rate < _POLLING_RATE,
        )
        self._subscribe(String, topics.DESCRIPTION, self._on_description, topics.LATCHED)

    def state(self, now: float) -> tuple[Any, str]:
        """The joints' positions."""
        self._poll_states()
        joints = self._tracker.positions(now)
        return joints, self._tracker.absence() if joints is None else ""

    def age(self, now: float) -> float:
        """The age of the oldest position."""
        self._poll_states()
        return max(0.0, self._tracker.age(now))

    def send(self, command: Any) -> None:
        """Publish one tick's targets."""
        self._sending = True
        if self._by_name:
            self._publisher.publish(self._stream.message(command))
        else:
            self._publisher.publish(Float64MultiArray(data=command.tolist()))

    def idle(self) -> None:
        """Note that this tick has no command."""
        self._sending = False
        self._stream.end()

    def close(self) -> None:
        """Leave the controller."""
        super().close()
        self._monitor.close()

    def _arm_and_joints(
        self, controller: Controller, settings: RuntimeParameters
    ) -> tuple[Arm, list[str]]:
        """The arm, and the driver's names of the joints of a state, which begin with the arm's."""
        arm = controller.model.arm
        return arm, settings.driver_joints(arm.description)

    def _mismatch(self) -> InhibitReason | None:
        if self._urdf_mismatch:
            return InhibitReason("blocked", self._urdf_mismatch)
        return self._monitor.inhibit_reason(self._sending)

    def _on_state(self, message: JointState) -> None:
        self._tracker.update(message, time.monotonic())
        self._check_clock(message.header.stamp)

    def _on_description(self, message: String) -> None:
        """Compare the model with the driver's URDF: a larger arm would be steered into things."""
        self._urdf_mismatch = urdf_mismatch(message.data, self._arm, self._joints)


class TrajectoryStream:
    """Joint targets as messages for a trajectory controller.

    Each message leads from the previous target, at time zero, to the next, one tick later.
    The controller goes to a message's first point from the measured position, which trails the
    targets, unless `interpolate_from_desired_state` is set. A first point at time zero leaves no
    time for that, so the command never jumps back, whatever the controller's settings.
    """

    def __init__(self, joints: Sequence[str], speeds: np.ndarray, rate: float) -> None:
        self._joints, self._longest_step = list(joints), speeds / rate
        self._tick = Duration(seconds=1 / rate).to_msg()
        self._previous: np.ndarray | None = None

    def message(self, target: np.ndarray) -> JointTrajectory:
        """The message for this tick. No stamp means now, and no velocities that it ends at rest."""
        start, self._previous = self._previous, target
        if start is None or (np.abs(target - start) > self._longest_step).any():
            start = target  # the targets begin anew, from wherever the arm has been put
        points = [
            JointTrajectoryPoint(positions=start.tolist()),
            JointTrajectoryPoint(positions=target.tolist(), time_from_start=self._tick),
        ]
        return JointTrajectory(joint_names=self._joints, points=points)

    def end(self) -> None:
        """Forget the previous target: the arm may be moved before the next."""
        self._previous = None
