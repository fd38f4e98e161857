"""What the lidar has hit lately, kept in the odometry's frame."""

import numpy as np

from zs_robot.robots.mobile.poses import placed_by, point_at, seen_from, wrapped
from zs_robot.robots.mobile.scan import Scan

_CELL = 0.02  # m
_KEPT_WITHIN = 10.0  # m
_NOISE = 0.03  # m
# Metres beyond the least range in which a silent beam may mean "too near". The LDS-02 claims a
# least range of 0, and sees nothing within 0.16.
_BLIND_MARGIN = 0.25
_DOUBT = 3.0  # s for which a point outlives beams that say nothing
_WIDEST_GAP = 0.2  # rad between beams; a wider one is outside the field of view


class Sightings:
    """A point stays until the lidar looks there again, so hidden and too near things count too."""

    def __init__(self, radius: float) -> None:
        self.points = np.empty((0, 3))
        self.watched = (True, True)
        """Whether the last scan looked ahead of the base, and behind it."""
        self._radius, self._times = radius, np.empty(0)

    def add(
        self, scan: Scan, pose: np.ndarray, mount: tuple[np.ndarray, np.ndarray], now: float
    ) -> None:
        """Take a scan made at `pose`, by a lidar with the axes and origin `mount` on the base."""
        axes, eye = mount[0], point_at(mount[1])
        beams = point_at(np.column_stack([np.cos(scan.angles), np.sin(scan.angles)]) @ axes.T[:2])
        bearings = np.arctan2(beams[:, 1], beams[:, 0])
        self.watched = (
            bool(np.abs(bearings).min() < _WIDEST_GAP),
            bool(np.abs(bearings).max() > np.pi - _WIDEST_GAP),
        )
        known = seen_from(pose, self.points)
        distances = np.linalg.norm(known, axis=1)
        kept = (distances > self._radius) & (distances < _KEPT_WITHIN)
        kept &= ~_looked_at(known - eye, scan, bearings, doubted=now - self._times > _DOUBT)

        hit = np.isfinite(scan.ranges)
        hits = eye + scan.ranges[hit, None] * beams[hit]
        # Some lidars see the robot's own posts, nearer than they claim to measure.
        own = (scan.ranges[hit] < scan.min_range) & (np.linalg.norm(hits, axis=1) < self._radius)
        points = np.concatenate([placed_by(pose, hits[~own]), self.points[kept]])
        times = np.concatenate([np.full((~own).sum(), now), self._times[kept]])
        _, rows = np.unique(np.floor(points / _CELL) @ [1, 1j, 0], return_index=True)
        self.points, self._times = points[rows], times[rows]


def _looked_at(
    offsets: np.ndarray, scan: Scan, bearings: np.ndarray, doubted: np.ndarray
) -> np.ndarray:
    """Whether the beams on both sides of each point, given from the lidar, got as far as it."""
    distances, towards = np.linalg.norm(offsets, axis=1), np.arctan2(offsets[:, 1], offsets[:, 0])
    order = bearings.argsort()
    after = np.searchsorted(bearings[order], towards)
    sides = order[np.array([after - 1, after]) % len(order)]
    ranges = scan.ranges[sides]
    silent = np.isnan(ranges) & doubted & (distances > scan.min_range + _BLIND_MARGIN)
    in_view = np.abs(wrapped(bearings[sides] - towards)) < _WIDEST_GAP
    in_range = (scan.min_range + _NOISE < distances) & (distances < scan.max_range - _NOISE)
    return (in_view & (silent | (ranges > distances - _NOISE))).all(0) & in_range
