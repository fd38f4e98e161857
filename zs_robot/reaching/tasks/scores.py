"""Feedback scores: their history, and a Bayesian regression of them on B."""

from typing import NamedTuple

import numpy as np

from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.reward_field import RewardScale

_CELL = 0.02  # m
_SAME_SPOT = 0.003  # m
_CAPACITY = 1500  # cells
_HALF_LIFE = 6000  # scores
_MAX_AVERAGED = 5
_CHANGE = 0.5  # of the range of the scores

_SMOOTH_MODES = 24  # B's features run from broad to fine, and the fine are thought less likely
_NOISE = 0.3  # variance, of the prior's; it stands for what B cannot represent too


class _Entry(NamedTuple):
    position: np.ndarray
    reward: float
    repeats: int
    number: int


class ScoreHistory:
    """The latest score in each 2 cm cell, so that time spent in one place has no weight.

    Old scores fade. When a spot that was scored alike several times suddenly scores quite
    differently, the reward has changed, and all of them are forgotten at once.
    """

    def __init__(self) -> None:
        self._entries: dict[tuple[float, ...], _Entry] = {}
        self._count = 0

    def add(self, position: np.ndarray, reward: float) -> bool:
        """Record a score. Return whether it is the first one, or has cleared the history."""
        self._count += 1
        cell, half, repeats = tuple(position // _CELL), reward / 2, 1  # halved against overflow
        before = self._entries.get(cell)
        if before and np.linalg.norm(before.position - position) < _SAME_SPOT:
            span = np.ptp([entry.reward for entry in self._entries.values()])
            if before.repeats == _MAX_AVERAGED and abs(half - before.reward) > _CHANGE * span:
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


class ScoreRegression:
    """The posterior of w, given rewards (n,) with weights (n,) at positions (n, 3)."""

    def __init__(
        self, inference: Inference, positions: np.ndarray, rewards: np.ndarray, weights: np.ndarray
    ) -> None:
        prior = np.exp(-np.arange(inference.backward.dimension, dtype=np.float32) / _SMOOTH_MODES)
        self._prior = prior / prior.sum()
        features = inference.backward(positions.astype(np.float32))
        weighted = features.T * (weights / _NOISE).astype(np.float32)
        self._covariance = np.linalg.inv(np.diag(1 / self._prior) + weighted @ features)
        centred = (rewards - np.median(rewards)).astype(np.float32)
        self.vector = self._covariance @ weighted @ centred
        """The posterior mean of w."""
        misfit = np.var(centred - features @ self.vector) / (np.var(centred) or 1.0)
        self.explained_variance = max(0.0, 1 - float(misfit)) if centred.any() else 0.0

    def uncertainty(self, features: np.ndarray) -> np.ndarray:
        """The share (n,) of the prior variance that is left at places with B's features (n, d)."""
        return ((features @ self._covariance) * features).sum(1) / (features**2 @ self._prior)
