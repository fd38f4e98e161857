"""B, the backward embedding of a robot's features, and what can be read off B·z."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from zs_robot.arrays import Array, Backend
from zs_robot.fb.on_policy.cosines import (
    GRID,
    MIXING,
    MODES,
    PAIR_MODES,
    CosineBackward,
    pairs_among,
)
from zs_robot.kinds.mujoco.robot import VELOCITIES, MujocoRobot
from zs_robot.namespaces import namespace_of

_VELOCITY_WIDTH = 1 / 8  # of the range: ρ is densest within this of the neutral value
_SWEEPS = 3
_OFFSETS = (0.05, 0.2)  # quantiles on either side of the peak at which B·z is read
_FALL_SCALE = 0.7
_FLAT = 0.05  # a feature along which B·z varies less than this is not asked for


class FeatureSpace:
    """The box of the features' ranges, and the reference distribution ρ on it.

    Under ρ the features are independent and uniform, but for velocities, of which slow ones are
    more likely. A feature's quantile under ρ, from 0 to 1, is the coordinate that B uses.
    """

    def __init__(self, robot: MujocoRobot) -> None:
        configs = robot.description.features.values()
        self.names = robot.feature_names
        self.lower, self.upper = np.array([config.range for config in configs]).T
        self.has_neutral = np.array([config.neutral is not None for config in configs])
        self.neutral = np.array([c.range[0] if c.neutral is None else c.neutral for c in configs])
        """Each neutral value, or the lower bound where there is none."""
        self.is_velocity = np.isin(self.names, VELOCITIES) & robot.floating
        self.is_foot = np.isin(self.names, [f"{foot}_height" for foot in robot.description.feet])
        self._widths = (self.upper - self.lower) * np.where(self.is_velocity, _VELOCITY_WIDTH, 2)
        self._start, end = np.arcsinh(([self.lower, self.upper] - self.neutral) / self._widths)
        self._span = end - self._start
        self.pairs = pairs_among(np.argsort(~self.has_neutral, kind="stable"))
        """(pairs, 2) the features that have joint features in B."""

    def quantiles(self, values: Array, backend: Backend | None = None) -> Array:
        """The quantiles of values (..., features). Beyond the range, those of its ends."""
        own = namespace_of(values)
        xp, array = (backend.xp, backend.asarray) if backend else (own, own.constant)
        stretched = xp.arcsinh((values - array(self.neutral)) / array(self._widths))
        return ((stretched - array(self._start)) / array(self._span)).clip(0, 1)

    def values(self, quantiles: np.ndarray) -> np.ndarray:
        """The values at quantiles (..., features)."""
        return self.neutral + self._widths * np.sinh(self._start + self._span * quantiles)


class Backward(CosineBackward):
    """B over a robot's features, with the search for the peak of B·z."""

    def __init__(self, space: FeatureSpace, weights: Mapping[str, Array], backend: Backend) -> None:
        super().__init__(len(space.names), space.pairs, weights[MIXING], backend)
        self.space, array = space, backend.asarray
        self._grid = array(GRID)
        self._owners = array(np.eye(self.count)[space.pairs.T].swapaxes(1, 2))
        self._padding = array(np.eye(PAIR_MODES, MODES))
        self._offsets = array(np.array([0, *_OFFSETS, *-np.array(_OFFSETS)]))
        scale = (space.upper - space.lower) / 6
        values = space.values(GRID[:, None]).T
        self._grid_values = array(values.copy())
        self._neutral, self._scale = array(space.neutral), array(scale)

    def slices(self, task_vectors: Array, through: Array) -> Array:
        """B·z along each feature through a point, as cosine coefficients (n, features, modes)."""
        single, couplings = self.expand(task_vectors)
        cosines = self.cosines(through)[..., :PAIR_MODES]
        on_first = (couplings * cosines[:, self._second, None, :]).sum(3)
        on_second = (couplings * cosines[:, self._first, :, None]).sum(2)
        return single + (self._owners[0] @ on_first + self._owners[1] @ on_second) @ self._padding

    def peak(self, task_vectors: Array) -> Array:
        """Where B·z is highest, as indices (n, features) into `GRID`, by sweeps along each."""
        indices = (self.expand(task_vectors)[0] @ self.basis.T).argmax(-1)
        for _ in range(_SWEEPS):
            indices = (self.slices(task_vectors, self._grid[indices]) @ self.basis.T).argmax(-1)
        return indices

    def describe(self, task_vectors: Array) -> tuple[Array, Array]:
        """The features' values (n, features) at the peak of B·z, and the networks' inputs.

        The inputs are, for each feature: the peak's value, and the fall and the skew of B·z at two
        distances from it. Then comes how each pair's slopes depend on each other there.
        """
        xp, indices = self._xp, self.peak(task_vectors)
        peak, values = self._grid[indices], self._grid_values[[*range(self.count)], indices]
        around = self._around(peak)
        shapes = self._shapes((around * self.slices(task_vectors, peak)[:, :, None]).sum(-1))
        slopes = (around[:, :, 2] - around[:, :, 4])[..., :PAIR_MODES]
        twists = slopes[:, self._first, :, None] * slopes[:, self._second, None, :]
        twists = (twists * self.expand(task_vectors)[1]).sum((2, 3))[..., None]
        single = xp.concatenate([self._targets(values, shapes)[..., None], shapes], -1)
        return values, self.join(single, twists)

    def describe_one(self, task_vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`describe` for one vector, on NumPy. One with no joint part is read from a table."""
        if np.count_nonzero(task_vector[self.count * MODES :]):
            values, inputs = self.describe(task_vector[None])
            return values[0], inputs[0]
        basis, readouts, rows = self._tables
        single = task_vector[: self.count * MODES].reshape(self.count, MODES)
        indices = single.dot(basis).argmax(1)
        values = self._grid_values.take(rows + indices)
        shapes = (single[:, None] @ readouts.take(indices, 0))[:, 0]
        inputs = np.zeros(task_input_size(self.space), np.float32)
        parts = inputs[: len(inputs) - len(self.pairs)].reshape(self.count, -1)
        parts[:, 0], parts[:, 1:] = self._targets(values, shapes), shapes
        return values, inputs

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The basis (modes, grid), each cosine's shapes (grid, modes, 4), and the rows' starts."""
        readouts = self._shapes(self._around(self._grid).swapaxes(1, 2))
        return self.basis.T.copy(), readouts.copy(), len(GRID) * np.arange(self.count)

    def _around(self, peak: Array) -> Array:
        """The cosines (..., 5, modes) at the peak, at the offsets above it, and at those below."""
        return self.cosines((peak[..., None] + self._offsets).clip(0, 1))

    def _shapes(self, heights: Array) -> Array:
        """The falls and then the skews (..., 4) of B·z, from its heights at those five points."""
        falls = heights[..., :1] - heights[..., 1:]
        above, below = falls[..., : len(_OFFSETS)], falls[..., len(_OFFSETS) :]
        return self._xp.concatenate([_FALL_SCALE * (above + below), above - below], -1)

    def _targets(self, values: Array, shapes: Array) -> Array:
        """The peak's values as inputs, with 0 for each feature that is not asked for."""
        asked = shapes[..., len(_OFFSETS) - 1] > _FALL_SCALE * _FLAT
        return asked * (values - self._neutral) / self._scale


def task_input_size(space: FeatureSpace) -> int:
    """How many inputs `Backward.describe` gives."""
    return len(space.names) * (1 + 2 * len(_OFFSETS)) + len(space.pairs)
