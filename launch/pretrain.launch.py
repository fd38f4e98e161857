"""The pretraining job, as a node that publishes its progress."""

from launch import LaunchDescription

from zs_robot.fb.job import Job
from zs_robot.ros.launching import node_actions


def generate_launch_description() -> LaunchDescription:
    """`out` must be given."""
    return LaunchDescription(node_actions("zs_pretrain", Job))
