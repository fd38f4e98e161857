"""The made-up rewards of pretraining: bumps, cones and slopes of the features."""

import numpy as np

from zs_robot.fb.on_policy.cosines import GRID
from zs_robot.kinds.mujoco.backward import Backward
from zs_robot.kinds.mujoco.projection import NEUTRAL_WEIGHT, project

# For velocities, other features with a neutral value, and the rest: the chance that a task asks
# anything of that group, and then of each of its members.
_GROUP_CHANCES = np.array([0.75, 0.45, 0.22])
_MEMBER_CHANCES = np.array([0.7, 0.55, 0.1])
_SLOPE_CHANCE, _JOINT_CHANCE = 0.07, 0.3
_JOINT_SIZE = 0.04


def draw_tasks(backward: Backward, count: int, rng: np.random.Generator) -> np.ndarray:
    """Task vectors (count, d)."""
    space, shape = backward.space, (count, len(backward.space.names))
    asked = _asked_features(backward, count, rng)
    sloped = asked & (rng.random(shape) < _SLOPE_CHANCE)
    ends = np.where(space.has_neutral, rng.random(shape) < 0.65, 1.0)
    neutral = space.quantiles(space.neutral)
    best = np.where(sloped, ends, np.where(asked, rng.uniform(0.03, 0.97, shape), neutral))

    rows, features = np.nonzero(asked)
    grid = space.values(GRID[:, None]).T.astype(np.float32)
    distances = np.abs(grid[features] - space.values(best)[asked, None].astype(np.float32))
    widths = np.where(sloped, 3, np.exp(rng.uniform(-2.8, 0.5, shape)))[asked, None]
    distances /= widths * distances.max(-1, keepdims=True)
    bumps = np.where(rng.random((len(rows), 1)) < 0.6, distances**2, distances)
    bumps = np.exp(-bumps.clip(max=30))
    slices = np.zeros((*shape, len(GRID)), np.float32)
    slices[asked] = bumps / np.ptp(bumps, axis=-1, keepdims=True)

    weights = np.where(
        asked, rng.uniform(0.5, 1.3, shape).clip(max=1), NEUTRAL_WEIGHT * space.has_neutral
    )
    coupled = asked[:, space.pairs].all(-1) & (rng.random((count, 1)) < _JOINT_CHANCE)
    joint = _JOINT_SIZE * coupled[..., None] * rng.normal(size=(count, *backward.mixing.shape[:2]))
    return project(backward, best, slices, weights, joint)


def _asked_features(backward: Backward, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, features) whether each task names each feature."""
    space = backward.space
    groups = np.where(space.is_velocity, 0, np.where(space.has_neutral, 1, 2))
    if not space.is_velocity.any():  # with no gait to learn, all features are alike
        draws = rng.random((count, len(groups)))
        return (draws < 0.6) | (draws == draws.min(1, keepdims=True))
    chosen = rng.random((count, 3)) < _GROUP_CHANCES
    chosen[:, 0] &= ~chosen[:, 2] | (
        rng.random(count) < 0.25
    )  # a raised foot is mostly for standing
    draws = rng.random((count, len(groups)))
    first = draws == np.where(groups[:, None] == groups, draws[:, None], 1).min(-1)
    return chosen[:, groups] & (first | (draws < _MEMBER_CHANCES[groups]))
