"""The watchdog, to run on a mobile base's own computer, beside its driver."""

from launch import LaunchDescription

from zs_robot.kinds.diff_drive.ros import WatchdogParameters
from zs_robot.ros.launching import node_actions


def generate_launch_description() -> LaunchDescription:
    """robot.launch.py sends a base's twists to this node."""
    return LaunchDescription(node_actions("zs_watchdog", WatchdogParameters))
