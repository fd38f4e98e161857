"""B as cosines of a few features, with learned joint features of their pairs."""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from zs_robot.arrays import Array, Backend

MODES = 16
"""The cosines of each feature."""
PAIR_MODES = 4
"""The slowest of those, whose products make up the joint features of a pair."""
GRID = (np.arange(512) + 0.5) / 512
"""The quantiles at which a function of one feature is sampled."""
MIXING = "backward.mixing"

_JOINT_FEATURES = 2  # of each pair
_MAX_PAIRED = 6  # features


class CosineBackward:
    """B(x): cosines of each feature's quantile under ρ, then learned joint features of pairs.

    The cosines are the slowest modes of a box, and stay as they are. A joint feature mixes
    products of two features' cosines, and the FB loss trains the mixing. E[BBᵀ] = I under ρ.

    Args:
        count: The number of features.
        pairs: (pairs, 2) the features that have joint features.
        mixing: The weights named `MIXING`.
        backend: That of `mixing`.
    """

    def __init__(self, count: int, pairs: np.ndarray, mixing: Array, backend: Backend) -> None:
        self.count, self.pairs, self.mixing, self._xp = count, pairs, mixing, backend.xp
        self.dimension = dimension_of(count, pairs)
        self._first, self._second = pairs.T.tolist()
        self._frequencies = backend.asarray(np.pi * np.arange(1, 1 + MODES))
        # Matrices that pick each product's two factors, which is much quicker than indexing.
        modes = np.indices((PAIR_MODES, PAIR_MODES)).reshape(2, 1, -1)
        columns = (PAIR_MODES * pairs.T[..., None] + modes).reshape(2, -1)
        self._factors = [backend.asarray(np.eye(count * PAIR_MODES)[:, one]) for one in columns]
        self.basis = self.cosines(backend.asarray(GRID))
        """(grid, modes) the cosines on `GRID`."""

    def __call__(self, quantiles: Array) -> Array:
        """B (n, d) at quantiles (n, features)."""
        cosines = self.cosines(quantiles)
        return self.join(cosines, self.joint(cosines))

    def cosines(self, quantiles: Array) -> Array:
        """The cosines (..., modes) of quantiles, each with unit variance."""
        return 2**0.5 * self._xp.cos(quantiles[..., None] * self._frequencies)

    def joint(self, single: Array) -> Array:
        """(n, pairs, k) the mixed products of each pair's entries in (n, features, modes)."""
        count = single.shape[0]
        slow = single[..., :PAIR_MODES].reshape(count, self.count * PAIR_MODES)
        first, second = (slow @ factor for factor in self._factors)
        products = (first * second).reshape(count, len(self.pairs), PAIR_MODES**2)
        return (products.swapaxes(0, 1) @ self.mixing.swapaxes(1, 2)).swapaxes(0, 1)

    def join(self, single: Array, joint: Array) -> Array:
        """Vectors (n, d) from their parts for features (n, features, modes) and for pairs."""
        parts = [x.reshape(x.shape[0], math.prod(x.shape[1:])) for x in (single, joint)]
        return self._xp.concatenate(parts, -1)

    def expand(self, task_vectors: Array) -> tuple[Array, Array]:
        """B·z as coefficients of the cosines, and of their products (n, pairs, modes, modes)."""
        count, pairs = task_vectors.shape[0], len(self._first)
        single = task_vectors[:, : self.count * MODES].reshape(count, self.count, MODES)
        joint = task_vectors[:, self.count * MODES :].reshape(count, pairs, _JOINT_FEATURES)
        couplings = (joint.swapaxes(0, 1) @ self.mixing).swapaxes(0, 1)
        return single, couplings.reshape(count, pairs, PAIR_MODES, PAIR_MODES)


def pairs_among(features: Iterable[int]) -> np.ndarray:
    """(pairs, 2) every pair of the first few of these features."""
    paired = sorted(itertools.islice(features, _MAX_PAIRED))
    return np.array([*itertools.combinations(paired, 2)], int).reshape(-1, 2)


def dimension_of(count: int, pairs: np.ndarray) -> int:
    """d, the length of B and of z, for `count` features."""
    return count * MODES + len(pairs) * _JOINT_FEATURES


def first_mixing(pairs: np.ndarray) -> np.ndarray:
    """The mixing before training: the slowest product of each pair, and a blend of the next two."""
    mixing = np.zeros((len(pairs), _JOINT_FEATURES, PAIR_MODES, PAIR_MODES), np.float32)
    mixing[:, 0, 0, 0], mixing[:, 1, 0, 1], mixing[:, 1, 1, 0] = 1, 0.5**0.5, 0.5**0.5
    return mixing.reshape(len(pairs), _JOINT_FEATURES, PAIR_MODES**2)
