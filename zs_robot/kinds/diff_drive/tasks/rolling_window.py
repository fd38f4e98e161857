"""A base's setpoint: its objective and the overlay, seen from its present pose."""

import dataclasses

import numpy as np

from zs_robot.kinds.diff_drive.mapping.obstacle_map import LocalObstacleMap
from zs_robot.kinds.diff_drive.poses import point_at
from zs_robot.kinds.diff_drive.tasks.objectives import (
    Destination,
    DriveObjective,
)
from zs_robot.kinds.diff_drive.tasks.reward_layer import RewardLayer
from zs_robot.kinds.diff_drive.tasks.reward_map import RewardMap
from zs_robot.kinds.diff_drive.tasks.window import Window
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import Setpoint

_GAIN = 0.02  # of the task's range: what another place must offer to replace the task's own best
_RINGS = np.geomspace(0.05, 4, 20)[:, None] * np.exp(2j * np.pi * np.arange(16) / 16)
_AROUND = np.column_stack([_RINGS.real.ravel(), _RINGS.imag.ravel(), np.zeros(_RINGS.size)])
_MARGIN = 0.1  # m to keep from the edge of a keep-out that holds the goal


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
        )

    def _under_overlay(self, destination: Destination) -> np.ndarray:
        """The best places for the sum of both rewards."""
        overlay, own = self.reward_map.overlay, destination.points
        if overlay is None or destination.activity:
            return own

        def reward(points: np.ndarray) -> np.ndarray:
            return destination.rewards(points) + overlay(points)

        own = own[reward(own) >= reward(own).max() - _GAIN]
        others = np.vstack([own[0] + _AROUND, overlay.favourite])
        rewards = reward(others)
        if overlay(own[:1]) < 0:
            nearby = others[:, None] + _MARGIN * _AROUND[:16] / np.linalg.norm(_AROUND[0])
            rewards = np.minimum(rewards, reward(nearby.reshape(-1, 3)).reshape(-1, 16).min(1))
        return others[[rewards.argmax()]] if rewards.max() > reward(own).max() + _GAIN else own
