"""Continuous joints, between a driver's way of counting turns and ours."""

import numpy as np

from zs_robot.robots.arm import Arm

_TURN = 2 * np.pi
_AT_SEAM = 0.5  # rad


class Winding:
    """A driver may report such a joint after any number of turns, or wrapped into one turn.

    The controller sees it move without jumps, and start within half a turn of zero. The driver gets
    targets that go on, without jumps too, from the position that it first reported.
    """

    def __init__(self, arm: Arm) -> None:
        self._continuous = arm.continuous
        self._needed = bool(self._continuous.any())
        self._last: np.ndarray | None = None
        self._wraps = self._shift = np.zeros(len(self._continuous))

    def inward(self, reported: np.ndarray, at_rest: bool = True) -> np.ndarray:
        """The controller's positions. It may count afresh if `at_rest`, with no target pending."""
        if not (self._needed and np.isfinite(reported).all()):
            return reported
        last = reported if self._last is None else self._last
        self._last, jumps = reported, (reported - last) * self._continuous
        in_one_turn = np.maximum(np.abs(reported), np.abs(last)) <= _TURN
        wrapped = in_one_turn & (np.abs(np.abs(jumps) - _TURN) < _AT_SEAM)
        wraps = self._wraps - _TURN * np.sign(jumps) * wrapped
        # After any other leap the driver's own count is the only one to trust.
        self._wraps = np.where(wrapped | (np.abs(jumps) < np.pi), wraps, 0.0)
        if at_rest:
            self._shift = _TURN * np.round((reported + self._wraps) / _TURN) * self._continuous
        return reported + self._wraps - self._shift

    def outward(self, targets: np.ndarray) -> np.ndarray:
        """The driver's targets."""
        return targets + self._shift
