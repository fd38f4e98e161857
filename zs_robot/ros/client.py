"""Sends a task to a running `zs_runtime`, and follows it to its end."""

import math
import os
import threading
import time
from collections import deque
from dataclasses import dataclass

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from std_srvs.srv import Trigger

from zs_robot.errors import InputError
from zs_robot.imitation.networks import index_of
from zs_robot.ros import topics
from zs_robot.ros.commands import Reply
from zs_robot.ros.sender import UNANSWERED, Sender
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Imitate

_EXIT_TIMEOUT = 2.0  # s for the runtime to confirm the last message of a client that is leaving
_START_TIME = 0.3  # s for which a continuous task must run before it counts as started


class RefusedError(InputError):
    """The runtime has refused a command, and nothing has changed."""


@dataclass(frozen=True)
class Outcome:
    """The result of a task, or of starting a continuous one."""

    success: bool
    text: str


def values_of(status: DiagnosticStatus) -> dict[str, str]:
    """A status's values by name, and its `message`."""
    return {pair.key: pair.value for pair in status.values} | {"message": status.message}


class Client(Node):
    """A node that gives commands. It gives up on a runtime that is silent for `timeout` seconds."""

    def __init__(
        self, ending: threading.Event, namespace: str, timeout: float, source: str = ""
    ) -> None:
        super().__init__(f"zs_client_{os.getpid()}", namespace=namespace)
        self.sender = Sender(self, source)
        self.task_id: int | None = None
        """The id of the client's last task, once the runtime has accepted that task."""
        self._ending, self._timeout = ending, timeout
        self._statuses: deque[DiagnosticStatus] = deque()
        self._cancel = self.create_client(Trigger, topics.CANCEL)
        self.create_subscription(
            DiagnosticStatus, topics.STATUS, lambda s: self._statuses.append(s), topics.LATCHED
        )

    def wait_until_ready(self) -> dict[str, str]:
        """The runtime's status, once it has the robot's state."""
        deadline = time.monotonic() + self._timeout
        while (status := self.next_status())["message"] == "waiting":
            if time.monotonic() > deadline:
                raise InputError(f"zs_runtime is still waiting: {status['detail']}")
        return status

    def features(self) -> list[str]:
        """The names of the features of the runtime's robot."""
        if "features" not in (status := self.wait_until_ready()):
            raise InputError(f"refused: {status['detail']}")
        return status["features"].split(",")

    def perform(self, what: TaskFile | Imitate, frame: str = "") -> Outcome:
        """Start a new task, with a file's obstacles and overlay, and wait for it to end.

        A continuous task has no end, and is left running. A signal or an error cancels the task,
        so that no motion outlasts a command that has failed.
        """
        status = self.wait_until_ready()
        if isinstance(what, Imitate):
            known = [one for one in status.get("demonstrators", "").split(",") if one]
            what = Imitate(known[index_of(what.name, known)])
        elif frame and isinstance(what.task, Formula):
            raise InputError("a formula is always in the robot's own frame: leave out --frame")
        elif what.task is None:
            self._send(what, frame)
            self.sender.flush(_EXIT_TIMEOUT)
            return Outcome(True, "sent")
        self.task_id = None
        try:
            self.task_id = self._send(what, frame)
            return self._follow(self.task_id)
        except RefusedError:
            raise
        except (KeyboardInterrupt, InputError):
            self.sender.withdraw()
            if not self.cancel(_EXIT_TIMEOUT):
                self.get_logger().error("zs_runtime did not confirm the cancel: the task may go on")
            raise

    def cancel(self, timeout: float) -> bool:
        """Drop the task, whoever gave it. Return whether the runtime confirmed in time."""
        if not self._cancel.wait_for_service(timeout):
            return False
        call = self._cancel.call_async(Trigger.Request())
        rclpy.spin_until_future_complete(self, call, None, timeout)
        return bool(call.done())

    def next_status(self) -> dict[str, str]:
        """The next status to come. Raises KeyboardInterrupt on a signal."""
        deadline = time.monotonic() + self._timeout
        while not self._statuses:
            if self._ending.is_set():
                raise KeyboardInterrupt
            if time.monotonic() > deadline:
                raise InputError(
                    f"nothing on {self.resolve_topic_name(topics.STATUS)} for {self._timeout:g} s: "
                    "is zs_runtime running, with the same ROS_DOMAIN_ID?"
                )
            rclpy.spin_once(self, timeout_sec=0.1)
        return values_of(self._statuses.popleft())

    def _send(self, what: TaskFile | Imitate, frame: str) -> int:
        """Give a command, and return the `task_id` with which the runtime accepts it."""
        replies: list[Reply] = []
        self.sender.command(what, replies.append, frame, self._timeout)
        while not replies:
            self.next_status()
        if replies[0].refusal.startswith(UNANSWERED):
            raise InputError(replies[0].refusal)
        if replies[0].refusal:
            raise RefusedError(f"refused: {replies[0].refusal}")
        return replies[0].task_id

    def _follow(self, task_id: int) -> Outcome:
        deadline = time.monotonic() + self._timeout
        while int((status := self.next_status())["task_id"]) < task_id:
            if time.monotonic() > deadline:
                return Outcome(False, "zs_runtime has started again, and has lost the task")
        started_at = math.inf
        while int(status["task_id"]) == task_id and status["message"] in ("running", "waiting"):
            if status["message"] == "running" and status.get("continuous") == "true":
                started_at = min(started_at, time.monotonic())
                if time.monotonic() > started_at + _START_TIME:
                    return _started(status)
            status = self.wait_until_ready()
        if int(status["task_id"]) != task_id:
            return Outcome(False, "replaced by another task")
        if status["message"] == "idle":
            return Outcome(False, "cancelled")
        error = (
            "" if status["error_m"] == "nan" else f"error {1000 * float(status['error_m']):.1f} mm"
        )
        remarks = ", ".join(remark for remark in (status["detail"], error) if remark)
        return Outcome(status["message"] == "reached", f"{status['message']}: {remarks}")


def _started(status: dict[str, str]) -> Outcome:
    share = float(status["explained_variance"])
    fit = "" if math.isnan(share) else f" The model holds {share:.0%} of the reward."
    detail = f" ({status['detail']})" if status["detail"] else ""
    return Outcome(True, f"running{detail}.{fit} `zs-robot cancel` or another task ends it.")
