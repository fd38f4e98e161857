"""The made-up rewards of pretraining: a cone round a pose, less a penalised region."""

from typing import NamedTuple

import numpy as np

from zs_robot.arrays import Array
from zs_robot.kinds.tabletop.backward import PENALTY, Backward, Tasks, join
from zs_robot.namespaces import HOST, Namespace, namespace_of

_PLACES, _HEIGHTS, _YAWS = 64, 64, 256  # at which a cone may peak: along x and y, z, and in a turn
_ORDERS = np.arange(5)
_REGIONS = 1024
_WIDTHS, _LENGTHS = (0.035, 0.15), (0.07, 0.5)  # m, of a region
_ROUND_SHARE, _INVERTED_SHARE = 0.25, 0.05


class _Tables(NamedTuple):
    planes: Array
    heights: Array
    yaws: Array
    penalties: Array
    maps: Array


class TrainingTasks:
    """A table of the parts of z. A task is a sum of four, so any transition is cheap to relabel.

    A task is named by a goal (4,), the order of its yaw's symmetry, and a region. Region 0 is none.
    """

    def __init__(self, backward: Backward, rng: np.random.Generator) -> None:
        self._backward = backward
        self._counts = np.array([_PLACES, _PLACES, _HEIGHTS, _YAWS])
        self._steps = (backward.upper - backward.lower) / (self._counts - [1, 1, 1, 0])
        x, y, heights, yaws = (
            lower + step * np.arange(count)
            for lower, step, count in zip(backward.lower, self._steps, self._counts, strict=True)
        )
        rows = [backward.plane_cones(np.column_stack([np.full_like(y, each), y])) for each in x]
        turns = np.stack([backward.yaw_cones(yaws, np.full(_YAWS, k)) for k in _ORDERS])
        penalties = backward.penalties(_regions(backward, rng))
        maps = backward.maps(penalties) / PENALTY
        tables = _Tables(np.stack(rows), backward.height_cones(heights), turns, penalties, maps)
        self._placed = {HOST: tables}

    def tasks(self, goals: Array, orders: Array, regions: Array) -> Tasks:
        """The tasks nearest to these. A region that holds its task's goal is left out."""
        xp = namespace_of(goals)
        peaks = xp.constant(self._backward.lower) + xp.constant(self._steps) * self._indices(goals)
        clear = self.depths(peaks[:, None, :2], regions)[:, 0] < 0.005
        return Tasks(peaks, orders, self._tables(xp).maps, regions * clear)

    def depths(self, points: Array, regions: Array) -> Array:
        """How deep points (n, k, 2) lie in regions (n,), from about 0 to 1."""
        return self._backward.read(self._tables(namespace_of(points)).maps, regions, points)

    def random_regions(self, count: int, rng: np.random.Generator) -> Array:
        """Any but the empty one."""
        return 1 + rng.integers(_REGIONS - 1, size=count)

    def vectors(self, tasks: Tasks) -> Array:
        """Z (n, d)."""
        xp = namespace_of(tasks.peaks)
        tables, (x, y, height, yaw) = self._tables(xp), self._indices(tasks.peaks).T
        planes, penalised = tables.planes[x, y], xp.possible_rows(tasks.rows)
        planes[penalised] -= tables.penalties[tasks.rows[penalised]]
        return join(planes, tables.heights[height], tables.yaws[tasks.orders, yaw])

    def shortfalls(self, tasks: Tasks, poses: Array) -> Array:
        """B(peak)·z − B(pose)·z (n,), for poses (n, 4)."""
        vectors = self.vectors(tasks)
        return self._backward.rewards(tasks.peaks, vectors) - self._backward.rewards(poses, vectors)

    def _indices(self, goals: Array) -> Array:
        xp = namespace_of(goals)
        places = (goals - xp.constant(self._backward.lower)) / xp.constant(self._steps)
        indices = xp.asarray(places.round(), dtype=xp.int64)
        indices[:, 3] %= _YAWS
        return xp.minimum(indices.clip(min=0), xp.constant(self._counts - 1))

    def _tables(self, xp: Namespace) -> _Tables:
        """The tables, which are copied to a device when it first needs them."""
        if xp not in self._placed:
            self._placed[xp] = _Tables(*map(xp.place, self._placed[HOST]))
        return self._placed[xp]


def _regions(backward: Backward, rng: np.random.Generator) -> np.ndarray:
    """Maps (regions, cells, cells) of random strips, ellipses and the outsides of ellipses."""
    shape, (x, y) = (_REGIONS, 1, 1), backward.cells.T
    centres = rng.uniform(backward.lower[:2], backward.upper[:2], (*shape, 2)) @ [1, 1j]
    square = rng.random(shape) < 0.5
    angles = np.where(square, rng.integers(2, size=shape), rng.uniform(0, 2, shape)) * np.pi / 2
    points = 2 * (x[:, None] + 1j * y - centres) * np.exp(-1j * angles) / backward.scale
    along = np.abs(points.real) / rng.uniform(*_LENGTHS, shape)
    across = np.abs(points.imag) / rng.uniform(*_WIDTHS, shape)
    forms = rng.random(shape)
    inside = np.where(forms < _ROUND_SHARE, np.hypot(along, across), np.maximum(along, across)) < 1
    maps = np.where(forms < _INVERTED_SHARE, np.abs(points) > 0.3 + 6 * forms, inside)
    maps[0] = 0
    return maps * rng.uniform(0.5, 3, shape).clip(max=1)
