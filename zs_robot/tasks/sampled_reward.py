"""Reward samples over any features, interpolated into a reward of those features."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.polynomial.polynomial import polyvander
from scipy.spatial import KDTree

from zs_robot.errors import InputError
from zs_robot.tasks.types import RewardSamples

_KNOTS = np.linspace(0, 1, 65)  # quantiles
_CELLS = 128  # along each feature: samples in one cell are averaged
_BEST_KEPT, _OTHERS_KEPT = 2048, 8192  # cells
_DEGREE = 4  # of each feature's polynomial, in the fit that finds the trend
_SAMPLES_PER_TERM, _CHECKED = 4, 512  # the fewest for that fit; the most on which fits are compared
_SIGNIFICANT = 4.0  # the F statistic of a feature that matters
_OUTLIER = 4.5  # standard deviations: a sample so far above the trend is a peak, and not noise


class SampledReward:
    """A `FeatureReward`: the inverse-distance mean of the nearest samples, in quantile space.

    It never exceeds the best sample and falls off outside the samples' ranges, so it does not send
    the robot beyond what was sampled. Features that do not affect the rewards are left out of
    `names`, and rewards that scatter round a smooth trend are replaced by that trend.

    Args:
        names: The robot's features.
        values_at: A function from quantiles (n, 1) to each feature's value there (n, names).
        samples: Rewards at values of some of the features.
    """

    def __init__(
        self,
        names: Sequence[str],
        values_at: Callable[[np.ndarray], np.ndarray],
        samples: RewardSamples,
    ) -> None:
        columns, values = samples.features, samples.rewards
        self.names = [*columns]
        if not set(columns) <= set(names):
            raise InputError(
                f"reward samples need fields among {', '.join(names)}, "
                f"and have {', '.join(columns)}"
            )
        self._table = dict(zip(names, values_at(_KNOTS[:, None]).T, strict=True))
        values = values / 2 - values.max() / 2  # halved, so that the difference cannot overflow
        points, rewards = _thinned(self._quantiles(columns), values / -values.min())
        if not np.ptp(rewards):
            raise InputError("the samples' mean reward is constant in the features' ranges")
        if len(rewards) > _SAMPLES_PER_TERM * _DEGREE * len(self.names):
            kept = _relevant_columns(points, self._terms(points), rewards)
            self.names, points = [self.names[column] for column in kept], points[:, kept]
            rewards = _denoised(points, self._terms(points), rewards)
        self._tree, self._rewards = KDTree(points), rewards

    def __call__(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """The rewards (n,) at these values, scaled so that the samples' lie between −1 and 0."""
        points = self._quantiles(features)
        inside = points.clip(self._tree.mins, self._tree.maxes)
        neighbours = [*range(1, 1 + min(2 * len(self.names), 8, len(self._rewards)))]
        distances, rows = self._tree.query(inside, neighbours, eps=1)
        weights, rewards = 1 / (distances**2 + 1e-12), self._rewards[rows]
        nearest = rewards[:, :1]  # the mean is taken about it, so that a plateau is exactly level
        mean = nearest[:, 0] + (weights * (rewards - nearest)).sum(1) / weights.sum(1)
        return mean - np.abs(points - inside).sum(1)

    def _quantiles(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """The quantiles (n, names) of their values."""
        return np.column_stack([np.interp(features[x], self._table[x], _KNOTS) for x in self.names])

    def _terms(self, points: np.ndarray) -> np.ndarray:
        """(n, names × degree) the powers of each feature's value, with a mean of 0."""
        columns = zip(self.names, points.T, strict=True)
        values = np.column_stack([np.interp(at, _KNOTS, self._table[x]) for x, at in columns])
        scaled = (values - values.mean(0)) / (values.std(0) + 1e-9)
        powers = polyvander(scaled, _DEGREE)[..., 1:].reshape(len(points), -1)
        return powers - powers.mean(0)


def _relevant_columns(points: np.ndarray, terms: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """The columns that the trend needs, or all if the nearest samples predict better with all."""
    columns = np.arange(points.shape[1])
    inverse, coefficients = _regression(terms, rewards)
    variance = np.var(rewards - terms @ coefficients)
    blocks = np.arange(terms.shape[1]).reshape(-1, _DEGREE)
    gains = [coefficients[b] @ np.linalg.solve(inverse[b][:, b], coefficients[b]) for b in blocks]
    kept = columns[np.array(gains) > _SIGNIFICANT * _DEGREE * variance]
    if len(kept) in (0, len(columns)):
        return columns
    some, every = (_neighbours_error(points[:, part], rewards) for part in (kept, columns))
    return kept if some < 1.2 * every else columns


def _denoised(points: np.ndarray, terms: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """The trend's values if it predicts better than the nearest samples, and else the rewards."""
    trend = terms @ _regression(terms, rewards)[1] + rewards.mean()
    variance = np.var(rewards - trend) / (1 - terms.shape[1] / len(rewards)) ** 2
    smooth = variance < min(_neighbours_error(points, rewards), 0.8 * rewards.var())
    return trend if smooth and (rewards - trend).max() < _OUTLIER * variance**0.5 else rewards


def _regression(terms: np.ndarray, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of the terms' Gram matrix, and their least-squares coefficients."""
    inverse = np.linalg.inv(terms.T @ terms + 1e-6 * len(terms) * np.eye(terms.shape[1]))
    return inverse, inverse @ (rewards @ terms)


def _neighbours_error(points: np.ndarray, rewards: np.ndarray) -> float:
    """The mean squared error of predicting a sample's reward by the mean of its four nearest."""
    rows = np.arange(0, len(points), 1 + len(points) // _CHECKED)
    _, nearest = KDTree(points).query(points[rows], [2, 3, 4, 5], eps=1)
    return float(np.mean((rewards[nearest].mean(1) - rewards[rows]) ** 2))


def _thinned(points: np.ndarray, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean sample of each cell. Of many cells, only the best and some of the rest."""
    rng = np.random.default_rng(0)
    hashes = (points * _CELLS).astype(np.int64) @ rng.integers(2**62, size=points.shape[1])
    _, cells, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    rewards = np.bincount(cells, rewards) / counts
    kept = np.arange(len(counts))
    if len(kept) > _BEST_KEPT + _OTHERS_KEPT:
        best = np.argpartition(rewards, -_BEST_KEPT)[-_BEST_KEPT:]
        kept = np.union1d(best, rng.choice(len(kept), _OTHERS_KEPT, replace=False))
    sums = np.column_stack([np.bincount(cells, column)[kept] for column in points.T])
    return sums / counts[kept, None], rewards[kept]
