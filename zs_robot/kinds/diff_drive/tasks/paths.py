"""A base's path, as a target that runs ahead of the base along it."""

import dataclasses
import math

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.tasks.objectives import Destination, DriveObjective
from zs_robot.reaching.tasks.feedback import IsFree
from zs_robot.robots.poses import Polyline, level_heading, point_at, seen_from, wrapped
from zs_robot.tasks.types import Path

_STEP = 0.025  # m between the places of a path that are compared
_LEAD, _MAX_LEAD = 0.25, 2.0  # m by which the target runs ahead; more, to pass what is in the way
_JOINING = 0.5  # m from the path's beginning, within which the base takes it up where it is
_CHORD, _SHARP = 0.05, 0.9  # m, rad: a turn of this angle between such chords is a corner
_AT_CORNER, _NEAR_CORNER = 0.02, 0.15  # m to a corner that is reached; or reached on a stall
_PARKING = 0.07  # m at the path's end, which are left to the parking servo
_STALL, _NEARER = 1.0, 0.003  # s, m: a base that gains less on a corner in this time has stalled
_TURN_GAIN = 0.05  # m of that gain for each radian that it turns towards the corner
_OFF_PATH = 0.1  # m by which the base may miss a place of the path before the status says so
_ASKEW = math.radians(60)  # between a pose's heading and the direction of travel, at most


