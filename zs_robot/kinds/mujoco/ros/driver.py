"""The runtime's interface to a MuJoCo robot's driver: `joint_states`, `imu`, `joint_commands`."""

import contextlib
import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry as OdometryMessage
from rclpy.node import Node
from sensor_msgs.msg import Imu, JointState

from zs_robot.control.controller import Controller
from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.driver import Command, Odometry, State
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.ros import topics
from zs_robot.ros.driver import DriverInterface, ScanInput
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.messages.states import JointTracker, OdometryTracker, seconds_of
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.task_handler import TaskHandler
from zs_robot.tasks.types import Velocity

ODOM_FRAME, BODY_FRAME = "odom", "base_link"
_MAX_SCAN_DELAY = 0.5  # s behind the stamps of odom
_LEAST_STEP = 0.4  # control periods by which a simulation must have gone on, for another tick


class StateTracker:
    """Joins `joint_states` and `imu` into a `State`. `now` is in seconds on a steady clock."""

    def __init__(self, robot: MujocoRobot, names: list[str], timeout: float) -> None:
        self.joints = JointTracker(names, timeout, velocities=True)
        self._names, self._timeout, self._floating = names, timeout, robot.floating
        self._imu: Any = None
        self._imu_received_at, self._stamp = -math.inf, 0.0

    def update_joints(self, message: JointState, now: float) -> None:
        """Take in a JointState. Its stamp, if it has one, times the motion between two states."""
        self.joints.update(message, now)
        if self._names[0] in message.name:
            self._stamp = seconds_of(message.header.stamp) or now

    def update_imu(self, message: Imu, now: float) -> None:
        """Take in an Imu, whose axes must be those of the base."""
        self._imu, self._imu_received_at = message, now

    def age(self, now: float) -> float:
        """The age of the oldest part of the state, in seconds."""
        return max(self.joints.age(now), now - self._imu_received_at if self._floating else 0.0)

    def state(self, now: float) -> tuple[State | None, str]:
        """The state, or None and the reason why there is no fresh and complete one."""
        positions, velocities = self.joints.positions(now), self.joints.velocities.copy()
        if positions is None:
            return None, self.joints.absence()
        if (missing := np.isnan(velocities)).any():
            return None, f"joint_states has no velocity for {self._names[missing.argmax()]}"
        if not self._floating:
            return State(self._stamp, positions, velocities), ""
        if self._imu is None:
            return None, "nothing has come on imu"
        if now - self._imu_received_at > self._timeout:
            return None, f"imu is stale (older than {self._timeout:g} s)"
        if self._imu.orientation_covariance[0] < 0:
            return None, "imu has no orientation (its covariance is -1): add an orientation filter"
        orientation, angular = _array(self._imu.orientation), _array(self._imu.angular_velocity)
        return State(self._stamp, positions, velocities, orientation, angular), ""


