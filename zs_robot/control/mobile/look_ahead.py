"""Tries variations of a base's policy 1.5 s ahead, against the true reward and the obstacles."""

import numpy as np

from zs_robot.control.assistance.foresight import Foresight
from zs_robot.robots.mobile.poses import placed_by, point_at
from zs_robot.robots.mobile.vicinity import Vicinity
from zs_robot.tasks.objective import Aim

_HORIZON = 6
_FADING = 0.75  # of a variation, for each period
_VARIATIONS = np.array(
    [(speed, turn) for speed in (0, -1) for turn in (0, -0.2, 0.2, -0.5, 0.5, -1.2, 1.2)]
    + [(0.6, 0)]
)
_EFFORT = 0.2  # reward lost for a variation of unit length, so that noise is not worth following
_OBSTRUCTION = 1.0  # reward lost for each period that an obstacle stops the base


def best_variation(
    foresight: Foresight, vicinity: Vicinity, aim: Aim, pose: np.ndarray
) -> np.ndarray:
    """The variation b (2,) of the policy π that maximises the following.

    Σₜ γᵗ r(sₜ₊₁) + γᴴ⁻¹ F·z at the last state,    with aₜ = π(sₜ) + b·fadingᵗ.
    """
    base, poses = vicinity.base, np.zeros((len(_VARIATIONS), 3))
    gaps = vicinity.distances(point_at(pose)[None], base.berth)
    scores = -_EFFORT * np.linalg.norm(_VARIATIONS, axis=1)
    for time in range(_HORIZON):
        actions = foresight.act(poses) + _VARIATIONS * _FADING**time
        moved = foresight.step(poses, base.feasible(base.speeds * actions) / base.speeds)
        new_gaps = vicinity.distances(placed_by(pose, point_at(moved)), base.berth)
        obstructed = new_gaps < gaps
        moved[obstructed, :2] = poses[obstructed, :2]
        poses, gaps = moved, np.maximum(gaps, new_gaps)
        last = time == _HORIZON - 1
        rewards = foresight.value(poses) if last else aim.reward(placed_by(pose, point_at(poses)))
        scores += foresight.discount**time * (rewards - _OBSTRUCTION * obstructed)
    return _VARIATIONS[scores.argmax()]
