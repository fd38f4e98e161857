"""A tabletop robot's constraint, whose clauses are each about the arm or about the object."""

import math
from collections.abc import Sequence

import numpy as np

from zs_robot.control.constraint import Constraint
from zs_robot.errors import InputError
from zs_robot.kinds.tabletop.robot import FEATURES, TabletopRobot
from zs_robot.robots.features import POSITION
from zs_robot.tasks.formula import Formula

_GRID = np.indices((3, 3, 3)).reshape(3, -1).T - 1


def split(
    robot: TabletopRobot, conditions: Sequence[Formula]
) -> tuple[tuple[Formula, ...], Constraint | None]:
    """The clauses about the arm, and the constraint that those about the object make up."""
    names = (*FEATURES, *(feature.name for feature in robot.arm.features))
    Constraint(conditions, names)  # which refuses what is no condition on these
    of_arm, of_object = list[Formula](), list[Formula]()
    for clause in (x for one in conditions for x in one.bind_condition(names).clauses()):
        about_object = clause.names & {*FEATURES}
        if about_object and clause.names != about_object:
            raise InputError(
                f"the constraint is refused: '{clause.formula.text}' is about both the arm "
                "and the object"
            )
        (of_object if about_object else of_arm).append(clause.formula)
    return tuple(of_arm), Constraint(of_object, FEATURES) if of_object else None


def features_near(pose: np.ndarray, offsets: np.ndarray) -> dict[str, np.ndarray]:
    """The features' values (n,) at offsets (n, 4) from a pose (4,), whose yaw is wrapped first."""
    poses = np.append(pose[:3], math.remainder(pose[3], math.tau)) + offsets
    return dict(zip(FEATURES, poses.T, strict=True))


def violation(constraint: Constraint | None, pose: np.ndarray | None, where: str = "") -> str:
    """Text that names a clause which the object breaks at a pose (4,), or else ""."""
    if constraint is None or pose is None:
        return ""
    return constraint.violation(features_near(pose, np.zeros((1, 4))), where)


def out_of_touch(
    robot: TabletopRobot, constraint: Constraint | None, pose: np.ndarray | None, where: str
) -> str:
    """Text that names a clause about the tool which keeps it from an object at a pose, or ""."""
    if constraint is None or pose is None:
        return ""
    half, fingertips = robot.object_half_size, robot.gripper.point(robot.max_width)
    beside = math.hypot(*half[:2]) + math.hypot(*fingertips[:2]) + robot.max_width / 2
    points = pose[:3] - [0, 0, fingertips[2]] + _GRID * [beside, beside, half[2]]
    features = dict(zip(POSITION, points.T, strict=True))
    return "" if constraint.holds(features).any() else constraint.violation(features, where)
