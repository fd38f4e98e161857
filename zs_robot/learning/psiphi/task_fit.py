"""Task inference: the ego's preferences, by least squares on its rewards."""

import numpy as np

_LEAST = 1e-3  # of the ridge, for cumulants that are always zero


class TaskFit:
    """w = argmin Σ (Φ·w − r)² + ridge · mean (Φ·w − Φ·guess)², the mean being over `usual` Φ.

    So what one kind of event pays says little of another. Until a reward comes, w is the guess.
    """

    def __init__(self, guess: np.ndarray, ridge: float, usual: np.ndarray) -> None:
        self.preferences = guess.astype(float)
        """(d,) w."""
        self._gram = ridge * usual.T @ usual / max(len(usual), 1) + _LEAST * np.eye(len(guess))
        self._moment, self._rewarded = self._gram @ self.preferences, False

    def add(self, cumulants: np.ndarray, rewards: np.ndarray) -> None:
        """Take in steps: Φ (n, d) and r (n,)."""
        self._gram += cumulants.T @ cumulants
        self._moment += rewards @ cumulants
        self._rewarded |= bool(rewards.any())
        if self._rewarded:
            self.preferences = np.linalg.solve(self._gram, self._moment)
