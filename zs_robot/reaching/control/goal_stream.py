"""Streamed tasks: tells a repeat, noise included, from a drifting goal and from a new task."""

import math
import statistics
from collections import deque
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.robots.tracks import Track, TrackSettings
from zs_robot.tasks.types import Goal

NEARBY = 10.0
"""In tolerances: the most that counts as noise, or as a small correction of a goal."""
MAX_GAP = 2.0
"""In seconds: the longest pause between two messages of one stream."""
_STREAM = 5  # repeats in a row that make a stream
_HISTORY, _LEAST_HISTORY = 16, 5  # goals from which the noise is estimated
_NOISE_MARGIN = 2.5  # median second differences; two noisy goals are hardly ever farther apart

_TRACK = TrackSettings(degree=2, window=0.25, max_interval=0.13, patience=1.3, max_speed=1.5)
_LEVER = 0.15  # m that a radian counts as in the track
_PREVIEW = 0.04  # s by which a servo lags its target, about

Change = Literal["same", "drift", "new"]


class MovingGoal(NamedTuple):
    """A streamed goal, extrapolated from its last message to the present."""

    position: np.ndarray
    orientation: np.ndarray | None
    """(3, 3) the axes, if the goal has an orientation."""
    twist: np.ndarray
    """The velocity (3,) to feed forward, or (6,) with the angular velocity."""


class RepeatCounter:
    """Tells a stream, which goes on whatever the robot does, from a task that is sent again."""

    def __init__(self) -> None:
        self._last: Any = None
        self._count, self._received_at = 0, -math.inf

    def is_stream(self, message: Any, tolerance: float, now: float) -> bool:
        """Count a goal, a score or an objective, and say whether it continues a stream."""
        last, self._last = self._last, message
        if type(message) is not type(last) or now - self._received_at > MAX_GAP:
            repeat = False
        elif isinstance(message, Goal):
            repeat = math.dist(message.position, last.position) < NEARBY * tolerance
        else:
            repeat = isinstance(message, float) or message.same_as(last)
        self._count, self._received_at = self._count + 1 if repeat else 0, now
        return self._count >= _STREAM

    def restart(self) -> None:
        """Start counting again from the last message."""
        self._count = 0


class GoalStream:
    """A history of goals, compared in units of the position and orientation tolerances.

    `axes` (3,) is 1 for each coordinate that counts, and 0 for a base's height.
    """

    def __init__(self, axes: np.ndarray) -> None:
        self._axes, self._received_at = axes, -math.inf
        self._goals: deque[Goal] = deque(maxlen=_HISTORY)
        self._track, self._turned = Track(_TRACK), np.zeros(3)

    def classify(
        self, goal: Goal, current: Goal, tolerance: tuple[float, float], now: float, blocked: bool
    ) -> Change:
        """How `goal` differs from the `current` one. Noise never restarts a `blocked` one."""
        if (current.orientation is None) != (goal.orientation is None):
            return "new"
        goals = list(self._goals) if now - self._received_at <= MAX_GAP else []
        offsets = self._offsets([current, *goals], goal, tolerance)
        noise = 0.0
        if len(goals) >= _LEAST_HISTORY:  # second differences leave out a steady drift
            noise = statistics.median(_sizes(np.diff(offsets[1:], 2, axis=0)))
        band, distances = min(max(1.0, _NOISE_MARGIN * noise), NEARBY), _sizes(offsets)
        if distances[0] <= band:
            drifted = band > 1 and _sizes(offsets[:1] - offsets[1:].mean(0))[0] > 1
            return "drift" if drifted and not blocked else "same"
        if distances[-1] > band:
            return "new"
        if blocked:
            return "same" if distances[0] <= NEARBY else "new"
        return "drift"

    def record(self, goal: Goal, now: float) -> None:
        """Add a goal that was accepted at `now`, in seconds."""
        turned = self._goals and (self._goals[-1].orientation is None) != (goal.orientation is None)
        if turned or now - self._received_at > MAX_GAP:
            self._goals.clear()
        if self._goals and goal.orientation is not None:
            self._turned = self._turned - self._offsets([self._goals[-1]], goal, (1, 1))[0, 1]
        turn = np.empty(0) if goal.orientation is None else _LEVER * self._turned
        self._track.add(np.concatenate([goal.position, turn]), now)
        self._goals.append(goal)
        self._received_at = now

    def moving_goal(self, now: float) -> MovingGoal | None:
        """The goal at `now`. None unless it moves, and once the stream has stopped or jumped."""
        if not (estimate := self._track.estimate(now)):
            return None
        twist, axes = estimate.velocity + _PREVIEW * estimate.acceleration, None
        if (orientation := self._goals[-1].orientation) is not None:
            turn = Rotation.from_rotvec(estimate.position[3:] / _LEVER - self._turned)
            axes, twist[3:] = (
                (turn * Rotation.from_quat(orientation)).as_matrix(),
                twist[3:] / _LEVER,
            )
        return MovingGoal(estimate.position[:3], axes, twist)

    def _offsets(
        self, goals: list[Goal], origin: Goal, tolerance: tuple[float, float]
    ) -> np.ndarray:
        """(n, 2, 3) the shift and the turn from `origin` to each of `goals`."""
        offsets = np.zeros((len(goals), 2, 3))
        offsets[:, 0] = [(goal.position - origin.position) * self._axes for goal in goals]
        if origin.orientation is not None:
            turns = Rotation.from_quat([goal.orientation for goal in goals])
            offsets[:, 1] = (turns * Rotation.from_quat(origin.orientation).inv()).as_rotvec()
        return offsets / np.array(tolerance)[:, None]


def _sizes(offsets: np.ndarray) -> list[float]:
    return list(np.linalg.norm(offsets, axis=2).max(1))
