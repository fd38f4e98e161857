"""The tasks of a tabletop robot's suite: random poses of the object, and fixed formulas.

A pose is the object's x, y, z and yaw, in the order of the robot's features.
"""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.robots.features import Feature
from zs_robot.tasks.types import ObjectGoal

_SIDE, _MARGIN = 0.4, 0.01  # m: of the square of tasks, and between it and the area's edge
_LIFTS = (0.2, 0.9)  # of the greatest lift, for goals in the air
# For a gripper that opens 85 mm:
_WIDE_BOX, _WIDE_MASS = (0.1, 0.1, 0.04), 0.2  # m and kg
_APART = 0.15  # m
_STARTS = ((0.2, 0.1, 0.0), (0.5, 0.2, -0.2), (0.35, 0.05, 1.4), (0.25, 0.25, -2.0))
"""The formulas' starts: shares of the square along x and y, and a yaw."""


def square(robot: TabletopRobot) -> np.ndarray:
    """The corners (2, 2) of a 40 cm square in the middle of the area, cut to fit in it."""
    area = robot.description.area
    middle, span = np.add(area.lower, area.upper) / 2, np.subtract(area.upper, area.lower)
    return middle + np.outer([-0.5, 0.5], np.clip(span - 2 * _MARGIN, span / 2, _SIDE))


def with_wide_box(robot: TabletopRobot) -> TabletopRobot:
    """The robot with a box that is too wide for its gripper."""
    size = tuple(round(robot.scale * side, 4) for side in _WIDE_BOX)
    return robot.with_object(shape="box", size=size, mass=_WIDE_MASS * robot.scale**3)


def draw_pose(robot: TabletopRobot, rng: np.random.Generator, in_air: bool = False) -> np.ndarray:
    """A pose anywhere in the square, at any yaw. In the air the yaw is NaN: it does not count."""
    x, y = rng.uniform(*square(robot))
    lift, yaw = robot.description.area.lift * rng.uniform(*_LIFTS), rng.uniform(-np.pi, np.pi)
    resting = robot.features[2].lower
    return np.array([x, y, resting + lift, math.nan] if in_air else [x, y, resting, yaw])


def draw_apart(robot: TabletopRobot, rng: np.random.Generator, *places: np.ndarray) -> np.ndarray:
    """A pose on the table that is well away from these places, or as far away as was found."""
    poses = np.array([draw_pose(robot, rng) for _ in range(50)])
    gaps = np.min([np.hypot(*(poses[:, :2] - place[:2]).T) for place in places], 0)
    return poses[gaps.clip(max=_APART * robot.scale).argmax()]


def goal_at(pose: np.ndarray) -> ObjectGoal:
    """The task of bringing the object to a pose."""
    turn = None if math.isnan(pose[3]) else Rotation.from_euler("z", pose[3]).as_quat()
    return ObjectGoal(pose[:3], turn)


def formula_starts(robot: TabletopRobot) -> np.ndarray:
    """The poses (n, 4) from which every formula is run, in turn. They lie on the right."""
    (lower, upper), starts = square(robot), np.array(_STARTS)
    heights = np.full(len(starts), robot.features[2].lower)
    return np.column_stack([lower + starts[:, :2] * (upper - lower), heights, starts[:, 2]])


def reward_suite(robot: TabletopRobot) -> dict[str, str]:
    """One formula of each family, by name, in proportion to the area. None exceeds 1."""
    (lower, upper), (ahead, left, height, _) = square(robot), robot.features
    depth, width = upper - lower

    def x(share: float) -> str:
        return f"{lower[0] + share * depth:.3f}"

    def y(share: float) -> str:
        return f"{lower[1] + share * width:.3f}"

    def z(share: float) -> str:
        return f"{height.lower + share * (height.upper - height.lower):.3f}"

    def distance(along: float, across: float) -> str:
        return f"distance({x(along)}, {y(across)})"

    near, far = f"{0.15 * depth:.3f}", f"{0.3 * depth:.3f}"
    strip = f"{y(0.45)} < object_y < {y(0.55)} and object_x < {x(0.65)}"
    formulas = {
        "region": f"{x(0.6)} < object_x < {x(0.85)} and {y(0.6)} < object_y < {y(0.85)}",
        "far_left": _share_of(left),
        "lift": f"object_z > {z(0.5)}",
        "strip": f"1 - {distance(0.3, 0.85)} / {width:.3f} - 3 * ({strip})",
        "ring": f"near({distance(0.7, 0.8)}, {far}, {0.08 * depth:.3f})",
        "line": f"1 - abs(object_x - {x(0.6)} + object_y - {y(0.6)}) / {depth:.3f}",
        "two_hills": f"max(0.4 * near({distance(0.8, 0.2)}, 0, {near}), "
        f"near({distance(0.3, 0.7)}, 0, {near}))",
        "hover": f"near(distance({x(0.7)}, {y(0.6)}, {z(0.4)}), 0, {near})",
    }
    if order := robot.symmetry:
        facing = f"cos({order} * (object_yaw - 0.7))"
        formulas["turn"] = facing
        formulas["turn_and_push_away"] = f"0.8 * {_share_of(ahead)} + 0.2 * {facing}"
    return formulas


def _share_of(feature: Feature) -> str:
    """A term that rises from 0 to 1 over a feature's range."""
    offset = f"{'+' if feature.lower < 0 else '-'} {abs(feature.lower):g}"
    return f"({feature.name} {offset}) / {feature.upper - feature.lower:g}"
