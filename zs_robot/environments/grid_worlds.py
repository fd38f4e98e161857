"""Grid worlds that are small enough to solve exactly."""

from typing import Any

import gymnasium
import numpy as np

MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)])
"""Up, down, left, right, stay."""


class GridWorld(gymnasium.Env[int, int]):
    """Deterministic moves among the free cells of a grid, from a uniformly drawn start.

    An observation is the number of a cell, counted along the rows. There is no reward.
    """

    def __init__(self, free: np.ndarray, actions: int) -> None:
        self.shape = free.shape
        self.cells = np.flatnonzero(free)
        """(n,) the observation of each state."""
        coordinates = np.argwhere(free)
        ahead = (coordinates[:, None] + MOVES[:actions]).clip(0, np.subtract(self.shape, 1))
        cells = np.ravel_multi_index((ahead[..., 0], ahead[..., 1]), self.shape)
        self.successors = self.cells.searchsorted(
            np.where(free.ravel()[cells], cells, self.cells[:, None])
        )
        """(n, actions) the state that each action leads to."""
        self.observation_space: Any = gymnasium.spaces.Discrete(free.size)
        self.action_space: Any = gymnasium.spaces.Discrete(actions)
        self._state = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        """Start in a random free cell."""
        super().reset(seed=seed)
        self._state = int(self.np_random.integers(len(self.cells)))
        return int(self.cells[self._state]), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Move, unless a wall is in the way."""
        self._state = self.successors[self._state, action]
        return int(self.cells[self._state]), 0.0, False, False, {}

    def transitions(self, policy: np.ndarray) -> np.ndarray:
        """P (n, n) under a policy, which is given as probabilities (n, actions)."""
        return np.einsum("sa,sat->st", policy, np.eye(len(self.cells))[self.successors])

    def values(self, policy: np.ndarray, rewards: np.ndarray, discount: float) -> np.ndarray:
        """V (n,) of a policy, exactly, where rewards (n,) are paid on arrival."""
        chain = self.transitions(policy)
        return np.linalg.solve(np.eye(len(chain)) - discount * chain, chain @ rewards)

    def optimal_values(self, rewards: np.ndarray, discount: float) -> np.ndarray:
        """V* (n,), by policy iteration."""
        values = np.full(len(rewards), rewards.min() / (1 - discount))
        while True:
            best = (rewards + discount * values)[self.successors].argmax(1)
            improved = self.values(np.eye(self.successors.shape[1])[best], rewards, discount)
            if np.allclose(improved, values, rtol=1e-10):
                return improved
            values = improved

    def picture(self, values: np.ndarray) -> np.ndarray:
        """Values (n,) laid out on the grid, with NaN for walls."""
        grid = np.full(self.shape, np.nan)
        grid.flat[self.cells] = values
        return grid


def four_rooms() -> GridWorld:
    """The four rooms: 11 × 11 with the border, 68 free cells and five actions."""
    free = np.pad(np.ones((9, 9), bool), 1)
    free[5] = free[:, 5] = False
    free[[2, 8, 5, 5], [5, 5, 2, 7]] = True
    return GridWorld(free, actions=5)


def open_grid(side: int = 10) -> GridWorld:
    """A square grid with no walls, and four actions."""
    return GridWorld(np.ones((side, side), bool), actions=4)
