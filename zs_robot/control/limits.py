"""The limits that one task may bring with it."""

import math
from dataclasses import dataclass

from zs_robot.errors import InputError
from zs_robot.tasks.formula import Formula
from zs_robot.values import as_numbers


def conditions_of(*texts: str) -> tuple[Formula, ...]:
    """The parsed constraints, without the blank ones."""
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"a constraint is text, not {type(text).__name__}")
    try:
        return tuple(Formula(text) for text in texts if text.strip())
    except InputError as error:
        raise InputError(f"the constraint is refused: {error}") from None


@dataclass(frozen=True)
class TaskLimits:
    """A constraint, a speed limit and a time limit that end with their task."""

    constraint: str = ""
    """A condition to keep, as well as the controller's own."""
    speed: float = math.inf
    """The most that the tool or the body may move, in m/s."""
    time_limit: float = math.inf
    """Seconds from the task's acceptance. If it is then still running, it ends `blocked`."""

    def __post_init__(self) -> None:
        conditions_of(self.constraint)
        for what, value in (("speed", self.speed), ("time limit", self.time_limit)):
            number = as_numbers(value, f"a task's {what}")
            if number.shape or not number > 0:
                raise InputError(f"a task's {what} must be a number above 0, not {value}")


NO_LIMITS = TaskLimits()
