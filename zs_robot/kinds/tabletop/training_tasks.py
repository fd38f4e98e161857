"""The made-up rewards of pretraining: a cone round a pose, less a penalised region."""

import numpy as np

from zs_robot.kinds.tabletop.backward import PENALTY, Backward, Tasks, join

_PLACES, _HEIGHTS, _YAWS = 64, 64, 256  # at which a cone may peak: along x and y, z, and in a turn
_ORDERS = np.arange(5)
_REGIONS = 1024
_WIDTHS, _LENGTHS = (0.035, 0.15), (0.07, 0.5)  # m, of a region
_ROUND_SHARE, _INVERTED_SHARE = 0.25, 0.05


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
        self._planes, self._heights = np.stack(rows), backward.height_cones(heights)
        self._yaws = np.stack([backward.yaw_cones(yaws, np.full(_YAWS, k)) for k in _ORDERS])
        self._penalties = backward.penalties(_regions(backward, rng))
        self._maps = backward.maps(self._penalties) / PENALTY

    def tasks(self, goals: np.ndarray, orders: np.ndarray, regions: np.ndarray) -> Tasks:
        """The tasks nearest to these. A region that holds its task's goal is left out."""
        backward = self._backward
        peaks = backward.lower + self._steps * self._indices(goals)
        clear = self.depths(peaks[:, None, :2], regions)[:, 0] < 0.005
        return Tasks(peaks, orders, self._maps, regions * clear)

    def depths(self, points: np.ndarray, regions: np.ndarray) -> np.ndarray:
        """How deep points (n, k, 2) lie in regions (n,), from about 0 to 1."""
        return self._backward.read(self._maps, regions, points)

    def random_regions(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Any but the empty one."""
        return rng.integers(1, _REGIONS, count)

    def vectors(self, tasks: Tasks) -> np.ndarray:
        """Z (n, d)."""
        x, y, height, yaw = self._indices(tasks.peaks).T
        planes = self._planes[x, y]
        penalised = np.flatnonzero(tasks.rows)
        planes[penalised] -= self._penalties[tasks.rows[penalised]]
        return join(planes, self._heights[height], self._yaws[tasks.orders, yaw])

    def shortfalls(self, tasks: Tasks, poses: np.ndarray) -> np.ndarray:
        """B(peak)·z − B(pose)·z (n,), for poses (n, 4)."""
        vectors = self.vectors(tasks)
        return self._backward.rewards(tasks.peaks, vectors) - self._backward.rewards(poses, vectors)

    def _indices(self, goals: np.ndarray) -> np.ndarray:
        indices = np.round((goals - self._backward.lower) / self._steps).astype(int)
        indices[:, 3] %= _YAWS
        return indices.clip(0, self._counts - 1)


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
