"""The reasons for which the robot may not move."""

from typing import NamedTuple

from zs_robot.control.status import Phase
from zs_robot.errors import InputError


class Hindrance(NamedTuple):
    """One such reason, as the status gives it."""

    phase: Phase
    detail: str


class Interlock:
    """A stop or fault latches until `resume`, which works only once its causes have gone."""

    def __init__(self) -> None:
        self.latch: Hindrance | None = None
        self._causes: dict[str, Hindrance] = {}

    def trip(self, hindrance: Hindrance, cause: str | None = None) -> None:
        """Latch. With a `cause`, there is no resuming until that is cleared."""
        if cause:
            self._causes[cause] = hindrance
        self.latch = hindrance if cause else self.latch or hindrance

    def clear(self, cause: str, detail: str) -> None:
        """Note that `cause` has gone. `detail` then says what it was."""
        if gone := self._causes.pop(cause, None):
            self.latch = next(iter(self._causes.values()), Hindrance(gone.phase, detail))

    def resume(self) -> bool:
        """Release the latch, and say whether there was one."""
        for hindrance in self._causes.values():
            raise InputError(hindrance.detail)
        latch, self.latch = self.latch, None
        return latch is not None
