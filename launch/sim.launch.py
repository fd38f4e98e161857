"""The runtime, the console, and MuJoCo in place of a robot."""

from launch import LaunchDescription
from launch.actions import SetEnvironmentVariable

from zs_robot.console import parameters as console
from zs_robot.ros import parameters
from zs_robot.ros.isolation import loopback_settings
from zs_robot.ros.launching import WatchdogParameters, node_actions, optional_actions


def generate_launch_description() -> LaunchDescription:
    """All stay on loopback, so that no robot elsewhere on the network hears the commands."""
    return LaunchDescription(
        [
            *(SetEnvironmentVariable(*setting) for setting in loopback_settings().items()),
            *node_actions("zs_runtime", parameters.RuntimeParameters),
            *node_actions("zs_sim", parameters.SimParameters, prefix="sim_"),
            *node_actions("zs_watchdog", WatchdogParameters),
            *optional_actions("zs_console", console.Parameters, default=True),
        ]
    )
