"""The runtime, for a robot whose driver is already running.

A base needs watchdog.launch.py too, and a Unitree robot unitree.launch.py.
"""

from launch import LaunchDescription

from zs_robot.console import parameters as console
from zs_robot.ros.launching import optional_actions, runtime_actions


def generate_launch_description() -> LaunchDescription:
    """The robot starts at a quarter of the speed limits. `console:=true` adds the console."""
    return LaunchDescription(
        [
            *runtime_actions(simulated=False, defaults={"speed_scale": "0.25"}),
            *optional_actions("zs_console", console.Parameters, default=False),
        ]
    )
