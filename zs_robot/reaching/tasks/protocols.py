"""What a controller needs in order to take tasks. Each kind of robot has its own of both.

What an interpreter works out is plain data for the agenda of the same kind, so that the work
can be done in another process.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.reaching.tasks.search import Reward
from zs_robot.tasks.types import Overlay


class Wanted(NamedTuple):
    """A reward, and one of the points where it is highest."""

    reward: Reward
    best: np.ndarray


class TaskEncoder(Protocol):
    """Refusals raise InputError."""

    def objective(self, task: Any) -> Any:
        """Work out a task, unless that has been done already."""

    def overlay(self, overlay: Overlay) -> Any:
        """Work out an overlay. None if it is empty."""


class TaskManagerProtocol(Protocol):
    """Holds the current task and overlay, and the aim that they make together."""

    task_id: int
    setpoint: Setpoint | None

    @property
    def explained_variance(self) -> float | None:
        """How much of the reward the model can represent."""

    @property
    def wanted(self) -> Wanted | None:
        """The task, if that is a reward of the position with no overlay or map on it."""

    def replace(self, objective: Any) -> bool:
        """Take a task, and say whether it is another than the current one."""

    def shift(self, objective: Any) -> None:
        """Take the current task again, where its frame has now moved it."""

    def score(self, tool: np.ndarray, reward: float) -> bool:
        """Take feedback, and say whether it has started a task."""

    def set_overlay(self, overlay: Any) -> None:
        """Replace the overlay."""

    def clear(self) -> None:
        """Drop the task. The overlay stays."""

    def advance(self, tool: np.ndarray, lag: float, period: float) -> None:
        """Let a task that moves on do so."""
