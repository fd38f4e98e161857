"""Tries variations of a base's policy 1.5 s ahead, against the true reward and the obstacles."""

import numpy as np

from zs_robot.kinds.arm.planning.rollout_model import RolloutModel
from zs_robot.kinds.diff_drive.mapping.obstacle_map import LocalObstacleMap
from zs_robot.kinds.diff_drive.poses import placed_by, point_at
from zs_robot.reaching.tasks.objective import Setpoint

_HORIZON = 6
_FADING = 0.75  # of a variation, for each period
_VARIATIONS = np.array(
    [(speed, turn) for speed in (0, -1) for turn in (0, -0.2, 0.2, -0.5, 0.5, -1.2, 1.2)]
    + [(0.6, 0)]
)
_EFFORT = 0.2  # reward lost for a variation of unit length, so that noise is not worth following
_OBSTRUCTION = 1.0  # reward lost for each period that an obstacle stops the base


def best_variation(
    rollout_model: RolloutModel,
    obstacle_map: LocalObstacleMap,
    setpoint: Setpoint,
    pose: np.ndarray,
) -> np.ndarray:
    """The variation b (2,) of the policy π that maximises the following.

    Σₜ γᵗ r(sₜ₊₁) + γᴴ⁻¹ F·z at the last state,    with aₜ = π(sₜ) + b·fadingᵗ.
    """
    base, poses = obstacle_map.base, np.zeros((len(_VARIATIONS), 3))
    gaps = obstacle_map.distances(point_at(pose)[None], base.standoff)
    scores = -_EFFORT * np.linalg.norm(_VARIATIONS, axis=1)
    for time in range(_HORIZON):
        actions = rollout_model.act(poses) + _VARIATIONS * _FADING**time
        moved = rollout_model.step(poses, base.feasible(base.speeds * actions) / base.speeds)
        new_gaps = obstacle_map.distances(placed_by(pose, point_at(moved)), base.standoff)
        obstructed = new_gaps < gaps
        moved[obstructed, :2] = poses[obstructed, :2]
        poses, gaps = moved, np.maximum(gaps, new_gaps)
        last = time == _HORIZON - 1
        rewards = (
            rollout_model.value(poses)
            if last
            else setpoint.reward(placed_by(pose, point_at(poses)))
        )
        scores += rollout_model.discount**time * (rewards - _OBSTRUCTION * obstructed)
    return _VARIATIONS[scores.argmax()]
