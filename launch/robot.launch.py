"""The runtime, for a robot whose driver is already running. A base needs watchdog.launch.py."""

from launch import LaunchDescription

from zs_robot.console import parameters as console
from zs_robot.ros.launching import node_actions, optional_actions
from zs_robot.ros.parameters import RuntimeParameters


def generate_launch_description() -> LaunchDescription:
    """It starts at a quarter of the speed limits. `console:=true` adds the console."""
    return LaunchDescription(
        [
            *node_actions("zs_runtime", RuntimeParameters, {"speed_scale": "0.25"}),
            *optional_actions("zs_console", console.Parameters, default=False),
        ]
    )
