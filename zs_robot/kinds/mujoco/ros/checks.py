"""The doctor's checks of a robot of the kind `mujoco`."""

import math
import time
from collections.abc import Iterator

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import Imu, JointState, LaserScan

from zs_robot.kinds.mujoco.robot import MujocoRobot, up_in_frame
from zs_robot.kinds.mujoco.ros.driver import StateTracker
from zs_robot.kinds.mujoco.state_monitor import StateError, StateMonitor
from zs_robot.ros import topics
from zs_robot.ros.doctor import Checks, Finding, joint_names_finding, rate_finding
from zs_robot.ros.parameters import RuntimeParameters

_RANGE_MARGIN = 0.15  # rad: a limp leg rests a little past its stops
_MAX_TILT = 0.5  # rad, beyond which a robot does not stand up


class MujocoChecks(Checks):
    """Checks the joint states, the IMU, the command topics and the robot's pose."""

    def __init__(self, node: Node, settings: RuntimeParameters, robot: MujocoRobot) -> None:
        super().__init__(node, topics.JOINT_STATES)
        self._robot, self._names = robot, settings.driver_joints(robot.description)
        self._twist_type = TwistStamped if settings.enable_stamped_cmd_vel else Twist
        self._tracker = StateTracker(robot, self._names, timeout=math.inf)
        self._imu_arrivals: list[float] = []
        node.create_subscription(
            JointState, topics.JOINT_STATES, self._on_joints, topics.BEST_EFFORT
        )
        node.create_subscription(Imu, topics.IMU, self._on_imu, topics.BEST_EFFORT)

    def findings(self) -> list[Finding]:
        """Judge what has been received."""
        timeout = self._robot.description.safety.state_timeout
        names = joint_names_finding(self._tracker.joints)
        return [
            self._source_finding("state topic", topics.JOINT_STATES, JointState),
            names,
            *self._timing_findings(timeout),
            *(self._floating_base_findings(timeout) if self._robot.floating else ()),
            *self._command_findings(topics.JOINT_COMMANDS, JointState, "zs_runtime"),
            *([self._pose_finding()] if names.good else ()),
        ]

    def _on_joints(self, message: JointState) -> None:
        self._tracker.update_joints(message, time.monotonic())
        if self._names[0] in message.name:
            self._note_state(message.header.stamp)

    def _on_imu(self, message: Imu) -> None:
        self._tracker.update_imu(message, time.monotonic())
        self._imu_arrivals.append(time.monotonic())

    def _floating_base_findings(self, timeout: float) -> Iterator[Finding]:
        yield self._source_finding("imu topic", topics.IMU, Imu)
        if self._imu_arrivals:
            yield rate_finding("imu rate", self._imu_arrivals, timeout)
        optional = {topics.CMD_VEL: self._twist_type, topics.ODOM: Odometry, topics.SCAN: LaserScan}
        for topic, kind in optional.items():
            if self._node.count_publishers(self._node.resolve_topic_name(topic)):
                yield self._source_finding(f"{topic} topic", topic, kind)
            elif topic == topics.SCAN:
                yield Finding("scan topic", None, "none: the robot will walk into what is ahead")

    def _pose_finding(self) -> Finding:
        robot, (state, absence) = self._robot, self._tracker.state(time.monotonic())
        if state is None:
            return Finding("pose", False, absence)
        try:
            StateMonitor(robot).check(state.stamp, state)
        except StateError as error:
            return Finding("pose", False, str(error))
        beyond = np.maximum(robot.lower - state.positions, state.positions - robot.upper)
        if beyond.max() > _RANGE_MARGIN:
            text = f"{self._names[beyond.argmax()]} is {beyond.max():.2f} rad outside its range"
            return Finding("pose", False, f"{text}: check its sign and its zero")
        if state.orientation is None:
            return Finding("pose", True, "the joints are within their ranges")
        up = up_in_frame(state.orientation / np.linalg.norm(state.orientation))
        if (tilt := math.acos(np.clip(up[2], -1, 1))) > _MAX_TILT:
            text = f"tilted by {tilt:.2f} rad: if it is upright, check the IMU's axes"
            return Finding("pose", False, text)
        return Finding("pose", True, f"the joints are within their ranges; tilt {tilt:.2f} rad")
