"""Compares the driver's clock with the node's."""

from typing import Any

MISMATCH = 2.0
"""Seconds by which a stamp may be off. AMCL dates its transform a second ahead."""
JUMP = 0.5
"""Seconds by which the clock must go back for that to count as a jump."""
_REMEMBERED = 10.0  # s for which a jump is told of


def seconds_of(stamp: Any) -> float:
    """A stamp as a number. Zero means now."""
    return stamp.sec + 1e-9 * stamp.nanosec


class ClockWatch:
    """Control runs on the steady clock, but tf and recordings need the two to agree."""

    def __init__(self, topic: str = "joint_states") -> None:
        self.stamped = False
        """Whether the last state had a stamp."""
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

    def remark(self) -> str:
        """What is wrong, if anything."""
        if self._jumped_at is not None and self._last < self._jumped_at + _REMEMBERED:
            return "the clock jumped back, so the task was dropped and the filters were reset"
        if abs(self._offset) > MISMATCH:
            side = "ahead of" if self._offset > 0 else "behind"
            return f"the stamps of {self._topic} are {side} this node's clock: check use_sim_time"
        return ""
