"""The reasons for which the robot may not move."""

from typing import NamedTuple

from zs_robot.control.status import Phase
from zs_robot.errors import InputError


class InhibitReason(NamedTuple):
    """One such reason, as the status gives it."""

    phase: Phase
    detail: str


class Interlock:
    """A stop or fault latches until `resume`, which works only once its causes have gone."""

    def __init__(self) -> None:
        self.latch: InhibitReason | None = None
        self._causes: dict[str, InhibitReason] = {}

    def trip(self, inhibit_reason: InhibitReason, cause: str | None = None) -> None:
        """Latch. With a `cause`, there is no resuming until that is cleared."""
        if cause:
            self._causes[cause] = inhibit_reason
        self.latch = inhibit_reason if cause else self.latch or inhibit_reason

    def clear(self, cause: str, detail: str) -> None:
        """Note that `cause` has gone. `detail` then says what it was."""
        if gone := self._causes.pop(cause, None):
            self.latch = next(iter(self._causes.values()), InhibitReason(gone.phase, detail))

    def resume(self) -> bool:
        """Release the latch, and say whether there was one."""
        for inhibit_reason in self._causes.values():
            raise InputError(inhibit_reason.detail)
        latch, self.latch = self.latch, None
        return latch is not None
