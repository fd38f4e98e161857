"""What the controller tells of itself."""

from dataclasses import dataclass
from typing import Literal

Phase = Literal["waiting", "idle", "running", "reached", "blocked", "stopped", "fault"]


@dataclass(frozen=True)
class Status:
    """The Python form of the `zs_runtime/status` topic."""

    message: Phase
    detail: str
    task_id: int
    """Counts the tasks accepted so far."""
    error_m: float | None
    """From the tool to the goal, or to the best point of a reward. None without a task."""
    rejected: str
    """Why the last bad task was refused."""
