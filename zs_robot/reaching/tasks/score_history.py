"""The scores that an operator has given, with forgetting."""

from typing import NamedTuple

import numpy as np

from zs_robot.reaching.tasks.reward_scale import RewardScale

_CELL = 0.02  # m
_SAME_SPOT = 0.003  # m
_CAPACITY = 1500  # cells
_HALF_LIFE = 6000  # scores
_MAX_AVERAGED = 5
_SURPRISE = 0.5  # of the range of the scores


class _Entry(NamedTuple):
    position: np.ndarray
    reward: float
    repeats: int
    number: int


class ScoreHistory:
    """Keeps the latest score in each small cell, so that time spent in one place has no weight.

    Old scores fade. When a spot that was scored alike several times suddenly scores quite
    differently, the reward has changed, and all of them are forgotten at once.
    """

    def __init__(self) -> None:
        self._entries: dict[tuple[float, ...], _Entry] = {}
        self._count = 0

    def enter(self, position: np.ndarray, reward: float) -> bool:
        """Note a score, and say whether the book starts afresh with it."""
        self._count += 1
        cell, half, repeats = tuple(position // _CELL), reward / 2, 1  # halved against overflow
        before = self._entries.get(cell)
        if before and np.linalg.norm(before.position - position) < _SAME_SPOT:
            span = np.ptp([entry.reward for entry in self._entries.values()])
            if before.repeats == _MAX_AVERAGED and abs(half - before.reward) > _SURPRISE * span:
                self._entries.clear()
            else:
                repeats = min(before.repeats + 1, _MAX_AVERAGED)
                half = before.reward + (half - before.reward) / repeats
        fresh = not self._entries
        self._entries.pop(cell, None)
        self._entries[cell] = _Entry(position, half, repeats, self._count)
        if len(self._entries) > _CAPACITY:
            del self._entries[next(iter(self._entries))]
        return fresh

    def read(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Positions (n, 3), rewards (n,) on a `RewardScale`, and weights (n,), oldest first."""
        positions, rewards, _, numbers = map(np.array, zip(*self._entries.values(), strict=True))
        scaled = RewardScale.fit(positions, rewards)(rewards)
        return positions, scaled, 0.5 ** ((self._count - numbers) / _HALF_LIFE)
