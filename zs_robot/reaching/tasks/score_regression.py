"""A Bayesian linear regression of feedback scores on B."""

import numpy as np

from zs_robot.reaching.tasks.inference import Inference

_SMOOTH_MODES = 24  # B's features run from broad to fine, and the fine are thought less likely
_NOISE = 0.3  # variance, of the prior's; it stands for what B cannot represent too


class ScoreRegression:
    """The posterior after rewards (n,) with weights (n,) at positions (n, 3)."""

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
