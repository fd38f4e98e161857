"""A base's maps: a grid of costs, and the lidar's points, the obstacles and the walls."""

import math
from collections.abc import Iterable

import numpy as np
import scipy.ndimage
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.robots.footprints import Footprint
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import placed_by, point_at, seen_from
from zs_robot.robots.scan import Scan, ScanBuffer
from zs_robot.values import as_vector

MAX_CELLS, MAX_WALL_POINTS = 25_000_000, 2_000_000
_WALL = 100
_SPACING = 0.05  # m between the points of a wall, at most
OWN_BODY = "if that is the robot's own body, enlarge `radius` or filter the scan"
_INTRUSION = 0.01  # m inside the standoff, where the base's own driving does not bring it
_NOTHING = KDTree(np.empty((0, 3)))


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


class LocalObstacleMap:
    """Distance queries on all known obstacles. Points are (n, 3), in the odometry's frame."""

    def __init__(self, base: MobileBase) -> None:
        self.base, self.scan_buffer = base, ScanBuffer(base.description.radius, base.standoff)
        self.obstacles: tuple[Obstacle, ...] = ()
        self.cost_map: CostMap | None = None
        self._footprints: list[Footprint] = []
        self._seen = self._outlines = _NOTHING

    def add_scan(
        self, scan: Scan, pose: np.ndarray, mount: tuple[np.ndarray, np.ndarray], now: float
    ) -> None:
        """Add a scan that was made at `pose`, by a lidar at `mount` on the base."""
        self.scan_buffer.add(scan, pose, mount, now)
        self._seen = KDTree(self.scan_buffer.points, balanced_tree=False)

    def follow_jump(self, before: np.ndarray, after: np.ndarray) -> None:
        """Keep what the lidar has seen in place around the base, when the odometry jumps."""
        self.scan_buffer.follow_jump(before, after)
        self._seen = KDTree(self.scan_buffer.points, balanced_tree=False)

    def set_obstacles(self, obstacles: Iterable[Obstacle]) -> bool:
        """Replace the obstacles, and say whether that changed them. Those overhead do not count."""
        obstacles, description = tuple(obstacles), self.base.description
        if obstacles == self.obstacles:
            return False
        headroom = description.height + description.limits.clearance
        self.obstacles = obstacles
        self._footprints = [
            one
            for one in map(Footprint, obstacles)
            if one.heights[0] < headroom and one.heights[1] > 0
        ]
        outlines = [_NOTHING.data, *(footprint.outline() for footprint in self._footprints)]
        self._outlines = KDTree(np.concatenate(outlines), balanced_tree=False)
        return True

    def distances(self, points: np.ndarray, horizon: float) -> np.ndarray:
        """The distances (n,) from points to the nearest obstacle, up to `horizon` metres."""
        nearest = np.full(len(points), horizon)
        for tree in self._trees():
            np.minimum(nearest, tree.query(points, distance_upper_bound=horizon)[0], out=nearest)
        return nearest

    def around(self, point: np.ndarray, radius: float) -> np.ndarray:
        """The obstacle points within `radius` metres of `point`."""
        found = [tree.data[tree.query_ball_point(point, radius)] for tree in self._trees()]
        return np.concatenate([_NOTHING.data, *found])

    def enclosure(self, point: np.ndarray) -> str:
        """The name of the obstacle or wall that contains `point`, or ""."""
        for footprint in self._footprints:
            if footprint.covers(point[None])[0]:
                return f"the obstacle {footprint.name}".strip()
        return (
            "a wall of the map" if self.cost_map and self.cost_map.costs(point[None]) == 1 else ""
        )

    def describe(self, point: np.ndarray, pose: np.ndarray) -> str:
        """Status text for the obstacle nearest to `point`, for a base at `pose`."""
        walls = self.cost_map.walls if self.cost_map else _NOTHING
        seen, *given = (tree.query(point)[0] for tree in (self._seen, self._outlines, walls))
        if min(given) < seen:
            return f"{'an obstacle' if given[0] <= given[1] else 'a wall of the map'} is in the way"
        if seen == np.inf:
            return ""
        if self._seen.query(point_at(pose))[0] < self.base.standoff - _INTRUSION:
            return f"the lidar sees something at the base's rim: {OWN_BODY}"
        return "the lidar has seen something in the way"

    def _trees(self) -> list[KDTree]:
        walls = self.cost_map.walls if self.cost_map else _NOTHING
        return [tree for tree in (self._seen, self._outlines, walls) if tree.n]
