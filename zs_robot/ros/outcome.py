"""The outcome of a task, as read from the statuses of `zs_runtime`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

_START_TIME = 0.3  # s for which a continuous task must run before it counts as started
_FIGURES = ("error_m", "error_rad", "explained_variance")


@dataclass(frozen=True)
class Outcome:
    """The result of a task, or of starting a continuous one."""

    success: bool
    text: str
    ending: str = ""
    """One of the outcomes in ExecuteTask.action, or `started` or `refused`."""


class TaskFollower:
    """Follows one accepted task through the statuses. Times are seconds on a steady clock.

    Args:
        task_id: The id with which the runtime has accepted the task.
        deadline: The time by which a status must show that id.
        until_started: Give the outcome `started` for a continuous task, which has no end.
    """

    def __init__(self, task_id: int, deadline: float, until_started: bool) -> None:
        self.task_id, self._deadline, self._until_started = task_id, deadline, until_started
        self.status: Mapping[str, str] = {}
        """The last status that showed the task."""
        self.figures: dict[str, float] = {}
        """The task's last known `error_m`, `error_rad` and `explained_variance`."""
        self._started_at = math.inf  # of a continuous task
        self._carried_out = False  # whether the robot has got beyond preparing for that

    def update(self, status: Mapping[str, str], now: float) -> Outcome | None:
        """Take a status, and return the outcome once there is one."""
        task_id, last = int(status["task_id"]), self.status
        if task_id > self.task_id:
            return Outcome(False, "replaced by another task", "preempted")
        if task_id < self.task_id:
            lost = Outcome(False, "zs_runtime has started again, and has lost the task", "stopped")
            return lost if last or now > self._deadline else None
        self.status, phase, ending = status, status["message"], status.get("task_ending", "")
        self.figures |= {key: float(status[key]) for key in _FIGURES if status[key] != "nan"}
        if phase in ("running", "waiting") and not ending:
            if phase == "running" and status.get("continuous") == "true":
                self._started_at = min(self._started_at, now)
                self._carried_out |= status.get("preparing") != "true"
            started = self._until_started and now > self._started_at + _START_TIME
            return _started(status) if started else None
        if phase in ("stopped", "fault"):
            return _ended(status, phase)
        if ending == "timed_out" and self._carried_out:
            return Outcome(True, "done: the task has run for its time limit", "done")
        if ending == "timed_out" and last.get("preparing") == "true":
            return Outcome(False, f"blocked: {status['detail']} ({last['detail']})", ending)
        if ending == "cancelled":
            return Outcome(False, "cancelled", ending)
        if ending == "stopped":
            return Outcome(False, "stopped: zs_runtime is bringing the robot to rest", ending)
        if phase in ("reached", "blocked"):
            return _ended(status, "timed_out" if ending == "timed_out" else phase)
        refused = status["rejected"] != last.get("rejected", status["rejected"])
        return Outcome(False, f"blocked: {status['rejected' if refused else 'detail']}", "blocked")


def _ended(status: Mapping[str, str], ending: str) -> Outcome:
    error = "" if status["error_m"] == "nan" else f"error {1000 * float(status['error_m']):.1f} mm"
    remarks = ", ".join(remark for remark in (status["detail"], error) if remark)
    return Outcome(ending == "reached", f"{status['message']}: {remarks}", ending)


def _started(status: Mapping[str, str]) -> Outcome:
    share = float(status["explained_variance"])
    fit = "" if math.isnan(share) else f" The model holds {share:.0%} of the reward."
    detail = f" ({status['detail']})" if status["detail"] else ""
    text = f"running{detail}.{fit} `zs-robot cancel` or another task ends it."
    return Outcome(True, text, "started")
