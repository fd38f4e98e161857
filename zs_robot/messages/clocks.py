"""Compares the driver's clock with the node's."""

from typing import Any

_MISMATCH = 2.0  # s
_JUMP = 0.5  # s
_REMEMBERED = 10.0  # s for which a jump is told of


class ClockWatch:
    """Control runs on the steady clock, but tf and recordings need the two to agree."""

    def __init__(self) -> None:
        self._offset = self._last = 0.0
        self._jumped_at: float | None = None

    def update(self, stamp: Any, node_time: float) -> bool:
        """Take in the stamp of a joint state, and say whether the node's clock has jumped back."""
        seconds = stamp.sec + 1e-9 * stamp.nanosec
        self._offset = seconds - node_time if seconds else 0.0  # zero means now
        jumped, self._last = node_time < self._last - _JUMP, node_time
        if jumped:
            self._jumped_at = node_time
        return jumped

    def remark(self) -> str:
        """What is wrong, if anything."""
        if self._jumped_at is not None and self._last < self._jumped_at + _REMEMBERED:
            return "the clock jumped back, so the task was dropped and the filters were reset"
        if abs(self._offset) > _MISMATCH:
            side = "ahead of" if self._offset > 0 else "behind"
            return f"the stamps of joint_states are {side} this node's clock: check use_sim_time"
        return ""
