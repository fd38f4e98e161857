"""The rewards that lie on the way, whatever the destination."""

import numpy as np

from zs_robot.kinds.diff_drive.mapping.obstacle_map import LocalObstacleMap
from zs_robot.kinds.diff_drive.tasks.reward_layer import RewardLayer

_MAP_WEIGHT = 0.3  # a map's dearest cell, in units of the task's range
_UNWANTED = 0.4  # a place this much worse than nothing is none to make for
_FORBIDDEN = 0.99  # a place this much worse is a keep-out, which the base never enters
_MARGIN = 0.03  # m


class RewardMap:
    """The overlay, the task's own pits, the map's costs, and the things that the base has seen."""

    def __init__(self, obstacle_map: LocalObstacleMap) -> None:
        self.obstacle_map = obstacle_map
        self.overlay: RewardLayer | None = None
        self.penalties: RewardLayer | None = None

    def preferences(self, points: np.ndarray) -> np.ndarray:
        """The rewards (n,) at points (n, 3), obstacles aside."""
        rewards = np.zeros(len(points))
        for patches in (self.overlay, self.penalties):
            if patches:
                rewards += patches(points)
        if self.obstacle_map.cost_map:
            rewards -= _MAP_WEIGHT * self.obstacle_map.cost_map.costs(points)
        return rewards

    def rewards(self, points: np.ndarray) -> np.ndarray:
        """The same, less 1 wherever the base would be too near an obstacle."""
        return self.preferences(points) - ~self._is_clear(points)

    def is_free(self, points: np.ndarray) -> np.ndarray:
        """Whether each point is clear of obstacles and of the overlay's worse places."""
        allowed = self.overlay(points) > -_UNWANTED if self.overlay else True
        return self._is_clear(points) & allowed

    def is_forbidden(self, points: np.ndarray) -> np.ndarray:
        """Whether each point is in a keep-out: where the overlay costs the task's whole range."""
        return self.overlay(points) <= -_FORBIDDEN if self.overlay else np.zeros(len(points), bool)

    def _is_clear(self, points: np.ndarray) -> np.ndarray:
        room = self.obstacle_map.base.standoff + _MARGIN
        return self.obstacle_map.distances(points, room) >= room