class MujocoDriver(DriverInterface):
    """Polls its states, so that they still flow while the node blocks to lay the robot down."""

    def __init__(
        self,
        node: Node,
        settings: RuntimeParameters,
        controller: Controller,
        frames: Frames,
        tasks: TaskHandler,
    ) -> None:
        robot = controller.model.robot_as(MujocoRobot)
        self._names = settings.driver_joints(robot.description)
        super().__init__(node, JointState, topics.JOINT_COMMANDS, "model", topics.JOINT_STATES)
        self._controller, self._tasks, self._config = controller, tasks, robot.description.safety
        self._tracker = StateTracker(robot, self._names, self._config.state_timeout)
        self._twist_type = TwistStamped if settings.enable_stamped_cmd_vel else Twist
        self._velocity_task_id, self._still_until = 0, -math.inf
        self._frames, self._odometry = frames, OdometryTracker(math.inf)
        self._simulated, self._period = False, robot.period
        self._ticked_stamp = self._ticked_at = -math.inf
        self._polls = [
            self._subscribe_polled(
                JointState, topics.JOINT_STATES, self._on_joints, topics.BEST_EFFORT
            )
        ]
        if robot.floating:
            self._polls.append(self._subscribe_polled(Imu, topics.IMU, self._on_imu, topics.NEWEST))
            # With no queue and no repair, an old command cannot arrive late when Wi-Fi returns.
            self._subscribe(self._twist_type, topics.CMD_VEL, self._on_twist, topics.NEWEST)
            self._polls.append(
                self._subscribe_polled(
                    OdometryMessage, topics.ODOM, self._on_odometry, topics.NEWEST
                )
            )
            self._subscribe_to_scans(
                ScanInput(controller, frames, self._odometry, _MAX_SCAN_DELAY, settings.open_space)
            )

    def state(self, now: float) -> tuple[State | None, str]:
        """The joints and the IMU."""
        for poll in self._polls:
            poll()
        return self._tracker.state(now)

    def age(self, now: float) -> float:
        """The age of the oldest part of the state."""
        self.state(now)
        return max(0.0, self._tracker.age(now))

    def paused(self, state: State | None, now: float) -> bool:
        """Whether `zs_sim` has stalled, for less than `state_timeout`. A real robot never does."""
        if state is None or not self._simulated:
            return False
        stalled = 0 <= state.stamp - self._ticked_stamp < _LEAST_STEP * self._period
        if stalled and now < self._ticked_at + self._config.state_timeout:
            return True
        self._ticked_stamp, self._ticked_at = state.stamp, now
        return False

    def refresh(self) -> None:
        """Find out whether the states come from `zs_sim`."""
        self._simulated = topics.comes_only_from(self._node, topics.JOINT_STATES, topics.SIM_NODE)
        self._clock_monitor.slow_motion = self._simulated

    def send(self, command: Command) -> None:
        """Publish one tick's targets. A message without positions asks for damping."""
        message = JointState(name=self._names)
        message.header.stamp = self._node.get_clock().now().to_msg()
        if command.positions is not None:
            message.position = command.positions.tolist()
        if command.effort is not None:
            message.effort = command.effort.tolist()
        self._publisher.publish(message)

    def _wiring_warning(self) -> str:
        if (frame := self._odometry.frame) not in ("", self._frames.base):
            return f"odom is ignored: it is in the frame '{frame}', not '{self._frames.base}'"
        topic = self._node.resolve_topic_name(topics.CMD_VEL)
        for info in self._node.get_publishers_info_by_topic(topic):
            if not info.topic_type.endswith(f"/{self._twist_type.__name__}"):
                sender = f"{info.node_name} sends {info.topic_type} on {topic}"
                return f"{sender}: check `enable_stamped_cmd_vel`"
        return super()._wiring_warning()

    def _on_joints(self, message: JointState) -> None:
        self._tracker.update_joints(message, time.monotonic())
        self._check_clock(message.header.stamp)

    def _on_imu(self, message: Imu) -> None:
        self._tracker.update_imu(message, time.monotonic())

    def _on_odometry(self, message: OdometryMessage) -> None:
        """Odometry is optional. If it cannot be used it goes stale, and goals and paths end."""
        planar = self._odometry.update(message, time.monotonic())
        if self._odometry.frame not in ("", self._frames.base):
            return
        pose, twist = message.pose.pose, message.twist.twist
        fields = pose.position, pose.orientation, twist.linear, twist.angular
        with contextlib.suppress(InputError):  # the status has the reason
            self._controller.set_odometry(Odometry(*map(_array, fields)))
            self._frames.set_body_pose(planar)

    def _on_twist(self, message: Twist | TwistStamped) -> None:
        """An idle joystick's first zero stops the robot. Its repeats leave a later task alone."""
        twist, now, controller = (
            getattr(message, "twist", message),
            time.monotonic(),
            self._controller,
        )
        speeds = twist.linear.x, twist.linear.y, twist.angular.z
        repeated_zero = not any(speeds) and now < self._still_until
        self._still_until = -math.inf if any(speeds) else now + self._config.cmd_vel_timeout
        replaced = controller.has_task and controller.task_id != self._velocity_task_id
        if repeated_zero and (replaced or self._tasks.task_queue.pending):
            return
        stream = "cmd_vel" if any(speeds) else "zero cmd_vel"
        if self._tasks.set_task(lambda: Velocity(*speeds), stream):
            self._velocity_task_id = controller.task_id


def _array(vector: Any) -> np.ndarray:
    """The x, y and z of a Point or a Vector3, or the x, y, z and w of a Quaternion."""
    return np.array([getattr(vector, axis) for axis in "xyzw" if hasattr(vector, axis)])
