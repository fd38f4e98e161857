"""A task as the model sees it: in the base's own frame, and only as far as its window reaches."""

import numpy as np

from zs_robot.arrays import norm
from zs_robot.kinds.diff_drive.poses import axes_at, placed_by, seen_from
from zs_robot.kinds.diff_drive.tasks.reward_map import RewardMap
from zs_robot.reaching.tasks.inference import Inference, goal_reward, latent_at
from zs_robot.reaching.tasks.objective import Setpoint

HORIZON = 0.8
"""The share of the window within which a target is seen where it is."""
_STRONGEST = 2.0  # of the rewards on the way, as in training


class Window:
    """The rewards around the base at one pose."""

    def __init__(self, inference: Inference, reward_map: RewardMap, pose: np.ndarray) -> None:
        self.pose, self.reward_map, self._inference = pose, reward_map, inference
        self.horizon = HORIZON * reward_map.obstacle_map.base.reach
        rewards = reward_map.rewards(placed_by(pose, inference.references))
        self._rewards = rewards.clip(-_STRONGEST, _STRONGEST).astype(np.float32)
        self._vector = inference.from_rewards(self._rewards[None])
        self.bare = not rewards.any()
        """Whether there is only open floor."""

    def track(self, target: np.ndarray, heading: float | None = None) -> Setpoint:
        """z_R for a cone around `target`, plus the rewards on the way.

        A farther target is drawn in to the horizon, along its bearing. The result's vectors are in
        the base's frame, and its points and reward in the odometry's.
        """
        inference, peak = self._inference, seen_from(self.pose, target[None])
        beyond = float(norm(peak)[0, 0]) / self.horizon
        peak = (peak / max(1.0, beyond)).astype(np.float32)
        turn = None
        if heading is not None and beyond <= 1:
            turn = axes_at(heading - self.pose[2])[None].astype(np.float32)
        vector = inference.from_goals(peak, turn) + self._vector
        if beyond > 1 and not self.bare:  # it may have been drawn into a wall
            latent = inference.latent(vector)
        else:
            latent = latent_at(peak, vector / norm(vector), inference.backward)
        tip = placed_by(self.pose, peak)

        def reward(points: np.ndarray) -> np.ndarray:
            return goal_reward(norm(points - tip)[:, 0], np) + self.reward_map.rewards(points)

        rewards = goal_reward(norm(inference.references - peak)[:, 0], np) + self._rewards
        axes = None if heading is None else axes_at(heading)
        return Setpoint(vector, latent, reward, rewards, target[None], orientation=axes)