class DrivePathObjective(DriveObjective):
    """Pure pursuit of a path. The base drives into corners, and ends at the last heading."""

    def __init__(self, path: Path) -> None:
        self._points = points = point_at(path.positions)
        self._line, self._speed = Polyline(points), path.speed
        marks = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
        arriving = (points - self._line.at(marks - _CHORD)) @ [1, 1j, 0]
        leaving = (self._line.at(marks + _CHORD) - points) @ [1, 1j, 0]
        self._heading = _final_heading(path.orientations, np.array([arriving, leaving]))
        sharp = (np.abs(np.angle(leaving * arriving.conj())) > _SHARP) & (arriving * leaving != 0)
        self._corners = np.append(marks[sharp], math.inf)
        """Distances along the path, in metres, as are the next two."""
        self._done: float | None = None
        self._ahead = _JOINING
        self._least_miss, self._stalled = math.inf, 0.0
        self._allowed, self._remark = _OFF_PATH, ""
        """The greatest miss of the path so far in metres, and the status text for it."""
        super().__init__(Destination(points[:1], points[-1], activity="going to the path"))

    def advance(self, pose: np.ndarray, is_free: IsFree, period: float) -> None:
        """Move the target along the path by one tick."""
        marks = np.arange(self._done or 0.0, self._ahead + _STEP / 2, _STEP)
        gaps = np.linalg.norm(self._line.at(marks) - point_at(pose), axis=1)
        if self._done is None and gaps.min() > _LEAD:
            self._ahead = 0.0  # a base that comes from afar begins at the first point
            return
        if self._done is None and self._ahead == 0 and not self._rounded(0, pose, is_free, period):
            self.destination = dataclasses.replace(self.destination, on_path=True)
            return
        # Where the path doubles back, the earlier of two equally near places counts.
        done = float(marks[(gaps + 0.01 * marks).argmin()])
        corner = float(self._corners[self._corners > (self._done or 0.0)][0])
        self._note_miss(done, float(gaps[marks <= done].max()), float(gaps.min()))
        if corner <= done + _LEAD and not self._rounded(corner, pose, is_free, period):
            self._done, self._ahead = min(done, corner - 1e-6), corner
            self._lead_to(self._line.at(corner), on_path=True)
            return
        self._done = max(done, corner) if corner <= done + _LEAD else done
        marks = self._done + np.arange(_LEAD, _MAX_LEAD, _STEP)
        passed = is_free(self._line.at(marks)).argmax()
        following = float(self._corners[self._corners > self._done][0])
        self._ahead = float(marks[passed] if passed else min(marks[0], following))
        on_course = bool(passed == 0 and self._done < self._line.length - _PARKING)
        curving = on_course and self._ahead < min(following, self._line.length)
        target = self._along_tangent(self._done) if curving else self._line.at(self._ahead)
        self._lead_to(target, on_course)

    def remaining(self) -> np.ndarray:
        """The poses (n, 3) along the rest of the path, each facing the way that it runs."""
        marks = np.arange(self._done or 0.0, self._line.length + _STEP, _STEP)
        points = self._line.at(marks)
        chords = self._line.at(marks + _CHORD) - self._line.at(marks - _CHORD)
        return np.column_stack([points[:, :2], np.arctan2(chords[:, 1], chords[:, 0])])

    def continue_from(self, earlier: DriveObjective) -> None:
        """Continue from the distance along the path that `earlier` had reached."""
        if isinstance(earlier, DrivePathObjective):
            self._done, self._ahead = earlier._done, earlier._ahead
            self._allowed, self._remark = earlier._allowed, earlier._remark

    def same_as(self, other: DriveObjective) -> bool:
        """Whether both are the same path, however far along."""
        return (
            isinstance(other, DrivePathObjective)
            and (self._speed, self._heading) == (other._speed, other._heading)
            and np.array_equal(self._points, other._points)
        )

    def _note_miss(self, done: float, miss: float, gap: float) -> None:
        """Record the `miss` of the places passed in this tick. Joining at a `gap` is no miss."""
        if self._done is None:
            self._allowed = max(_OFF_PATH, gap + _OFF_PATH / 2)
        elif miss > self._allowed and self._done < self._line.length - _PARKING:
            x, y, _ = self._line.at(done).round(2) + 0.0
            self._allowed = miss
            self._remark = f"the base left the path by up to {miss:.2f} m, at ({x:g}, {y:g})"

    def _lead_to(self, target: np.ndarray, on_path: bool) -> None:
        ending = self._ahead >= self._line.length
        self.destination = dataclasses.replace(
            self.destination,
            points=target[None],
            heading=self._heading if ending else None,
            activity="" if ending else "following the path",
            on_path=on_path,
            speed=self._speed,
            remark=self._remark,
        )

    def _rounded(self, corner: float, pose: np.ndarray, is_free: IsFree, period: float) -> bool:
        """Whether the base is as near as it can get to the point `corner` metres along."""
        point = self._line.at(corner)
        ahead, aside, _ = seen_from(pose, point)
        gap = math.hypot(ahead, aside)
        miss = gap + _TURN_GAIN * abs(math.atan2(aside, ahead))
        self._stalled += period
        if miss < self._least_miss - _NEARER:
            self._least_miss, self._stalled = miss, 0.0
        stalled = gap < _NEAR_CORNER and self._stalled > _STALL
        if gap < _AT_CORNER or stalled or not is_free(point[None])[0]:
            self._least_miss = math.inf
            return True
        return False

    def _along_tangent(self, distance: float) -> np.ndarray:
        """A target on the path's tangent. One on the path itself would cut every curve."""
        here, near, far = self._line.at(distance + _LEAD * np.array([0, 0.1, 0.6]))
        return here + 2 * (far - near)


def _final_heading(quaternions: np.ndarray | None, chords: np.ndarray) -> float | None:
    """The last pose's heading. Poses on the way must face along one of their `chords` (2, n).

    Planners leave those unset, and give the first pose the heading that the base starts with.
    """
    if quaternions is None:
        return None
    axes = Rotation.from_quat(quaternions).as_matrix()
    level_heading(axes[axes[:, 2, 2].argmin()], "a pose of the path")
    headings = np.arctan2(axes[:, 1, 0], axes[:, 0, 0])
    along = (np.abs(wrapped(np.angle(chords) - headings)) <= _ASKEW) & (chords != 0)
    askew = ~along.any(0) & (headings != 0) & chords.all(0)
    if len(headings) == 2 and headings[0] == headings[1]:  # one heading for the whole way
        askew = ~along.any(0) & chords.any(0)
    if askew.any():
        raise InputError(
            f"pose {askew.argmax() + 1} of the path does not face along it: a base drives "
            "forwards, so give the direction of travel, or no orientation"
        )
    return float(headings[-1])
