"""The filter that keeps a stream of messages from undoing a cancel or a stop."""

import math
from typing import Any

import numpy as np

from zs_robot.errors import InputError
from zs_robot.reaching.control.goal_stream import MAX_GAP
from zs_robot.tasks.types import Goal, ObjectGoal, Path

_MIN_COUNT, _MIN_SPAN = 3, 0.5  # messages and seconds that make a stream
_PAUSE_PERIODS, _MIN_PAUSE = 3, 0.5  # a silence of that many periods, and seconds, ends it
_NEAR = 0.01  # m, or in a quaternion, from one message to the next


class RepeatFilter:
    """Keeps a publisher that streams one task from restarting it after a cancel or a stop.

    Times are seconds on a steady clock.
    """

    def __init__(self) -> None:
        self.accepted = False
        """Whether the present stream has had its task accepted."""
        self._task: object = None
        self._first_at = self._last_at = -math.inf
        self._count, self._held = 0, False

    def admit(self, task: object, now: float) -> None:
        """Note a message. Raises InputError if it continues a stream that is held."""
        if now - self._last_at > self._pause() or not _same(task, self._task):
            self._first_at, self._count, self._held, self.accepted = now, 0, False, False
        self._task, self._last_at, self._count = task, now, self._count + 1
        if self._held:
            raise InputError(
                "this task was cancelled or stopped, and is still being published: to start it "
                f"again, pause for {MAX_GAP:g} s"
            )

    def hold(self) -> None:
        """Refuse the present stream, if there is one, until it pauses or changes its task."""
        lasting = self._count >= _MIN_COUNT and self._last_at - self._first_at >= _MIN_SPAN
        self._held = self.accepted and lasting

    def _pause(self) -> float:
        if self._count < _MIN_COUNT:
            return MAX_GAP
        period = (self._last_at - self._first_at) / (self._count - 1)
        return min(max(_PAUSE_PERIODS * period, _MIN_PAUSE), MAX_GAP)


def _same(task: Any, other: Any) -> bool:
    if type(task) is type(other) and isinstance(task, Goal | ObjectGoal):
        return _near(task.position, other.position) and _near(task.orientation, other.orientation)
    if isinstance(task, Path) and isinstance(other, Path):
        return _near(task.positions, other.positions) and _near(
            task.orientations, other.orientations
        )
    if type(task) is type(other) and hasattr(task, "same_as"):  # an encoded reward
        return bool(task.same_as(other))
    if type(task) is type(other) and hasattr(task, "task_vector"):
        return np.array_equal(task.task_vector, other.task_vector)
    return task == other


def _near(values: np.ndarray | None, others: np.ndarray | None) -> bool:
    if values is None or others is None:
        return values is others
    return values.shape == others.shape and bool(np.abs(values - others).max() < _NEAR)
