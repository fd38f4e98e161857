"""The demo's tour for a tabletop robot, in proportion to its area."""

import math

import numpy as np

from zs_robot.kinds.arm.tour import lenient
from zs_robot.kinds.tabletop.evaluation.generators import goal_at, reward_suite, square
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.ros.tour import Stop, Tour
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.task_file import TaskFile


def tour(robot: TabletopRobot) -> Tour:
    """Three goals for the object, and two formulas."""
    (lower, upper), height, formulas = square(robot), robot.features[2], reward_suite(robot)

    def goal(along: float, across: float, lift: float = 0.0, yaw: float = math.nan) -> TaskFile:
        """The goal at these shares of the square and of the greatest lift."""
        x, y = lower + (upper - lower) * [along, across]
        z = height.lower + lift * (height.upper - height.lower)
        return TaskFile(goal_at(np.array([x, y, z, yaw]).round(3)))

    stops = [
        Stop("Put it there, turned", goal(0.3, 0.2, yaw=0.6)),
        Stop("Hold it in the air", goal(0.5, 0.6, lift=0.6)),
        Stop("Put it down", goal(0.3, 0.15)),
        Stop("A formula: round a penalised strip", TaskFile(Formula(formulas["strip"]))),
        Stop("A formula: into a region", TaskFile(Formula(formulas["region"]))),
    ]
    return Tour(stops, lenient(robot.description), "formula object_y")
