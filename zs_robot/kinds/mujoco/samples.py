"""Reward samples over any features, interpolated into a reward of those features."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.backward import FeatureSpace
from zs_robot.tasks.types import RewardSamples

_KNOTS = np.linspace(0, 1, 65)  # quantiles
_CELLS = 128  # along each feature: samples in one cell are averaged
_BEST_KEPT, _OTHERS_KEPT = 2048, 8192  # cells


class SampledReward:
    """A `FeatureReward`: the inverse-distance mean of the nearest samples, in quantile space.

    It never exceeds the best sample, so it does not send the robot beyond what was sampled.
    """

    def __init__(self, space: FeatureSpace, samples: RewardSamples) -> None:
        columns, values = samples.features, samples.rewards
        self.names = [*columns]
        if not set(columns) <= set(space.names):
            raise InputError(
                f"reward samples need fields among {', '.join(space.names)}, "
                f"and have {', '.join(columns)}"
            )
        self._table = space.values(_KNOTS[:, None]).T[[space.names.index(x) for x in columns]]
        values = values / 2 - values.max() / 2  # halved, so that the difference cannot overflow
        points, self._rewards = _thinned(self._quantiles(columns), values / -values.min())
        self._tree = KDTree(points)

    def __call__(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """The rewards (n,) at these values, scaled to lie between −1 and 0."""
        neighbours = [*range(1, 1 + min(2 * len(self.names), 8, len(self._rewards)))]
        distances, rows = self._tree.query(self._quantiles(features), neighbours, eps=0.5)
        weights, rewards = 1 / (distances**2 + 1e-12), self._rewards[rows]
        nearest = rewards[:, :1]  # the mean is taken about it, so that a plateau is exactly level
        return nearest[:, 0] + (weights * (rewards - nearest)).sum(1) / weights.sum(1)

    def _quantiles(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """The quantiles (n, sampled features) of their values."""
        columns = zip(self.names, self._table, strict=True)
        return np.column_stack([np.interp(features[name], at, _KNOTS) for name, at in columns])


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
