"""A Gaussian process through a few neighbouring reward samples."""

import numpy as np

from zs_robot.arrays import squared_distances

NEIGHBOURS = 48
"""How many samples a fit should be given."""
_LENGTHS = np.geomspace(0.15, 4, 10)  # of the samples' extent
_NOISES = np.array([1e-8, 1e-5, 1e-3, 1e-2, 1e-1, 1.0])  # of the signal's variance


class LocalFit:
    """The length scale and the noise are those under which the samples are most likely."""

    def __init__(self, positions: np.ndarray, rewards: np.ndarray) -> None:
        self._positions, self._level = positions, np.median(rewards)
        distances = squared_distances(positions, positions)
        lengths = _LENGTHS * np.sqrt(distances.mean() / 2 + 1e-6)
        spectra, bases = np.linalg.eigh(_kernel(distances, lengths[:, None, None]))
        spectra = spectra.clip(min=0)[:, None] + _NOISES[:, None]
        loads = (rewards - self._level) @ bases
        variances = (loads[:, None] ** 2 / spectra).mean(-1) + 1e-30
        surprise = np.log(variances) + np.log(spectra).mean(-1)
        scale, noise = np.unravel_index(surprise.argmin(), surprise.shape)
        self._length, self._variance = lengths[scale], variances[scale, noise]
        self._whitening = bases[scale] / np.sqrt(spectra[scale, noise])
        self._loads = (rewards - self._level) @ self._whitening

    def cautious(self, points: np.ndarray) -> np.ndarray:
        """The expected rewards (n,) at points (n, 3), less one standard deviation."""
        return np.subtract(*self._predict(points))

    def hopeful(self, points: np.ndarray) -> np.ndarray:
        """The expected rewards (n,) at points (n, 3), plus one standard deviation."""
        return np.add(*self._predict(points))

    def _predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        likeness = _kernel(squared_distances(points, self._positions), self._length)
        likeness = likeness @ self._whitening
        doubt = np.sqrt(self._variance * (1 - (likeness**2).sum(1)).clip(min=0))
        return self._level + likeness @ self._loads, doubt


def _kernel(distances: np.ndarray, length: np.ndarray) -> np.ndarray:
    return np.array(np.exp(-0.5 * distances / length**2))
