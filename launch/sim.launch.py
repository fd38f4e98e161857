"""The runtime, the console, and MuJoCo in place of a robot."""

from launch import LaunchDescription
from launch.actions import SetEnvironmentVariable

from zs_robot.console import parameters as console
from zs_robot.ros.isolation import loopback_settings
from zs_robot.ros.launching import optional_actions, runtime_actions


def generate_launch_description() -> LaunchDescription:
    """The nodes stay on loopback, so that no robot on the network receives their commands."""
    return LaunchDescription(
        [
            *(SetEnvironmentVariable(*setting) for setting in loopback_settings().items()),
            *runtime_actions(simulated=True),
            *optional_actions("zs_console", console.Parameters, default=True),
        ]
    )
