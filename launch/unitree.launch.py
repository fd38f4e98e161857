"""The bridge to a Unitree Go2, to run on a computer that is wired to the robot."""

from launch import LaunchDescription

from zs_robot.kinds.mujoco.unitree.parameters import UnitreeParameters
from zs_robot.ros.launching import node_actions


def generate_launch_description() -> LaunchDescription:
    """Give it the same `namespace` and `robot` as robot.launch.py."""
    return LaunchDescription(node_actions("zs_unitree", UnitreeParameters))
