"""Task inference: the ego's preferences, by least squares on its rewards."""

import numpy as np


class TaskFit:
    """w = argmin Σ (Φ·w − r)² + ridge ‖w − guess‖². While every reward is zero, it is the guess."""

    def __init__(
        self, guess: np.ndarray, ridge: float, cumulants: np.ndarray, rewards: np.ndarray
    ) -> None:
        self.preferences = guess.astype(float)
        """(d,) w."""
        self._gram, self._moment = ridge * np.eye(len(guess)), ridge * self.preferences
        self._rewarded = False
        self.add(cumulants, rewards)

    def add(self, cumulants: np.ndarray, rewards: np.ndarray) -> None:
        """Take in steps: Φ (n, d) and r (n,)."""
        self._gram += cumulants.T @ cumulants
        self._moment += rewards @ cumulants
        self._rewarded |= bool(rewards.any())
        if self._rewarded:
            self.preferences = np.linalg.solve(self._gram, self._moment)
