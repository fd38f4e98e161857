"""A robot's left-right symmetry, found from its model."""

from typing import NamedTuple

import numpy as np

from zs_robot.kinds.mujoco.backward import FeatureSpace
from zs_robot.kinds.mujoco.observation import MEMORY
from zs_robot.kinds.mujoco.robot import BODY_FEATURES, MujocoRobot

_REFLECTION = np.array([1, -1, 1])
_SIDEWAYS = ("vy", "wz", "roll")
_TOLERANCE = 0.01  # m, on a Go2


class Mirror(NamedTuple):
    """The mirror image of a vector x is `signs * x[order]`."""

    order: np.ndarray
    signs: np.ndarray

    @staticmethod
    def join(*parts: "Mirror") -> "Mirror":
        """The mirror of vectors laid end to end."""
        starts = np.cumsum([0, *(len(part.order) for part in parts)])
        orders = [part.order + start for part, start in zip(parts, starts, strict=False)]
        return Mirror(np.concatenate(orders), np.concatenate([part.signs for part in parts]))


def find_symmetry(robot: MujocoRobot, space: FeatureSpace) -> tuple[Mirror, Mirror] | None:
    """The mirrors of the actor's inputs and of its actions. None if the robot is not symmetric."""
    standing, tolerance = robot.standing, _TOLERANCE * robot.size
    if not (robot.floating and robot.description.feet):
        return None
    centre, axes = standing.qpos[:3], standing.xaxis[robot.joint_ids]
    reflected = -_REFLECTION * axes  # an axis of rotation is a pseudovector
    crossed = 1 - np.abs(reflected @ axes.T)
    order = _partners(standing.xanchor[robot.joint_ids] - centre, tolerance, crossed)
    feet = _partners(standing.geom_xpos[robot.foot_ids] - centre, tolerance)
    if order is None or feet is None or (features := _features(robot, space, feet)) is None:
        return None
    joints = Mirror(order, np.sign((reflected * axes[order]).sum(1)))

    frame = Mirror.join(_in_place(*_REFLECTION, *-_REFLECTION), joints, joints, joints)
    signs = np.stack([features.signs, *2 * [features.signs**2], *2 * [features.signs]], 1)
    width = signs.shape[1]
    task = Mirror((width * features.order[:, None] + np.arange(width)).ravel(), signs.ravel())
    pairs = _in_place(*features.signs[space.pairs].prod(1))
    if (features.order[space.pairs] != space.pairs).any():
        return None
    return Mirror.join(*(1 + len(MEMORY)) * [frame], _in_place(-1, -1), task, pairs), joints


def _in_place(*signs: float) -> Mirror:
    return Mirror(np.arange(len(signs)), np.array(signs))


def _partners(
    points: np.ndarray, tolerance: float, costs: np.ndarray | float = 0.0
) -> np.ndarray | None:
    """For each point, the index of the one at its mirror image, if all have one."""
    gaps = np.linalg.norm((_REFLECTION * points)[:, None] - points, axis=2) + costs
    order = gaps.argmin(1)
    paired = gaps.min(1).max() < tolerance and len(set(order)) == len(order)
    return order if paired else None


def _features(robot: MujocoRobot, space: FeatureSpace, feet: np.ndarray) -> Mirror | None:
    """The mirror of the features, if the image of each is a feature with the same range."""
    heights = [f"{foot}_height" for foot in robot.description.feet]
    images = {name: name for name in BODY_FEATURES}
    images |= {name: heights[other] for name, other in zip(heights, feet, strict=True)}
    if not all(images.get(name) in space.names for name in space.names):
        return None
    order = np.array([space.names.index(images[name]) for name in space.names])
    signs = np.where(np.isin(space.names, _SIDEWAYS), -1, 1)
    ranges = np.array([space.lower, space.neutral, space.upper])
    alike = np.allclose(np.sort(signs * ranges[:, order], axis=0), ranges)
    return Mirror(order, signs) if alike else None
