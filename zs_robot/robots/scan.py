"""Lidar scans, and the obstacle points that are remembered from them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError
from zs_robot.robots.poses import placed_by, point_at, seen_from, wrapped
from zs_robot.values import as_numbers

MAX_BEAMS = 10_000

_CELL = 0.02  # m
_KEPT_WITHIN = 10.0  # m
_NOISE = 0.03  # m
_LEAST_RANGE = 0.17  # m. The LDS-02 claims a least range of 0, and sees nothing within 0.16.
_SILENCE = 3.0  # s of beams without an echo that erase a point
_PASSED = 0.5  # evidence from one scan that sees through a point; 1 erases it
_GAPS = (0.2, 0.6)  # rad between readings that make a blind sector: least, and for sparse lidars
_FROZEN = 0.4  # s for which one scan may repeat after the robot has moved, as a relay's would
_MOVED, _TURNED = 0.03, 0.05  # m, rad: motion that must change a scan
_OWN_RANGE = 0.15  # m beyond the standoff, within which a return may be the robot's own
_SECTORS = 72
_BODY_TURN = 0.5  # rad through which a return must turn with the base, to count as its body


class Scan:
    """Ranges (n,) at angles (n,) in the lidar's frame, as a LaserScan gives them.

    +inf, or at least `max_range`, is a beam that met nothing. −inf is something too near to
    measure. Zero is no echo: too far, too near or too dark. NaN, or less than zero, is no reading.

    A scan with no valid return looks like that of a dead lidar, and permits no motion unless
    `open_space` declares that there may be nothing in range.
    """

    def __init__(
        self,
        angles: ArrayLike,
        ranges: ArrayLike,
        min_range: float = 0.0,
        max_range: float = math.inf,
        open_space: bool = False,
    ) -> None:
        self.angles, given = as_numbers(angles, "a scan's angles"), as_numbers(ranges, "a scan")
        if given.ndim != 1 or given.shape != self.angles.shape:
            raise InputError(f"a scan has ranges {given.shape} for angles {self.angles.shape}")
        if not 2 <= len(given) <= MAX_BEAMS:
            raise InputError(f"a scan needs from 2 to {MAX_BEAMS:,} beams, not {len(given)}")
        if not (np.isfinite(self.angles).all() and np.ptp(self.angles) > 0):
            raise InputError("the angles of the scan are not finite, or all the same")
        if not 0 <= min_range < max_range:
            raise InputError(f"the scan's limits of range, {min_range} to {max_range}, are empty")
        if np.isnan(given).all():
            raise InputError("the lidar is blind: every range of the scan is NaN")
        self.min_range, self.max_range, self.open_space = min_range, max_range, open_space
        self.ranges = np.where(given >= 0, given, np.nan)
        """NaN for no reading, 0 for no echo, and inf for a free beam."""
        self.ranges[given >= max_range] = np.inf
        self.ranges[given == -np.inf] = max(min_range, 1e-3)


NO_RETURN = "the lidar has no valid return: check it, or on a wide open floor declare `open_space`"
FROZEN = "the lidar is frozen: it repeats the same scan although the robot has moved"


class ScanBuffer:
    """Remembered obstacle points. Each stays until the lidar sees through it, even if hidden.

    `radius` is the base's, and `standoff` its centre's distance from obstacles, in metres.
    """

    def __init__(self, radius: float, standoff: float) -> None:
        self.points = np.empty((0, 3))
        self.blind = ""
        """The reason why the last scan permits no motion, `NO_RETURN` or `FROZEN`, or else ""."""
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        """The latest ranges, and the pose at which they first came."""
        self._in_place_at, self._own_range = -math.inf, standoff + _OWN_RANGE
        self.covered = (True, True)
        """Whether the last scan covered the way ahead of the base, and the way behind it."""
        self._radius, self._time = radius, -math.inf
        # An obstacle at the standoff, outside this angle from the course, is passed untouched.
        self._half_cone = math.asin(radius / standoff)
        self._read, self._widest = np.empty(0), math.inf
        """The bearings of the last scan's readings, and the widest gap that is not blind."""
        self._evidence = np.empty(0)
        """The evidence that each point has gone, from 0 to 1."""
        self._had_return, self._body = np.zeros((2, _SECTORS), bool)
        """For each sector of the lidar: it has had a return; it has shown the robot's body."""
        self._inside_since = np.full(_SECTORS, np.nan)
        """The heading since which each sector has had returns inside the base's circle."""

    def add(
        self, scan: Scan, pose: np.ndarray, mount: tuple[np.ndarray, np.ndarray], now: float
    ) -> None:
        """Add a scan made at `pose`, by a lidar with the axes and origin `mount` on the base."""
        if self._is_outdated(scan, pose, now):
            if now - self._in_place_at > _FROZEN:
                self.blind = FROZEN
            return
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
        self._had_return[sectors[returned]] = True
        ranges = np.where(own, np.nan, scan.ranges)
        if scan.open_space:  # some lidars send NaN for too far, but never a return in a mask
            ranges[np.isnan(scan.ranges) & self._had_return[sectors]] = 0
        self.blind = "" if returned.any() or scan.open_space else NO_RETURN
        if self.blind:
            ranges[:] = np.nan
        widest = float(np.clip(1.5 * np.median(np.abs(np.diff(scan.angles))), *_GAPS))
        read = bearings[~np.isnan(ranges)]
        self._read, self._widest = read, widest
        self.covered = self.covers(0.0), self.covers(math.pi)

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

    def follow_jump(self, before: np.ndarray, after: np.ndarray) -> None:
        """Keep the points in place around the robot, when its odometry jumps between two poses."""
        self.points, self._last = placed_by(after, seen_from(before, self.points)), None

    def _is_outdated(self, scan: Scan, pose: np.ndarray, now: float) -> bool:
        """Whether the scan is an exact copy of one that was made at another pose.

        Returns that are all equal are a driver's stand-in for free space, and may repeat.
        """
        if not (self._last and np.array_equal(scan.ranges, self._last[0], equal_nan=True)):
            self._last = scan.ranges, pose.copy()
        shift = pose - self._last[1]
        if math.hypot(*shift[:2]) < _MOVED and abs(wrapped(shift[2])) < _TURNED:
            self._in_place_at = now
            return False
        returns = scan.ranges[np.isfinite(scan.ranges) & (scan.ranges > self._own_range)]
        return len(np.unique(returns)) > 1

    def _learn_body(self, sectors: np.ndarray, heading: float) -> None:
        """Mark the `sectors` whose returns inside the base's circle have turned with the base."""
        since = np.full(_SECTORS, np.nan)
        since[sectors] = np.nan_to_num(self._inside_since[sectors], nan=heading)
        self._inside_since = since
        self._body |= np.abs(wrapped(since - heading)) > _BODY_TURN

    def covers(self, course: float) -> bool:
        """Whether the last scan left no blind sector around this direction in the base's frame."""
        bearings = wrapped(self._read - course)
        within = np.sort(bearings[np.abs(bearings) < self._half_cone])
        return bool(np.diff([-self._half_cone, *within, self._half_cone]).max() < self._widest)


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
