"""A base's constraint: the twists that keep it, and the places that it rules out."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.ndimage

from zs_robot.control.constraint import Constraint, Features
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.robots.poses import moved, wrapped
from zs_robot.tasks.formula import Formula

_PROBES = np.vstack([np.zeros(3), np.diag([0.01, 0.01, 0.02]), -np.diag([0.01, 0.01, 0.02])])
"""The offsets in x, y and heading by which a base may miss its predicted pose."""
_OVERSHOOT = 1.08  # of a twist, as the motors may follow it
_SHARES = np.array([1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.12, 0.06, 0])
_PAIRS = np.array(
    sorted(((a, b) for a in _SHARES for b in _SHARES), key=lambda s: 3 * abs(s[0] - s[1]) - sum(s))
)
"""Shares of the speed and the turn speed, in order of preference. The same arc comes first."""
_TIMES = np.linspace(0, 1, 6)[:, None, None]  # shares of the time to stop
_CELL, _MARGIN, _MAX_CELLS = 0.05, 10.0, 400  # m, m, cells a side: of the search for a way
_IN_PLACE = 0.05  # m from a goal, within which the base only turns


def features_of(poses: np.ndarray, twists: np.ndarray | None = None) -> Features:
    """The features (n,) of points (n, 2) or poses (n, 3), and of any twists (n, 2)."""
    columns = [poses[:, 0], poses[:, 1], *map(wrapped, poses.T[2:])]
    columns += [] if twists is None else list(twists.T)
    return dict(zip(("x", "y", "yaw", "vx", "wz"), columns, strict=False))


class BaseConstraint(Constraint):
    """A constraint on a base's pose in the odometry's frame, and on its twist."""

    def __init__(self, base: MobileBase, conditions: Sequence[Formula]) -> None:
        super().__init__(conditions, [feature.name for feature in base.features])
        self._limits = base.description.limits

    def bars(self, points: np.ndarray) -> np.ndarray:
        """Whether each of points (n, 3) is ruled out, whatever the heading and the twist."""
        return ~self.holds(features_of(points[:, :2]))

    def steers(self, pose: np.ndarray) -> bool:
        """Whether it bounds the heading, or forbids reversing at `pose`."""
        reversing = np.array([[-self._limits.reverse_speed / 2, 0]])
        return "yaw" in self.names or not self.holds(features_of(pose[None], reversing))[0]

    def limited(self, pose: np.ndarray, twist: np.ndarray, period: float) -> np.ndarray:
        """The most of `twist` from which the base can stop without breaking the constraint."""
        # A base that is already too near the boundary may not get any nearer.
        least = self._least_margins(pose[None, None], np.zeros((1, 2))).clip(max=0) - 1e-12
        limits = self._limits
        for twists in (twist[None], _PAIRS * twist):
            braking = np.abs(twists) / [limits.acceleration, limits.turn_acceleration] / 2
            seconds = limits.reaction_time + period + braking.max(1, keepdims=True)
            poses = moved(pose, _TIMES * seconds * twists)
            for row in np.flatnonzero((self._least_margins(poses, twists) >= least).all(1))[:1]:
                return np.array(twists[row])
        return np.zeros(2)

    def conflict(self, pose: np.ndarray, goal: np.ndarray, heading: float | None) -> str:
        """Why the base cannot get from `pose` to a goal (3,) and keep the constraint, or ""."""
        end = np.append(goal[:2], [] if heading is None else heading)
        if broken := self.violation(features_of(end[None]), "at the goal"):
            return broken
        x, y = goal[:2] - pose[:2]
        bearing = math.atan2(y, x) if math.hypot(x, y) > _IN_PLACE else pose[2]
        bearing = pose[2] + wrapped(bearing - pose[2])
        last = bearing if heading is None else bearing + wrapped(heading - bearing)
        corners = np.array([pose, [*pose[:2], bearing], [*goal[:2], bearing], [*goal[:2], last]])
        way = np.linspace(corners[:-1], corners[1:], _MAX_CELLS).reshape(-1, 3)
        if not self.bars(way).any():
            return self.violation(features_of(way), "on the way, which the base has to face")
        return (
            "" if self._connects(pose[:2], goal[:2]) else "no way to the goal keeps the constraint"
        )

    def _connects(self, start: np.ndarray, end: np.ndarray) -> bool:
        """Whether both points (2,) lie in one piece of the allowed floor, by a flood fill."""
        lower = np.minimum(start, end) - _MARGIN
        size = np.abs(end - start) + 2 * _MARGIN
        cell = max(_CELL, size.max() / _MAX_CELLS)
        grid = lower + cell * np.indices(np.ceil(size / cell).astype(int)).transpose(1, 2, 0)
        pieces = scipy.ndimage.label(~self.bars(grid.reshape(-1, 2)).reshape(grid.shape[:2]))[0]
        corners = (((point - lower) / cell).astype(int) for point in (start, end))
        first, last = (set(pieces[i : i + 2, j : j + 2].flat) - {0} for i, j in corners)
        return bool(first & last)

    def _least_margins(self, poses: np.ndarray, twists: np.ndarray) -> np.ndarray:
        """The least margins (n, k) along n ways (t, n, 3), driven at twists (n, 2) or stopped."""
        near = (poses + _PROBES[:, None, None]).reshape(-1, 3)
        driven = np.tile(_OVERSHOOT * twists, (len(near) // len(twists), 1))
        features = features_of(np.vstack([near, near]), np.vstack([driven, 0 * driven]))
        margins = self.margins(features)
        return np.array(margins.reshape(-1, len(twists), margins.shape[1]).min(0))
