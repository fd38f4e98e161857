"""The continuous maze of the 2021 FB paper."""

from typing import Any

import gymnasium
import numpy as np

from zs_robot.environments.grid_worlds import MOVES

WALLS = ((0.25, 0.0, 0.4), (0.75, 0.6, 1.0))
"""The vertical walls: x, lowest y and highest y."""
_STRIDE, _NOISE = 0.1, 0.01
_CENTRES, _WIDTH = np.linspace(0, 1, 21), 0.05


def observe(points: np.ndarray) -> np.ndarray:
    """The observation (..., 441) of points (..., 2): 21 × 21 Gaussian RBFs that sum to 1."""
    along = np.exp((-0.5 * ((points[..., None] - _CENTRES) / _WIDTH) ** 2).clip(min=-20))
    along /= along.sum(-1, keepdims=True)
    rbfs = along[..., 0, :, None] * along[..., 1, None, :]
    return rbfs.reshape(*points.shape[:-1], -1).astype(np.float32)


def step(points: np.ndarray, actions: Any, rng: np.random.Generator) -> np.ndarray:
    """Points (2,) or (n, 2) after noisy moves. The edge clips a move, and a wall cancels it."""
    ends = (points + rng.normal(_STRIDE * MOVES[actions], _NOISE)).clip(0, 1)
    (x, y), (dx, dy) = points.T, (ends - points).T
    blocked = np.zeros(points.shape[:-1], bool)
    for wall, low, high in WALLS:
        crossing = (y + dy * (wall - x) / (dx + 1e-12)).clip(0, 1)
        blocked |= ((x < wall) != (x + dx < wall)) & (low <= crossing) & (crossing <= high)
    return np.where(blocked[..., None], points, ends)


class Maze(gymnasium.Env[np.ndarray, int]):
    """A point in the unit square, with two walls, five noisy moves and no reward."""

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 1, (len(_CENTRES) ** 2,))
        self.action_space: Any = gymnasium.spaces.Discrete(len(MOVES))
        self.point = np.zeros(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        """Start at a random point."""
        super().reset(seed=seed)
        self.point = self.np_random.random(2)
        return observe(self.point), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Make one noisy move."""
        self.point = step(self.point, action, self.np_random)
        return observe(self.point), 0.0, False, False, {}
