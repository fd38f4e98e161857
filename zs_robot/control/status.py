"""What the controller tells of itself."""

from dataclasses import dataclass
from typing import Literal

Phase = Literal["waiting", "idle", "running", "reached", "blocked", "stopped", "fault"]


@dataclass(frozen=True)
class Status:
    """The Python form of the `zs_runtime/status` topic. Figures are None without a task."""

    message: Phase
    detail: str
    task_id: int = 0
    """Counts the tasks accepted so far."""
    rejected: str = ""
    """Why the last bad input was refused."""
    error_m: float | None = None
    """From the tool to the goal, or to the best point of a reward."""
    error_rad: float | None = None
    """From the tool's orientation to the goal's, if it has one."""
    explained_variance: float | None = None
    """How much of the reward the model can represent, from 0 to 1."""
