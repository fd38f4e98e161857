"""Conversion of continuous joints' angles between the driver and the controller."""

import numpy as np

from zs_robot.kinds.arm.robot import Arm

_TURN = 2 * np.pi
_WRAP_TOLERANCE = 0.5  # rad
_NOISE = 0.02  # rad past half a turn, so that a joint resting there is not recounted by turns


class AngleUnwrapper:
    """Unwraps continuous joints, which a driver may report wrapped or after any number of turns.

    The controller's angles start within half a turn of zero, and never jump. The driver's targets
    never jump either, and continue from the position that the driver first reported.
    """

    def __init__(self, arm: Arm) -> None:
        self._continuous = arm.continuous
        self._needed = bool(self._continuous.any())
        self.recounted = False
        """Whether the last finite sample changed the count of turns."""
        self._last: np.ndarray | None = None
        self._wraps = self._shift = np.zeros(len(self._continuous))

    def from_driver(self, reported: np.ndarray, at_rest: bool = True) -> np.ndarray:
        """The controller's positions. Whole turns are dropped only `at_rest`."""
        if not (self._needed and np.isfinite(reported).all()):
            return reported
        last = reported if self._last is None else self._last
        self._last, jumps = reported, (reported - last) * self._continuous
        in_one_turn = np.maximum(np.abs(reported), np.abs(last)) <= _TURN
        wrapped = in_one_turn & (np.abs(np.abs(jumps) - _TURN) < _WRAP_TOLERANCE)
        wraps = self._wraps - _TURN * np.sign(jumps) * wrapped
        # After any other jump the driver's own count is the only one to trust.
        self._wraps = np.where(wrapped | (np.abs(jumps) < np.pi), wraps, 0.0)
        joints = reported + self._wraps - self._shift
        wound = self._continuous & (np.abs(joints) > np.pi + _NOISE)
        self.recounted = at_rest and bool(wound.any())
        if self.recounted:
            self._shift = self._shift + _TURN * np.round(joints / _TURN) * wound
        return reported + self._wraps - self._shift

    def to_driver(self, targets: np.ndarray) -> np.ndarray:
        """The controller's targets, in the driver's count of turns."""
        return targets + self._shift
