"""Action goals as commands of `zs_runtime`: their order, cancellation and outcome."""

import time
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rclpy.action import CancelResponse
from rclpy.node import Node
from rclpy.task import Future

from zs_robot.ros.action_process import SOURCE
from zs_robot.ros.command_client import UNANSWERED, CommandClient
from zs_robot.ros.commands import Reply
from zs_robot.ros.outcome import Outcome, TaskFollower
from zs_robot.ros.process import STEADY_CLOCK

FEEDBACK_PERIOD = 0.1
"""Seconds between two feedback messages."""
_TIMEOUT = 15.0  # s; a legged robot's runtime answers nothing while it lies the robot down
_SILENCE = 5  # s without a status, after which a runtime that still exists counts as hung


@dataclass(eq=False)
class GoalRun:
    """One goal's task, from its request to its outcome."""

    task: tuple[str, Any] | None
    """The task's topic and message, until they are sent."""
    limits: dict[str, Any]
    """The announcement's other parts."""
    accepted: Future = field(default_factory=Future)
    """Whether the runtime has taken the task."""
    outcome: Future = field(default_factory=Future)
    follower: TaskFollower | None = None
    cancelled: bool = False

    def number(self, key: str) -> float:
        """The value in the task's last status that had one, or NaN."""
        return self.follower.figures.get(key, float("nan")) if self.follower else float("nan")

    def conclude(self, handle: Any) -> Outcome:
        """Put the goal in the terminal state that its outcome stands for, and return that."""
        outcome: Outcome = self.outcome.result()
        if outcome.success:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return outcome


class GoalQueue:
    """Sends the goals of all actions to the runtime one at a time, so that the newest wins."""

    def __init__(self, node: Node) -> None:
        self.client, self._logger = CommandClient(node, SOURCE), node.get_logger()
        self.runs: set[GoalRun] = set()
        """The goals that have no outcome yet."""
        self._waiting: deque[GoalRun] = deque()  # the first is on its way to the runtime
        self._last_status, self._silent_for = self.client.status, 0
        node.create_timer(1.0, self._watch_runtime, clock=STEADY_CLOCK)

    def submit(self, task: tuple[str, Any], limits: dict[str, Any]) -> GoalRun:
        """Queue a task. The running one is pre-empted only if the runtime accepts this."""
        run = GoalRun(task, limits)
        self.runs.add(run)
        self._waiting.append(run)
        if len(self._waiting) == 1:
            self._send_next()
        return run

    def cancel(self, run: GoalRun) -> CancelResponse:
        """Cancel this goal's task, and never a later one."""
        run.cancelled = True
        if run.follower:
            self.client.retract(lambda _: None, _TIMEOUT, run.follower.task_id)
        return CancelResponse.ACCEPT

    def abort_all(self, reason: str) -> None:
        """End every goal, and cancel its task if the runtime still listens."""
        self._waiting.clear()
        self.client.retract(lambda _: None, _TIMEOUT)
        for run in list(self.runs):
            self._end(run, Outcome(False, f"stopped: {reason}", "stopped"))

    def _watch_runtime(self) -> None:
        """Count the seconds by calls, so that a stall of this process is not blamed on it."""
        silent = self.client.status is self._last_status and any(x.follower for x in self.runs)
        self._last_status, self._silent_for = self.client.status, silent * (self._silent_for + 1)
        if self._silent_for >= _SILENCE:
            self.abort_all(f"zs_runtime has been silent for {_SILENCE} s")

    def _send_next(self) -> None:
        while self._waiting and self._waiting[0].cancelled:
            self._end(self._waiting.popleft(), Outcome(False, "cancelled", "cancelled"))
        if self._waiting:
            run = self._waiting[0]
            header, task, run.task = self.client.new_header(), run.task, None
            self.client.announce(header, run.limits, task, self._on_reply, _TIMEOUT)

    def _on_reply(self, reply: Reply) -> None:
        if reply.refusal.startswith(UNANSWERED):
            self._logger.error(reply.refusal)
            self.abort_all(reply.refusal)
            return
        run = self._waiting.popleft()
        if reply.refusal:
            self._logger.warning(f"refused a goal: {reply.refusal}")
            self._end(run, Outcome(False, f"refused: {reply.refusal}", "refused"))
        else:
            run.follower = TaskFollower(reply.task_id, time.monotonic() + _TIMEOUT, False)
            run.accepted.set_result(True)
            self.client.follow(run.follower, partial(self._end, run))
            if run.cancelled:
                self.cancel(run)
        self._send_next()

    def _end(self, run: GoalRun, outcome: Outcome) -> None:
        self.runs.discard(run)
        if not run.accepted.done():
            run.accepted.set_result(False)
        run.outcome.set_result(outcome)
