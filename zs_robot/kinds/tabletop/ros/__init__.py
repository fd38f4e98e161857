"""A tabletop robot's ROS adapter: an arm's, with a gripper's controller and a tracker."""

from zs_robot.kinds.arm.ros import frames_of
from zs_robot.kinds.tabletop.ros.checks import TabletopChecks
from zs_robot.kinds.tabletop.ros.driver import TabletopDriver
from zs_robot.kinds.tabletop.ros.simulated_driver import SimulatedDriver
from zs_robot.ros.adapter import RosAdapter

ADAPTER = RosAdapter(
    lambda robot: frames_of(robot.arm), TabletopDriver, SimulatedDriver, TabletopChecks
)
