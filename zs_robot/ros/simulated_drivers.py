"""Simulated robots that speak their stock drivers' topics. The last command stands for ever."""

import time
from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import JointState, LaserScan
from std_msgs.msg import Bool, Float64MultiArray, Header

from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.sim import Simulation
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.kinds.diff_drive.ros.messages import OPEN_SPACE
from zs_robot.kinds.diff_drive.sim import MobileSimulation
from zs_robot.kinds.diff_drive.world import load_world
from zs_robot.ros import topics
from zs_robot.ros.parameters import SimParameters
from zs_robot.ros.process import STEADY_CLOCK

_MAX_CATCH_UP = 0.1  # s
_ARM_RATE = 250.0  # Hz


class _RealTime:
    """Keeps a simulation up with the wall clock."""

    def __init__(self, node: Node, simulation: Simulation | MobileSimulation) -> None:
        self._node, self._simulation, self._time = node, simulation, time.monotonic()

    def every(self, period: float, publish: Callable[[Header], None], frame: str = "") -> None:
        def on_time() -> None:
            self._catch_up()
            publish(Header(stamp=self._node.get_clock().now().to_msg(), frame_id=frame))

        self._node.create_timer(period, on_time, clock=STEADY_CLOCK)

    def obey(self, command: np.ndarray, size: int) -> None:
        if len(command) == size and np.isfinite(command).all():
            self._catch_up()
            self._simulation.command(command)
        else:
            complaint = f"ignored a command: it must be {size} finite numbers"
            self._node.get_logger().error(complaint, throttle_duration_sec=1.0)

    def _catch_up(self) -> None:
        before, self._time = self._time, time.monotonic()
        self._simulation.advance(min(self._time - before, _MAX_CATCH_UP))


class SimulatedArm:
    """A joint state broadcaster and a forward position controller."""

    def __init__(self, node: Node, arm: Arm, settings: SimParameters) -> None:
        self._joints, self._simulation = (
            list(arm.description.joints),
            Simulation(arm, settings.start),
        )
        self._states = node.create_publisher(JointState, topics.JOINT_STATES, topics.RELIABLE)
        self._clock = _RealTime(node, self._simulation)
        self._clock.every(1 / (settings.rate or _ARM_RATE), self._publish_state)
        node.create_subscription(Float64MultiArray, topics.COMMANDS, self._obey, topics.BEST_EFFORT)

    def _obey(self, message: Float64MultiArray) -> None:
        self._clock.obey(np.array(message.data), len(self._joints))

    def _publish_state(self, header: Header) -> None:
        positions, velocities = self._simulation.positions, self._simulation.velocities
        self._states.publish(
            JointState(
                header=header,
                name=self._joints,
                position=positions.tolist(),
                velocity=velocities.tolist(),
            )
        )


class SimulatedBase:
    """A differential drive with no timeout, and its lidar."""

    def __init__(self, node: Node, base: MobileBase, settings: SimParameters) -> None:
        self._description, driver = base.description, base.description.driver
        self._simulation = MobileSimulation(
            base, settings.start or (0, 0, 0), load_world(settings.world)
        )
        self._odometry = node.create_publisher(Odometry, topics.ODOM, topics.RELIABLE)
        self._scans = node.create_publisher(LaserScan, topics.SCAN, topics.BEST_EFFORT)
        declaration = f"{self._scans.topic_name}/{OPEN_SPACE}"
        self._open_space = node.create_publisher(Bool, declaration, topics.BEST_EFFORT)
        self._clock = _RealTime(node, self._simulation)
        period = 1 / (settings.rate or driver.odom_rate)
        self._clock.every(period, self._publish_odometry, base.description.odom_frame)
        self._clock.every(1 / driver.scan_rate, self._publish_scan, base.description.scan_frame)
        kind = TwistStamped if settings.enable_stamped_cmd_vel else Twist
        node.create_subscription(kind, topics.CMD_VEL, self._obey, topics.BEST_EFFORT)

    def _obey(self, message: Twist | TwistStamped) -> None:
        twist = getattr(message, "twist", message)
        self._clock.obey(np.array([twist.linear.x, twist.angular.z]), 2)

    def _publish_odometry(self, header: Header) -> None:
        message = Odometry(header=header, child_frame_id=self._description.base_frame)
        pose, twist = message.pose.pose, message.twist.twist
        pose.position.x, pose.position.y, heading = self._simulation.odometry.tolist()
        pose.orientation.z, pose.orientation.w = (
            float(np.sin(heading / 2)),
            float(np.cos(heading / 2)),
        )
        twist.linear.x, twist.angular.z = self._simulation.twist.tolist()
        self._odometry.publish(message)

    def _publish_scan(self, header: Header) -> None:
        (angles, ranges), driver = self._simulation.ranges(), self._description.driver
        self._open_space.publish(Bool(data=self._simulation.open_space))
        self._scans.publish(
            LaserScan(
                header=header,
                angle_max=float(angles[-1]),
                angle_increment=float(angles[1]),
                scan_time=1 / driver.scan_rate,
                range_min=driver.min_range,
                range_max=driver.max_range,
                ranges=ranges.tolist(),
            )
        )
