"""Odometry messages to a base's pose, now and a moment ago."""

import math
from collections import deque
from typing import Any

import numpy as np

from zs_robot.kinds.diff_drive.poses import wrapped
from zs_robot.ros.messages.clocks import seconds_of
from zs_robot.ros.messages.frames import name_of

_REMEMBERED = 400  # messages


class OdometryTracker:
    """Times are seconds on a steady clock, and stamps those of the driver's."""

    def __init__(self, timeout: float) -> None:
        self.frame = ""
        """That of the last message."""
        self._timeout, self._heard_at = timeout, -math.inf
        self._latest = np.zeros(3)
        self._history: deque[tuple[float, ...]] = deque(maxlen=_REMEMBERED)

    def update(self, message: Any, now: float) -> np.ndarray:
        """Take in an Odometry, and give its pose. A quaternion that is none gives a NaN heading."""
        place, turn = message.pose.pose.position, message.pose.pose.orientation
        x, y, z, w = turn.x, turn.y, turn.z, turn.w
        heading = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        sound = 0.9 <= math.hypot(x, y, z, w) <= 1.1
        self._latest = np.array([place.x, place.y, heading if sound else math.nan])
        self.frame, self._heard_at, stamp = (
            name_of(message.header),
            now,
            seconds_of(message.header.stamp),
        )
        if self._history and stamp < self._history[-1][0]:
            self._history.clear()
        if stamp and np.isfinite(self._latest).all():
            self._history.append((stamp, *self._latest))
        return self._latest

    def pose(self, now: float) -> np.ndarray | None:
        """The latest, if it is fresh."""
        return self._latest.copy() if self.age(now) <= self._timeout else None

    def pose_at(self, stamp: Any) -> tuple[np.ndarray | None, float]:
        """The pose at a stamp, if that is known, and by how long it precedes the latest."""
        seconds = seconds_of(stamp)
        if not (seconds and self._history):
            return None, 0.0
        before = after = self._history[-1]
        for entry in reversed(self._history):
            before, after = entry, before
            if entry[0] <= seconds:
                break
        span, *move = np.subtract(after, before)
        share = np.clip((seconds - before[0]) / span, 0, 1) if span else 0.0
        pose = before[1:] + share * np.array([*move[:2], wrapped(move[2])])
        return pose, self._history[-1][0] - seconds

    def age(self, now: float) -> float:
        """Of the latest pose, in seconds."""
        return now - self._heard_at

    def absence(self) -> str:
        """Why there is no pose, when there is none."""
        if self._heard_at == -math.inf:
            return "nothing has come on odom"
        return f"odom is stale (older than {self._timeout:g} s)"
