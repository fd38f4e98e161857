"""A Gaussian process through a few neighbouring reward samples."""

import numpy as np

from zs_robot.arrays import squared_distances
from zs_robot.reaching.tasks.reward_field import KEEP_OUT

NEIGHBOURS = 48
"""The number of samples for one fit."""
_MISFIT = 0.1  # of the range: a sample this far above all of a fit is no noise
_CLIFF, _ABOVE_CLIFF = 0.45, 5  # of the range, between two successive rewards; samples, at least
_ROUGH = 0.5  # of the variance, left by cross-validation; and the correlation of neighbours' ranks
_CLEARANCE = 3.0  # times as far from a penalised sample as from an ordinary one
_RADIAL = 0.01  # of the spread of squared distances: the most that a cone may leave unexplained
_LENGTHS = np.geomspace(0.15, 4, 10)  # of the samples' extent
_NOISES = np.array([1e-8, 1e-5, 1e-3, 1e-2, 1e-1, 1.0])  # of the signal's variance


class LocalFit:
    """A Gaussian process, with the length scale and the noise of maximum likelihood.

    Rewards are on a `RewardScale`. Samples below a cliff are left out of the fit, which they would
    distort, and places near them are predicted to be deeply penalised.
    """

    def __init__(self, positions: np.ndarray, rewards: np.ndarray) -> None:
        ordinary = _above_cliff(rewards)
        self._penalised = positions[~ordinary]
        positions, rewards = positions[ordinary], rewards[ordinary]
        self._positions, self._rewards, self._level = positions, rewards, np.median(rewards)
        distances = squared_distances(positions, positions)
        lengths = _LENGTHS * np.sqrt(distances.mean() / 2 + 1e-6)
        spectra, bases = np.linalg.eigh(_kernel(distances, lengths[:, None, None]))
        spectra = spectra.clip(min=0)[:, None] + _NOISES[:, None]
        loads = (rewards - self._level) @ bases
        variances = (loads[:, None] ** 2 / spectra).mean(-1) + 1e-30
        neg_log_likelihood = np.log(variances) + np.log(spectra).mean(-1)
        scale, noise = np.unravel_index(neg_log_likelihood.argmin(), neg_log_likelihood.shape)
        self._length, self._variance = lengths[scale], variances[scale, noise]
        self._whitening = bases[scale] / np.sqrt(spectra[scale, noise])
        self._loads = (rewards - self._level) @ self._whitening

    def lower_bound(self, points: np.ndarray) -> np.ndarray:
        """The posterior mean (n,) at points (n, 3), less one standard deviation."""
        rewards = np.subtract(*self._predict(points))
        if len(self._penalised):  # a cliff may lie anywhere beyond the samples above it
            beyond = (points < self._positions.min(0)) | (points > self._positions.max(0))
            rewards[beyond.any(1)] = -1
        return rewards

    def upper_bound(self, points: np.ndarray) -> np.ndarray:
        """The posterior mean (n,) at points (n, 3), plus one standard deviation."""
        return np.add(*self._predict(points))

    def apex(self) -> np.ndarray | None:
        """The point from which the rewards fall by distance alone, if there is one nearby.

        A Gaussian process rounds off the tip of such a cone, which trilateration finds exactly:
        ‖x‖² − 2x·apex is then a function of the reward.
        """
        centre, rewards = self._positions.mean(0), self._rewards
        offsets = self._positions - centre
        if len(rewards) < NEIGHBOURS / 2 or len(np.unique(rewards)) < len(rewards) / 4:
            return None
        squares, powers = (offsets**2).sum(1), np.vander((rewards - self._level) / rewards.std(), 4)
        terms = np.hstack([2 * offsets, powers])
        solution = np.linalg.lstsq(terms, squares)[0]
        apex = solution[: len(centre)]
        distances = np.linalg.norm(offsets - apex, axis=1)
        fits = np.std(squares - terms @ solution) < _RADIAL * squares.std()
        inside = distances.argmin() == rewards.argmax() and 1.5 * distances.min() < distances.max()
        to_penalty = np.linalg.norm(self._penalised - centre - apex, axis=1).min(initial=np.inf)
        return centre + apex if fits and inside and to_penalty > distances.min() else None

    def misleads(self, height: float, sampled: float) -> bool:
        """Whether a sample's reward, `sampled`, should stand in place of the fit's peak `height`.

        That is so if the fit has smoothed the sample away, or if the samples are too rough to say
        anything of what lies between them.
        """
        if height < sampled - _MISFIT:
            return True
        left_out = (self._whitening @ self._loads) / (self._whitening**2).sum(1)
        if len(left_out) < 3 or np.mean(left_out**2) < _ROUGH * self._rewards.var():
            return False
        ranks = ranked(self._rewards)
        nearest = squared_distances(self._positions, self._positions).argsort(1)[:, 1]
        return bool(np.mean((ranks - ranks[nearest]) ** 2) >= 2 * (1 - _ROUGH) * ranks.var())

    def _predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        squares = squared_distances(points, self._positions)
        projections = _kernel(squares, self._length) @ self._whitening
        deviation = np.sqrt(self._variance * (1 - (projections**2).sum(1)).clip(min=0))
        expected = self._level + projections @ self._loads
        if len(self._penalised):
            to_penalty = squared_distances(points, self._penalised).min(1)
            expected[to_penalty < _CLEARANCE**2 * squares.min(1)] = -1
        return expected, deviation


def ranked(values: np.ndarray) -> np.ndarray:
    """The rank (n,) of each value. Equal values share the mean of their ranks."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1) / 2


def _above_cliff(rewards: np.ndarray) -> np.ndarray:
    """Whether each reward is neither a deep penalty nor far below a group of higher ones."""
    falling = np.sort(rewards)[::-1][_ABOVE_CLIFF - 1 :]
    edges = falling[:-1][-np.diff(falling) > _CLIFF]
    return rewards >= min(rewards.max(), edges.max(initial=KEEP_OUT))


def _kernel(distances: np.ndarray, length: np.ndarray) -> np.ndarray:
    return np.array(np.exp(-0.5 * distances / length**2))
