"""A driver's state messages: stamps, JointState by name, Odometry as a planar pose, LaserScan."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from zs_robot.robots.scan import Scan

MAX_SKEW = 2.0
"""Seconds by which a stamp may be off. AMCL dates its transform a second ahead."""
JUMP = 0.5
"""Seconds by which the clock must go back for that to count as a jump."""
_JUMP_WARNING = 10.0  # s for which a jump shows in the status
_HISTORY = 400  # messages


def seconds_of(stamp: Any) -> float:
    """A stamp as a number. Zero means now."""
    return stamp.sec + 1e-9 * stamp.nanosec


def scan_from_message(message: Any, open_space: bool = False) -> Scan:
    """The scan in a LaserScan. `open_space` is as in `Scan`."""
    angles = message.angle_min + message.angle_increment * np.arange(len(message.ranges))
    return Scan(angles, message.ranges, message.range_min, message.range_max, open_space)


class ClockMonitor:
    """Compares the driver's clock with the node's, which tf and recordings need to agree."""

    def __init__(self, topic: str = "joint_states") -> None:
        self.stamped = False
        """Whether the last state had a stamp."""
        self.slow_motion = False
        """Whether the stamps come from a simulation that falls behind on a busy computer."""
        self._topic = topic
        self._offset = self._last = 0.0
        self._jumped_at: float | None = None

    def update(self, stamp: Any, node_time: float) -> bool:
        """Take in the stamp of a state, and say whether the node's clock has jumped back."""
        seconds = seconds_of(stamp)
        self._offset, self.stamped = seconds - node_time if seconds else 0.0, bool(seconds)
        jumped, self._last = node_time < self._last - JUMP, node_time
        if jumped:
            self._jumped_at = node_time
        return jumped

    def warning(self) -> str:
        """A warning about the clocks, or ""."""
        if self._jumped_at is not None and self._last < self._jumped_at + _JUMP_WARNING:
            return "the clock jumped back, so the task was dropped and the filters were reset"
        if abs(self._offset) > MAX_SKEW:
            side, hint = "ahead of" if self._offset > 0 else "behind", "check use_sim_time"
            if self.slow_motion and self._offset < 0:
                hint = "zs_sim is short of CPU time, or use_sim_time differs"
            return f"the stamps of {self._topic} are {side} this node's clock: {hint}"
        return ""


class JointTracker:
    """Gathers joints by name: they may come shuffled, among others, or split over messages.

    Times are seconds on a steady clock.
    """

    def __init__(self, names: Sequence[str], timeout: float, velocities: bool = False) -> None:
        self.velocities = np.full(len(names) * velocities, math.nan)
        """The latest velocities, if they were asked for. A missing one is NaN."""
        self._index = {name: index for index, name in enumerate(names)}
        self._timeout = timeout
        self._positions = np.zeros(len(names))
        self._times = np.full(len(names), -math.inf)

    def update(self, message: Any, now: float) -> None:
        """Take in a JointState. A message with more or fewer positions than names is ignored."""
        if len(message.name) == len(message.position):
            for name, position in zip(message.name, message.position, strict=True):
                if name in self._index:
                    self._positions[self._index[name]] = position
                    self._times[self._index[name]] = now
            if len(self.velocities):
                complete = len(message.velocity) == len(message.name)
                for row, name in enumerate(message.name):
                    if name in self._index:
                        velocity = message.velocity[row] if complete else math.nan
                        self.velocities[self._index[name]] = velocity

    def positions(self, now: float) -> np.ndarray | None:
        """The positions in the robot's order, if all are fresh."""
        return self._positions.copy() if self.age(now) <= self._timeout else None

    def age(self, now: float) -> float:
        """The age of the oldest position, in seconds."""
        return float(now - self._times.min())

    def absence(self) -> str:
        """Why there are no positions, when there are none."""
        missing = [name for name, index in self._index.items() if self._times[index] == -math.inf]
        if missing:
            return f"joint_states has given no position for {', '.join(missing)}"
        return f"joint_states is stale (older than {self._timeout:g} s)"


class OdometryTracker:
    """Keeps a robot's recent poses (x, y, heading). `now` is in seconds on a steady clock."""

    def __init__(self, timeout: float) -> None:
        self.frame = ""
        """The frame of the last message."""
        self._timeout, self._received_at = timeout, -math.inf
        self._latest = np.zeros(3)
        self._history: deque[tuple[float, ...]] = deque(maxlen=_HISTORY)

    def update(self, message: Any, now: float) -> np.ndarray:
        """Take in an Odometry, and return its pose. An invalid quaternion gives a NaN heading."""
        place, turn = message.pose.pose.position, message.pose.pose.orientation
        x, y, z, w = turn.x, turn.y, turn.z, turn.w
        heading = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        valid = 0.9 <= math.hypot(x, y, z, w) <= 1.1
        self._latest = np.array([place.x, place.y, heading if valid else math.nan])
        self.frame = message.header.frame_id.lstrip("/")
        self._received_at = now
        stamp = seconds_of(message.header.stamp)
        if self._history and stamp < self._history[-1][0]:
            self._history.clear()
        if stamp and np.isfinite(self._latest).all():
            self._history.append((stamp, *self._latest))
        return self._latest

    def pose(self, now: float) -> np.ndarray | None:
        """The latest pose, if it is fresh."""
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
        pose = before[1:] + share * np.array([*move[:2], math.remainder(move[2], math.tau)])
        return pose, self._history[-1][0] - seconds

    def age(self, now: float) -> float:
        """The age of the latest pose, in seconds."""
        return now - self._received_at

    def absence(self) -> str:
        """Why there is no pose, when there is none."""
        if self._received_at == -math.inf:
            return "nothing has come on odom"
        return f"odom is stale (older than {self._timeout:g} s)"
