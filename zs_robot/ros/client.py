"""Sends a task to a running `zs_runtime`, and follows it to its end."""

import dataclasses
import threading
import time
from collections import deque
from collections.abc import Callable

from zs_robot.errors import InputError
from zs_robot.ros.command_client import UNANSWERED
from zs_robot.ros.commands import Reply
from zs_robot.ros.outcome import Outcome
from zs_robot.ros.sender import Sender
from zs_robot.ros.status_client import StatusClient
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Imitate

_EXIT_TIMEOUT = 2.0  # s for the runtime to confirm the last message of a client that is leaving


class RefusedError(InputError):
    """The runtime has refused a command, and nothing has changed."""


class Client(StatusClient):
    """A node that gives commands. `source` is its name in the status."""

    def __init__(
        self, ending: threading.Event, namespace: str, timeout: float, source: str = ""
    ) -> None:
        super().__init__(ending, namespace, timeout)
        self.sender = Sender(self, source)

    def features(self) -> list[str]:
        """The names of the features of the runtime's robot."""
        if "features" not in (status := self.wait_until_ready()):
            raise InputError(f"refused: {status['detail']}")
        return status["features"].split(",")

    def perform(
        self,
        what: TaskFile | Imitate,
        frame: str = "",
        tell: Callable[[str], None] = lambda _: None,
    ) -> Outcome:
        """Start a new task, with all of its file, and wait for it to end.

        A continuous task has no end, and is left running. A signal or an error cancels the task,
        so that no motion outlasts a command that has failed. A sequence ends at the first step
        that fails, and `tell` gets a line for each one before that.
        """
        file = TaskFile(what) if isinstance(what, Imitate) else what
        if not (file.task or file.sequence):
            return self._set_surroundings(file, frame)
        status = self.wait_until_ready()
        if frame and any(
            isinstance(step.task, Formula) or step.constraint for step in file.steps()
        ):
            raise InputError(
                "a formula or a constraint is always in the robot's own frame: leave out --frame"
            )
        if isinstance(file.task, Imitate):
            from zs_robot.imitation.networks import index_of  # which is slow to import

            known = [one for one in status.get("demonstrators", "").split(",") if one]
            file = dataclasses.replace(file, task=Imitate(known[index_of(file.task.name, known)]))
        try:
            return self._play(file, frame, tell)
        except RefusedError:
            raise
        except (KeyboardInterrupt, InputError):
            self.sender.withdraw()
            if not self.cancel(_EXIT_TIMEOUT):
                self.get_logger().error("zs_runtime did not confirm the cancel: the task may go on")
            raise

    def _set_surroundings(self, file: TaskFile, frame: str) -> Outcome:
        """Send a file that has no task, and report whether its constraint holds."""
        replies: list[Reply] = []
        self.next_status()
        self.sender.command(file, replies.append, frame, self._timeout)
        while not replies:
            self.next_status()
        _check(replies[0])
        self.sender.flush(_EXIT_TIMEOUT)
        if file.constraint is None:
            return Outcome(True, "sent")
        if not (text := file.constraint.strip()):
            return Outcome(True, "cleared")
        deadline = time.monotonic() + _EXIT_TIMEOUT
        while self.next_status().get("standing_constraint") != text and time.monotonic() < deadline:
            pass
        status = self.next_status()  # a tick has now looked at the constraint
        if status["message"] == "blocked" and "constraint" in status["detail"]:
            return Outcome(False, f"in force, and the robot is blocked: {status['detail']}")
        return Outcome(True, "in force")

    def _play(self, file: TaskFile, frame: str, tell: Callable[[str], None]) -> Outcome:
        events: deque[Reply | Outcome] = deque()
        self.sender.command(file, events.append, frame, self._timeout, events.append)
        number, count = 1, len(file.steps())
        while True:
            while not events:
                self.next_status()
            event, step = events.popleft(), f"step {number} of {count}: " if file.sequence else ""
            if isinstance(event, Reply):
                _check(event, step)
            elif event.success and number < count:
                tell(step + event.text)
                number += 1
            else:
                return dataclasses.replace(event, text=step + event.text)


def _check(reply: Reply, prefix: str = "") -> None:
    if reply.refusal.startswith(UNANSWERED):
        raise InputError(prefix + reply.refusal)
    if reply.refusal:
        raise RefusedError(f"{prefix}refused: {reply.refusal}")
