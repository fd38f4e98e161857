"""The lidar's recent hits, kept in the odometry's frame, and the directions that it covers."""

import math

import numpy as np

from zs_robot.kinds.diff_drive.mapping.scan import Scan
from zs_robot.kinds.diff_drive.poses import placed_by, point_at, seen_from, wrapped

_CELL = 0.02  # m
_KEPT_WITHIN = 10.0  # m
_NOISE = 0.03  # m
_LEAST_RANGE = 0.17  # m. The LDS-02 claims a least range of 0, and sees nothing within 0.16.
_SILENCE = 3.0  # s of beams without an echo that erase a point
_PASSED = 0.5  # evidence from one scan that sees through a point; 1 erases it
_GAPS = (0.2, 0.6)  # rad between readings that make a blind sector: least, and for sparse lidars
_SECTORS = 72
_BODY_TURN = 0.5  # rad through which a return must turn with the base, to count as its body


class ScanBuffer:
    """Obstacle points. One stays until the lidar looks there again, so hidden ones count too.

    `radius` is the base's, and `berth` the distance that its centre keeps from things, in metres.
    """

    def __init__(self, radius: float, berth: float) -> None:
        self.points = np.empty((0, 3))
        self.blind = False
        """Whether the last scan had no valid return, outside declared open space."""
        self.watched = (True, True)
        """Whether the last scan covered the way ahead of the base, and the way behind it."""
        self._radius, self._time = radius, -math.inf
        # A thing at the berth and outside this angle from the course is passed without contact.
        self._half_cone = math.asin(radius / berth)
        self._evidence = np.empty(0)
        """That each point has gone, from 0 to 1."""
        self._answered, self._body = np.zeros((2, _SECTORS), bool)
        """For each sector of the lidar: it has had a return; it has shown the robot's body."""
        self._inside_since = np.full(_SECTORS, np.nan)
        """The heading since which each sector has had returns inside the base's circle."""

    def add(
        self, scan: Scan, pose: np.ndarray, mount: tuple[np.ndarray, np.ndarray], now: float
    ) -> None:
        """Take a scan made at `pose`, by a lidar with the axes and origin `mount` on the base."""
        axes, eye = mount[0], point_at(mount[1])
        beams = point_at(np.column_stack([np.cos(scan.angles), np.sin(scan.angles)]) @ axes.T[:2])
        bearings = np.arctan2(beams[:, 1], beams[:, 0])
        sectors = np.floor(bearings * _SECTORS / math.tau).astype(int) % _SECTORS
        hit = np.isfinite(scan.ranges) & (scan.ranges > 0)
        ends = eye + np.where(hit, scan.ranges, 0)[:, None] * beams
        inside = hit & (np.linalg.norm(ends, axis=1) < self._radius)
        self._learn_body(sectors[inside], pose[2])
        own = inside & ((scan.ranges < scan.min_range) | self._body[sectors])

        returned = (scan.ranges > 0) & ~inside
        self._answered[sectors[returned]] = True
        ranges = np.where(own, np.nan, scan.ranges)
        if scan.open_space:  # some lidars send NaN for too far, but never a return in a mask
            ranges[np.isnan(scan.ranges) & self._answered[sectors]] = 0
        self.blind = not (returned.any() or scan.open_space)
        if self.blind:
            ranges[:] = np.nan
        widest = float(np.clip(1.5 * np.median(np.abs(np.diff(scan.angles))), *_GAPS))
        read = bearings[~np.isnan(ranges)]
        self.watched = self._covers(read, widest), self._covers(wrapped(read + math.pi), widest)

        known = seen_from(pose, self.points)
        distances = np.linalg.norm(known, axis=1)
        # However long ago the last scan was, this one alone erases nothing.
        silence, self._time = min((now - self._time) / _SILENCE, _PASSED / 2), now
        evidence = self._evidence + _absence(known - eye, scan, bearings, ranges, widest, silence)
        kept = (evidence < 1) & (distances > self._radius) & (distances < _KEPT_WITHIN)
        points = np.concatenate([placed_by(pose, ends[hit & ~own]), self.points[kept]])
        evidence = np.concatenate([np.zeros((hit & ~own).sum()), evidence[kept]])
        _, rows = np.unique(np.floor(points / _CELL) @ [1, 1j, 0], return_index=True)
        self.points, self._evidence = points[rows], evidence[rows]

    def _learn_body(self, sectors: np.ndarray, heading: float) -> None:
        """Mark the `sectors` whose returns inside the base's circle have turned with the base."""
        since = np.full(_SECTORS, np.nan)
        since[sectors] = np.nan_to_num(self._inside_since[sectors], nan=heading)
        self._inside_since = since
        self._body |= np.abs(wrapped(since - heading)) > _BODY_TURN

    def _covers(self, bearings: np.ndarray, widest: float) -> bool:
        """Whether readings at `bearings` from the course leave no blind sector in its cone."""
        within = np.sort(bearings[np.abs(bearings) < self._half_cone])
        return bool(np.diff([-self._half_cone, *within, self._half_cone]).max() < widest)


def _absence(
    offsets: np.ndarray,
    scan: Scan,
    bearings: np.ndarray,
    ranges: np.ndarray,
    widest: float,
    silence: float,
) -> np.ndarray:
    """Evidence (n,) that points (n, 3), given from the lidar, have gone or been measured anew.

    It comes from the beams on both sides of each. Those without an echo give `silence`.
    """
    distances, towards = np.linalg.norm(offsets, axis=1), np.arctan2(offsets[:, 1], offsets[:, 0])
    order = bearings.argsort()
    after = np.searchsorted(bearings[order], towards)
    sides = order[np.array([after - 1, after]) % len(order)]
    beyond = ranges[sides] - distances
    silent = (ranges[sides] == 0) & (distances > _LEAST_RANGE)
    in_view = np.abs(wrapped(bearings[sides] - towards)) < widest
    in_range = (scan.min_range + _NOISE < distances) & (distances < scan.max_range - _NOISE)
    looked_at = (in_view & (silent | (beyond > -_NOISE))).all(0) & in_range
    measured = (np.abs(beyond) < _NOISE).any(0)
    return looked_at * np.select([measured, silent.any(0)], [1, silence], _PASSED)
