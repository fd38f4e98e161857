"""The task manager: the current objective, and the setpoint that it gives."""

from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from zs_robot.reaching.tasks.objective import Setpoint


class _Objective(Protocol):
    def same_as(self, other: Any, /) -> bool: ...

    def continue_from(self, earlier: Any, /) -> None: ...


ObjectiveT = TypeVar("ObjectiveT", bound=_Objective)


class TaskManager(Generic[ObjectiveT]):
    """Holds the objective. `setpoint` is a new object whenever it has changed.

    Args:
        resolve: The kind's function from an objective to its setpoint, overlay included.
    """

    def __init__(self, resolve: Callable[[ObjectiveT], Setpoint]) -> None:
        self._resolve = resolve
        self.objective: ObjectiveT | None = None
        self.setpoint: Setpoint | None = None

    def replace(self, objective: ObjectiveT) -> bool:
        """Take an objective, unless it repeats the current one. Return whether it was taken."""
        if self.objective and objective.same_as(self.objective):
            return False
        self.objective, self.setpoint = objective, self._resolve(objective)
        return True

    def shift(self, objective: ObjectiveT) -> None:
        """Continue the current task as `objective`, which lies a little elsewhere."""
        if self.objective:
            objective.continue_from(self.objective)
            self.objective, self.setpoint = objective, self._resolve(objective)

    def refresh(self) -> None:
        """Update the setpoint, after the objective, the overlay or the surroundings changed."""
        if self.objective:
            self.setpoint = self._resolve(self.objective)

    def clear(self) -> None:
        """Drop the objective."""
        self.objective = self.setpoint = None
