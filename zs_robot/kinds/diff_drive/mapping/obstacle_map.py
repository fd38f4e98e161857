"""A base's obstacle map: the lidar's points, the user's obstacles, and the map's walls."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.mapping.cost_map import CostMap
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.robots.footprints import Footprint
from zs_robot.robots.obstacles import MAX_OBSTACLES, Obstacle
from zs_robot.robots.poses import point_at
from zs_robot.robots.scan import Scan, ScanBuffer

OWN_BODY = "if that is the robot's own body, enlarge `radius` or filter the scan"
_INTRUSION = 0.01  # m inside the standoff, where the base's own driving does not bring it
_NOTHING = KDTree(np.empty((0, 3)))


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
        if len(obstacles) > MAX_OBSTACLES:
            raise InputError(f"there are more than {MAX_OBSTACLES} obstacles")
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
