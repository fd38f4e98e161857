"""Generalised policy improvement (GPI): act as the best of several policies would."""

import numpy as np

from zs_robot.arrays import norm


def improved_values(successor_features: np.ndarray, task_vectors: np.ndarray) -> np.ndarray:
    """Q(s, a) = maxᵢ ψⁱ(s, a)·z, as (n, actions). Each ψⁱ counts by its lowest estimate.

    ψ is (n, policies, estimates, actions, d), and z is (n, d) or (1, d).
    """
    return (successor_features @ task_vectors[:, None, None, :, None])[..., 0].min(2).max(1)


def von_mises_fisher(
    means: np.ndarray, concentration: float, rng: np.random.Generator
) -> np.ndarray:
    """A unit vector drawn around each of the unit vectors `means` (..., d), by Wood's method."""
    sphere = means.shape[-1] - 1
    if not sphere:
        return means
    b = sphere / (2 * concentration + np.hypot(2 * concentration, sphere))
    mode = (1 - b) / (1 + b)
    cosines = np.full((*means.shape[:-1], 1), np.nan)
    while count := (missing := np.isnan(cosines)).sum():
        beta = rng.beta(sphere / 2, sphere / 2, count)
        drawn = (1 - (1 + b) * beta) / (1 - (1 - b) * beta)
        odds = concentration * (drawn - mode) + sphere * np.log((1 - mode * drawn) / (1 - mode**2))
        cosines[missing] = np.where(odds >= -rng.exponential(size=count), drawn, np.nan)
    across = rng.normal(size=means.shape)
    across -= (across * means).sum(-1, keepdims=True) * means
    return (cosines * means + np.sqrt(1 - cosines**2) * across / norm(across)).astype(means.dtype)
