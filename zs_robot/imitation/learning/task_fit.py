"""Task inference: the ego's preferences, by least squares on its rewards."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

_LEAST = 1e-3  # of the ridge, for cumulants that are always zero


class TaskFit:
    """w = argmin Σ (Φ·w − r)² + ridge · mean (Φ·w − Φ·guess)² + shrinkage ‖w⊥‖².

    The mean is over `usual` Φ, so what one kind of event pays says little of another. w⊥ is what
    no scale and offset of the guess can give. Until a reward comes, w is the guess.
    """

    def __init__(
        self, guess: np.ndarray, ridge: float, usual: np.ndarray, shrinkage: float = 0.0
    ) -> None:
        self.preferences = guess.astype(float)
        """(d,) w."""
        identity = np.eye(len(guess))
        free = np.stack([self.preferences, identity[-1]])
        self._gram = ridge * usual.T @ usual / max(len(usual), 1) + _LEAST * identity
        self._gram += shrinkage * (identity - np.linalg.pinv(free) @ free)
        self._moment, self._rewarded = self._gram @ self.preferences, False

    def add(self, cumulants: np.ndarray, rewards: np.ndarray) -> None:
        """Take in steps: Φ (n, d) and r (n,)."""
        self._gram += cumulants.T @ cumulants
        self._moment += rewards @ cumulants
        self._rewarded |= bool(rewards.any())
        if self._rewarded:
            self.preferences = np.linalg.solve(self._gram, self._moment)


def hunches(demonstrators: int, dimension: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """What to try until a reward comes: weights for the demonstrators' wishes, or the cumulants.

    All the wishes at once come first, then each two of them, and then random mixes.
    """
    if demonstrators:
        yield np.ones(demonstrators)
    if demonstrators > 2:
        yield from rng.permutation([a + b for a, b in combinations(np.eye(demonstrators), 2)])
    while True:
        yield rng.random(demonstrators or dimension) ** 2
