"""`zs_sim`: MuJoCo in real time, behind the topics of a real driver."""

from collections.abc import Sequence

from rclpy.node import Node

from zs_robot.kinds.arm.robot import Arm
from zs_robot.ros import parameters
from zs_robot.ros.parameters import SimParameters
from zs_robot.ros.process import ros_context, spin
from zs_robot.ros.simulated_drivers import SimulatedArm, SimulatedBase


def main(arguments: Sequence[str]) -> None:
    """Run the node until a signal ends it."""
    with ros_context(arguments) as ending:
        node = Node("zs_sim")
        parameters.declare(node, SimParameters)
        settings = parameters.read(node, SimParameters)
        robot = settings.load_robot()
        if isinstance(robot, Arm):
            SimulatedArm(node, robot, settings)
        else:
            SimulatedBase(node, robot, settings)
        spin(node, ending)
