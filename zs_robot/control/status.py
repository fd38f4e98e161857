"""The controller's status, and the interlock that latches stops and faults."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from zs_robot.errors import InputError

Phase = Literal["waiting", "idle", "running", "reached", "blocked", "stopped", "fault"]


@dataclass(frozen=True)
class Status:
    """The Python form of the `zs_runtime/status` topic. Figures are None without a task."""

    message: Phase
    detail: str
    task_id: int = 0
    """The number of tasks accepted so far."""
    rejected: str = ""
    """The reason why the last bad input was refused."""
    error_m: float | None = None
    """The distance from the tool or base to the goal, or to the best point of a reward."""
    error_rad: float | None = None
    """The angle to the goal's orientation, if the goal has one."""
    explained_variance: float | None = None
    """The share of the reward that the model can represent, from 0 to 1."""
    constraint: str = ""
    """The condition that the robot keeps, with that of the task. Empty if there is none."""


class InhibitReason(NamedTuple):
    """A reason why the robot may not move, in the words of the status."""

    phase: Phase
    detail: str


class Interlock:
    """A latch for stops and faults. `resume` releases it once all their causes have gone."""

    def __init__(self) -> None:
        self.latch: InhibitReason | None = None
        self._causes: dict[str, InhibitReason] = {}

    def trip(self, reason: InhibitReason, cause: str | None = None) -> None:
        """Latch. With a `cause`, `resume` is refused until that cause is cleared."""
        if cause:
            self._causes[cause] = reason
        self.latch = reason if cause else self.latch or reason

    def clear(self, cause: str, detail: str) -> None:
        """Note that `cause` has gone. The latch stays, with `detail` as its text."""
        if gone := self._causes.pop(cause, None):
            self.latch = next(iter(self._causes.values()), InhibitReason(gone.phase, detail))

    def resume(self) -> bool:
        """Release the latch, and return whether it was set."""
        for reason in self._causes.values():
            raise InputError(reason.detail)
        latch, self.latch = self.latch, None
        return latch is not None
