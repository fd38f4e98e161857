"""Evolution strategies that adapt their covariances, run from many starts in one batch."""

import functools

import numpy as np

_PARENTS = 0.15  # of the samples
_LEARNING_RATE = 0.55  # of the covariance
_LEANING = 0.25  # the weight of a sample's rank by cost, beside its rank by reward
_NOISE_ROWS = 8192


class Evolution:
    """CMA-ES with the rank-μ update alone, from `means` (k, d) with deviations `spreads` (k, d).

    Only the order of the samples counts, so steps, kinks and the far tails of peaks do no harm.
    """

    def __init__(
        self, means: np.ndarray, spreads: np.ndarray, lower: np.ndarray, upper: np.ndarray
    ) -> None:
        self.means, self.best = means, means
        """`best` (k, d) has each search's best sample in the last generation."""
        self._lower, self._upper, self._drawn = lower, upper, 0
        self._covariances = spreads[:, None] ** 2 * np.eye(means.shape[1])

    def ask(self, count: int) -> np.ndarray:
        """`count` samples for each search, as (k, count, d). The first is its best so far."""
        searches, dimensions = self.means.shape
        first = self._drawn % (_NOISE_ROWS - searches * count)
        noise = _noise(dimensions)[first : first + searches * count].reshape(searches, count, -1)
        self._drawn += searches * count + 1
        factors = np.linalg.cholesky(self._covariances + 1e-13 * np.eye(dimensions))
        samples = self.means[:, None] + noise @ factors.swapaxes(1, 2)
        samples[:, 0], samples[:, 1] = self.best, self.means
        self._samples = np.minimum(np.maximum(samples, self._lower), self._upper)
        return self._samples

    def tell(self, rewards: np.ndarray, excesses: np.ndarray, costs: np.ndarray | None) -> None:
        """Move towards the better samples, given as (k, count) for each.

        Args:
            rewards: The values to maximise.
            excesses: How far each sample is from being allowed, or 0. This comes first.
            costs: If given, the search leans towards low ones where that loses little reward.
        """
        order = np.lexsort((-rewards, excesses))
        if costs is not None:
            order = (order.argsort() + _LEANING * costs.argsort().argsort()).argsort()
        weights = _weights(round(_PARENTS * order.shape[1]))
        parents = self._samples[np.arange(len(order))[:, None], order[:, : len(weights)]]
        steps = parents - self.means[:, None]
        change = steps.swapaxes(1, 2) * weights @ steps - self._covariances
        self._covariances = self._covariances + _LEARNING_RATE * change
        self.means, self.best = weights @ parents, parents[:, 0]

    def keep(self, rows: np.ndarray, widening: float = 0.0) -> None:
        """Go on with only these searches, and add the deviation `widening` in every direction."""
        self.means, self.best = self.means[rows], self.best[rows]
        self._covariances = self._covariances[rows] + widening**2 * np.eye(self.means.shape[1])


@functools.cache
def _weights(count: int) -> np.ndarray:
    weights = np.log(count + 0.5) - np.log(np.arange(1, count + 1))
    return weights / weights.sum()


@functools.cache
def _noise(dimensions: int) -> np.ndarray:
    """Gaussian noise, drawn once: drawing it takes as long as all the rest of a generation."""
    return np.random.default_rng(0).normal(size=(_NOISE_ROWS, dimensions))
