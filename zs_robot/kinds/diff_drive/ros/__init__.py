"""A base's ROS adapter: its driver, a simulated one, its watchdog, and the checks of `doctor`."""

import math

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from pydantic import Field
from rclpy.node import Node
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool, Header

from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.kinds.diff_drive.ros import watchdog
from zs_robot.kinds.diff_drive.ros.checks import MobileChecks
from zs_robot.kinds.diff_drive.ros.driver import MobileDriver
from zs_robot.kinds.diff_drive.sim import MobileSimulation
from zs_robot.kinds.diff_drive.world import load_world
from zs_robot.ros import topics
from zs_robot.ros.adapter import RosAdapter
from zs_robot.ros.messages.frames import UNMOVED, RobotFrames
from zs_robot.ros.parameters import SimParameters
from zs_robot.ros.sim_node import RealTime, finite_command
from zs_robot.schema import Schema


class WatchdogParameters(Schema):
    """The parameters of `zs_watchdog`, for the launch files."""

    enable_stamped_cmd_vel: bool = Field(True, description="TwistStamped, and not Twist.")


class _SimulatedBase:
    """A differential drive with no timeout, and its lidar."""

    def __init__(self, node: Node, base: MobileBase, settings: SimParameters) -> None:
        self._description, driver = base.description, base.description.driver
        self._simulation = MobileSimulation(
            base, settings.start or (0, 0, 0), load_world(settings.world)
        )
        self._odometry = node.create_publisher(Odometry, topics.ODOM, topics.RELIABLE)
        self._scans = node.create_publisher(LaserScan, topics.SCAN, topics.BEST_EFFORT)
        self._open_space = node.create_publisher(
            Bool, topics.open_space_topic(node), topics.BEST_EFFORT
        )
        clock, period = RealTime(node, self._simulation), 1 / (settings.rate or driver.odom_rate)
        clock.every(period, self._publish_odometry, base.description.odom_frame)
        clock.every(1 / driver.scan_rate, self._publish_scan, base.description.scan_frame)
        msg_type = TwistStamped if settings.enable_stamped_cmd_vel else Twist
        clock.subscribe_to_commands(msg_type, topics.CMD_VEL, _speeds_of)

    def _publish_odometry(self, header: Header) -> None:
        message = Odometry(header=header, child_frame_id=self._description.base_frame)
        pose, twist = message.pose.pose, message.twist.twist
        pose.position.x, pose.position.y, heading = self._simulation.odometry.tolist()
        pose.orientation.z, pose.orientation.w = math.sin(heading / 2), math.cos(heading / 2)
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


def _speeds_of(message: Twist | TwistStamped) -> np.ndarray:
    twist = getattr(message, "twist", message)
    return finite_command([twist.linear.x, twist.angular.z], 2)


def _frames(base: MobileBase) -> RobotFrames:
    description = base.description
    return RobotFrames(
        base=description.odom_frame,
        fixed={description.odom_frame: UNMOVED},
        timeout=description.timeouts.transforms,
        body=description.base_frame,
        mounted=base.mounted_frames,
        scan=description.scan_frame,
    )


ADAPTER = RosAdapter(
    _frames,
    MobileDriver,
    _SimulatedBase,
    MobileChecks,
    path_speed=lambda base: base.speeds[0],
    nodes={"watchdog": watchdog.main},
    # The twists go to the watchdog on the robot, and the runtime starts none of its own.
    launch_remappings=[(topics.CMD_VEL, watchdog.INPUT)],
    sim_nodes={"zs_watchdog": WatchdogParameters},
)
