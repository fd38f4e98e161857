"""A base's setpoint and z_R, in the rolling window that its model covers around it."""

import dataclasses

import numpy as np

from zs_robot.arrays import norm
from zs_robot.kinds.diff_drive.mapping import LocalObstacleMap
from zs_robot.kinds.diff_drive.tasks.objectives import Destination, DriveObjective
from zs_robot.kinds.diff_drive.tasks.reward_map import RewardLayer, RewardMap
from zs_robot.reaching.tasks.inference import Inference, goal_reward, latent_at
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.poses import axes_at, placed_by, point_at, seen_from

HORIZON = 0.8
"""The share of the window within which a target is seen where it is."""
_STRONGEST = 2.0  # of the rewards on the way, as in training

_GAIN = 0.02  # of the task's range: what another place must offer to replace the task's own best
_RINGS = np.geomspace(0.05, 4, 20)[:, None] * np.exp(2j * np.pi * np.arange(16) / 16)
_AROUND = np.column_stack([_RINGS.real.ravel(), _RINGS.imag.ravel(), np.zeros(_RINGS.size)])
_MARGIN = 0.1  # m to keep from the edge of a keep-out that holds the goal


class Window:
    """The rewards around the base at one pose."""

    def __init__(self, inference: Inference, reward_map: RewardMap, pose: np.ndarray) -> None:
        self.pose, self.reward_map, self._inference = pose, reward_map, inference
        self.horizon = HORIZON * reward_map.obstacle_map.base.reach
        rewards = reward_map.rewards(placed_by(pose, inference.references))
        self._rewards = rewards.clip(-_STRONGEST, _STRONGEST).astype(np.float32)
        self._vector = inference.from_rewards(self._rewards[None])
        self.is_open_floor = not rewards.any()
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
        if beyond > 1 and not self.is_open_floor:  # it may have been drawn into a wall
            latent = inference.latent(vector)
        else:
            if not self.is_open_floor:
                vector = inference.peaked_at(vector, peak)
            latent = latent_at(peak, vector / norm(vector), inference.backward)
        tip = placed_by(self.pose, peak)

        def reward(points: np.ndarray) -> np.ndarray:
            return goal_reward(norm(points - tip)[:, 0], np) + self.reward_map.rewards(points)

        rewards = inference.goal_rewards(peak[0]) + self._rewards
        axes = None if heading is None else axes_at(heading)
        return Setpoint(vector, latent, reward, rewards, target[None], orientation=axes)


class RollingWindow:
    """The model's window, which moves with the base. Set `pose`, and then ask for the setpoint."""

    def __init__(self, inference: Inference, obstacle_map: LocalObstacleMap) -> None:
        self.pose = np.zeros(3)
        self.reward_map, self._inference = RewardMap(obstacle_map), inference
        self.window = Window(inference, self.reward_map, self.pose)
        """The rewards around the pose of the last setpoint."""
        self._best: tuple[Destination, np.ndarray] | None = None

    def set_overlay(self, overlay: RewardLayer | None) -> None:
        """Replace the overlay."""
        self.reward_map.overlay, self._best = overlay, None

    def setpoint(self, objective: DriveObjective) -> Setpoint:
        """The objective's setpoint under the overlay, with z_R as seen from `pose`."""
        destination = objective.destination
        if not (self._best and self._best[0] is destination):
            self._best = destination, self._under_overlay(destination)
        points = self._best[1]
        nearest = points[np.linalg.norm(points - point_at(self.pose), axis=1).argmin()]
        self.reward_map.penalties = destination.penalties
        self.window = Window(self._inference, self.reward_map, self.pose)
        setpoint = self.window.track(nearest, destination.heading)
        return dataclasses.replace(
            setpoint,
            goal=destination.goal,
            activity=destination.activity,
            on_path=destination.on_path,
            max_speed=destination.max_speed,
            shortfall=destination.shortfall,
            remark=destination.remark,
            endless=destination.endless,
        )

    def _under_overlay(self, destination: Destination) -> np.ndarray:
        """The best places for the sum of both rewards."""
        overlay, own = self.reward_map.overlay, destination.points
        if overlay is None or destination.activity:
            return own

        def reward(points: np.ndarray) -> np.ndarray:
            return destination.rewards(points) + overlay(points)

        own = own[reward(own) >= reward(own).max() - _GAIN]
        others = np.vstack([own[0] + _AROUND, overlay.best_point])
        rewards = reward(others)
        if overlay(own[:1]) < 0:
            nearby = others[:, None] + _MARGIN * _AROUND[:16] / np.linalg.norm(_AROUND[0])
            rewards = np.minimum(rewards, reward(nearby.reshape(-1, 3)).reshape(-1, 16).min(1))
        return others[[rewards.argmax()]] if rewards.max() > reward(own).max() + _GAIN else own
