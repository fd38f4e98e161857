"""A base's sampling MPC around the policy, 1.5 s ahead, in the frame of the base."""

import numpy as np

from zs_robot.fb.model_folder import Model
from zs_robot.kinds.diff_drive.mapping import LocalObstacleMap
from zs_robot.kinds.diff_drive.planning.servos import steer
from zs_robot.reaching.control.rollout_model import DECAY, RolloutModel
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.poses import moved, placed_by, point_at, seen_from

_HORIZON = 6
_PERTURBATIONS = np.array(
    [(speed, turn) for speed in (0, -1) for turn in (0, -0.2, 0.2, -0.5, 0.5, -1.2, 1.2)]
    + [(0.6, 0)]
)
_EFFORT = 0.2  # reward lost for a perturbation of unit length, so that noise is not worth following
_OBSTRUCTION = 1.0  # reward lost for each period that an obstacle stops the base

_REMAINING = 15  # periods


def best_perturbation(
    rollout_model: RolloutModel,
    obstacle_map: LocalObstacleMap,
    setpoint: Setpoint,
    pose: np.ndarray,
) -> np.ndarray:
    """The perturbation b (2,) of the policy π with the highest return.

    Σₜ γᵗ r(sₜ₊₁) + γᴴ⁻¹ F·z at the last state,    with aₜ = π(sₜ) + b·decayᵗ.
    """
    base, poses = obstacle_map.base, np.zeros((len(_PERTURBATIONS), 3))
    gaps = obstacle_map.distances(point_at(pose)[None], base.standoff)
    scores = -_EFFORT * np.linalg.norm(_PERTURBATIONS, axis=1)
    for time in range(_HORIZON):
        actions = rollout_model.act(poses) + _PERTURBATIONS * DECAY**time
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
    return _PERTURBATIONS[scores.argmax()]


class SteeringRolloutModel:
    """A model with nothing learned: a steering law, ideal arcs, and the reward as the value."""

    def __init__(self, model: Model) -> None:
        self._base = model.base
        self.period, self.discount = model.architecture.period, model.architecture.discount

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take this tick's setpoint."""
        self._setpoint = setpoint
        self._pose = joints
        self._target = seen_from(joints, setpoint.points[0])
        return setpoint.points[0]

    def act(self, joints: np.ndarray) -> np.ndarray:
        """The actions that steer towards the target."""
        offsets = np.array([seen_from(pose, self._target) for pose in joints])
        return self._base.feasible(steer(offsets)) / self._base.speeds

    def step(self, joints: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The poses one period later."""
        return moved(joints, self._base.speeds * actions * self.period)

    def value(self, joints: np.ndarray) -> np.ndarray:
        """The reward of staying at the poses for 15 periods."""
        return _REMAINING * self._setpoint.reward(placed_by(self._pose, point_at(joints)))
