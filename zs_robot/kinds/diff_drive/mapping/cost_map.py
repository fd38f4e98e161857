"""A grid of costs on the floor, as an OccupancyGrid gives it."""

import math

import numpy as np
import scipy.ndimage
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from zs_robot.errors import InputError
from zs_robot.robots.poses import placed_by, seen_from
from zs_robot.values import as_vector

MAX_CELLS, MAX_WALL_POINTS = 25_000_000, 2_000_000
_WALL = 100
_SPACING = 0.05  # m between the points of a wall, at most


class CostMap:
    """An occupancy grid: `cells` has a row for each y, with costs 0 to 99, walls 100, unknown −1.

    `origin` is the pose of the first cell's corner. Unknown cells, and all outside, cost nothing.
    """

    def __init__(self, cells: ArrayLike, resolution: float, origin: ArrayLike = (0, 0, 0)) -> None:
        given = np.asarray(cells)
        if given.ndim != 2 or given.dtype.kind not in "iuf":
            raise InputError("a map's cells must be a table of numbers")
        if given.size > MAX_CELLS:
            raise InputError(f"the map has more than {MAX_CELLS:,} cells")
        if not ((given >= -1) & (given <= _WALL)).all():
            raise InputError(f"a map's cells must be from 0 to {_WALL}, or -1 for unknown")
        if not 1e-3 <= resolution <= 10:
            raise InputError(f"the map's resolution is {resolution} m, and not from 0.001 to 10")
        self._cells = np.pad(given.clip(min=0).astype(np.uint8), 1)
        self._resolution, self._origin = resolution, as_vector(origin, "the map's origin")
        self.walls = KDTree(self._outline(), balanced_tree=False)
        """Points along the edges of the walls."""

    def costs(self, points: np.ndarray) -> np.ndarray:
        """The costs (n,) at points (n, 3), from 0 to 1. Only a wall has 1."""
        places = seen_from(self._origin, points)[:, 1::-1] / self._resolution + 1
        rows, columns = places.clip(0, np.subtract(self._cells.shape, 1)).astype(int).T
        return self._cells[rows, columns] / _WALL

    def _outline(self) -> np.ndarray:
        walls = self._cells == _WALL
        cells = np.argwhere(walls & ~scipy.ndimage.binary_erosion(walls)) - 1
        parts = math.ceil(self._resolution / _SPACING - 1e-3)
        square = np.argwhere(np.ones((parts + 1, parts + 1)))
        rim = square[(square % parts == 0).any(1)]
        if len(cells) * parts > MAX_WALL_POINTS:
            raise InputError("the map has too many walls: send a smaller part of it")
        width = parts * walls.shape[1]
        numbers = np.unique(((parts * cells) @ [width, 1])[:, None] + rim @ [width, 1])
        y, x = np.divmod(numbers, width)
        return placed_by(self._origin, np.column_stack([x, y, 0 * x]) * self._resolution / parts)
