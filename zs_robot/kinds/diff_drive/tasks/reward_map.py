"""A base's task-independent rewards: the overlay, penalties, the map's costs and obstacles."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from zs_robot.kinds.diff_drive.mapping import LocalObstacleMap
from zs_robot.reaching.tasks.reward_field import best_in_cells
from zs_robot.tasks.types import Overlay

_CELL = 0.02  # m
_SPREAD = (0.05, 0.3)  # m
_SPACING_RANK = 4

_MAP_WEIGHT = 0.3  # a map's highest cost, in units of the task's range
_AVOIDED = 0.4  # a place with this much penalty is never a target
_FORBIDDEN = 0.99  # a place with this much penalty is a keep-out, which the base never enters
_MARGIN = 0.03  # m


def thinned(points: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """The row of highest rank in each 2 cm cell, so that dense regions get no extra weight."""
    x, y = np.rint(points.T[:2] / _CELL).astype(np.int64)
    return best_in_cells((x << 32) + y, rank)


class RewardLayer:
    """Nearest-neighbour rewards. Each sample covers its neighbours' spacing, from 5 to 30 cm."""

    def __init__(
        self, points: np.ndarray, rewards: np.ndarray, spacing: float | None = None
    ) -> None:
        self.best_point = points[rewards.argmax()]
        self._tree = KDTree(points, balanced_tree=False)
        spreads = np.zeros(len(points))
        neighbours = spacing or self._tree.query(points[rewards != 0], [_SPACING_RANK])[0][:, 0]
        spreads[rewards != 0] = np.clip(neighbours, *_SPREAD)
        # The last entries are for points that have no sample near them.
        self._rewards, self._spreads = np.append(rewards, 0), np.append(spreads, 0)

    @property
    def samples(self) -> Overlay:
        """The layer's samples."""
        return Overlay(self._tree.data, self._rewards[:-1])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RewardLayer)
            and self._rewards.shape == other._rewards.shape
            and np.allclose(self._tree.data, other._tree.data, rtol=0, atol=1e-6)
            and np.allclose(self._rewards, other._rewards, rtol=0, atol=1e-4)
        )

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The rewards (n,) at points (n, 3)."""
        distances, rows = self._tree.query(points, distance_upper_bound=self._spreads.max())
        return self._rewards[rows] * (distances <= self._spreads[rows])


class RewardMap:
    """The sum of the overlay, the task's penalties, the map's costs and the obstacles."""

    def __init__(self, obstacle_map: LocalObstacleMap) -> None:
        self.obstacle_map = obstacle_map
        self.overlay: RewardLayer | None = None
        self.penalties: RewardLayer | None = None
        self.barred: Callable[[np.ndarray], np.ndarray] | None = None
        """Whether the constraint rules out each of points (n, 3)."""

    def floor_rewards(self, points: np.ndarray) -> np.ndarray:
        """The rewards (n,) at points (n, 3), without the obstacles."""
        rewards = np.zeros(len(points))
        for layer in (self.overlay, self.penalties):
            if layer:
                rewards += layer(points)
        if self.barred:
            rewards -= self.barred(points)
        if self.obstacle_map.cost_map:
            rewards -= _MAP_WEIGHT * self.obstacle_map.cost_map.costs(points)
        return rewards

    def rewards(self, points: np.ndarray) -> np.ndarray:
        """The floor's rewards (n,) at points (n, 3), less 1 near an obstacle."""
        return self.floor_rewards(points) - ~self._is_clear(points)

    def is_free(self, points: np.ndarray) -> np.ndarray:
        """Whether each point is clear of obstacles and of the overlay's worse places."""
        allowed = self.overlay(points) > -_AVOIDED if self.overlay else True
        return self._is_clear(points) & allowed & ~self.is_forbidden(points)

    def is_forbidden(self, points: np.ndarray) -> np.ndarray:
        """Whether each point is barred, or where the overlay costs the task's whole range."""
        barred = self.barred(points) if self.barred else np.zeros(len(points), bool)
        return barred | (self.overlay(points) <= -_FORBIDDEN) if self.overlay else barred

    def _is_clear(self, points: np.ndarray) -> np.ndarray:
        room = self.obstacle_map.base.standoff + _MARGIN
        return self.obstacle_map.distances(points, room) >= room
