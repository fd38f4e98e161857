"""The sender's end of the commands that `commands.py` describes. Nothing here blocks."""

import copy
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import Empty, Float64, Header, Int64, String, UInt8MultiArray

from zs_robot.ros import commands, topics
from zs_robot.ros.commands import Reply, stamp_text
from zs_robot.ros.outcome import Outcome, TaskFollower
from zs_robot.ros.process import STEADY_CLOCK

UNANSWERED = "zs_runtime did not answer"
"""How the refusal begins when the runtime is silent. The command may still be in force."""
_ANNOUNCE_PERIOD, _RESEND_PERIOD = 0.2, 1.0  # s; the runtime carries a command out only once


@dataclass
class _Pending:
    """A command that the runtime has not yet accepted or refused. Times are on the steady clock."""

    announcement: UInt8MultiArray
    task: tuple[Any, Any] | None
    """The task's publisher and message."""
    on_reply: Callable[[Reply], None]
    timeout: float
    replied_at: float
    task_due: float = 0.0
    """When to publish the task again."""


def limit_parts(constraint: str | None, speed: float | None, time_limit: float | None) -> Any:
    """The parts of an announcement for those of these limits that are given."""
    numbers = {commands.SPEED: speed, commands.TIME_LIMIT: time_limit}
    parts = {label: Float64(data=float(n)) for label, n in numbers.items() if n is not None}
    return parts | ({} if constraint is None else {topics.CONSTRAINT: String(data=constraint)})


class CommandClient:
    """Repeats each command until the runtime answers, and follows tasks to their ends."""

    def __init__(self, node: Node, source: str = "") -> None:
        """`source` is the name that the status gives for this client's tasks."""
        self.status: dict[str, str] = {}
        """The runtime's last status."""
        self._node, self._source = node, source
        self._pending: dict[str, _Pending] = {}
        self._followers: dict[TaskFollower, Callable[[Outcome], None]] = {}
        self._publishers = {
            topic: node.create_publisher(msg_type, topic, topics.RELIABLE)
            for topic, msg_type in topics.STAMPED_TASKS.items()
        }
        self._commands = node.create_publisher(UInt8MultiArray, topics.COMMAND, topics.RELIABLE)
        node.create_subscription(
            DiagnosticStatus, topics.COMMAND_REPLY, self._on_reply, topics.RELIABLE
        )
        node.create_subscription(DiagnosticStatus, topics.STATUS, self._on_status, topics.HISTORY)
        node.create_timer(_ANNOUNCE_PERIOD, self._announce_again, clock=STEADY_CLOCK)

    def new_header(self, frame: str = "") -> Header:
        """A header whose stamp identifies a command. It is unique under a paused `/clock` too."""
        now = self._node.get_clock().now() + Duration(nanoseconds=random.randrange(1, 10**6))
        return Header(stamp=now.to_msg(), frame_id=frame)

    def announce(
        self,
        header: Header,
        parts: dict[str, Any],
        task: tuple[str, Any] | None,
        on_reply: Callable[[Reply], None],
        timeout: float,
    ) -> None:
        """Send a command, and call `on_reply` once.

        Args:
            header: The command's own, from `new_header`.
            parts: The announcement's messages, by label.
            task: The topic and the message of the command's task, if it has one.
            on_reply: Takes the runtime's answer.
            timeout: Seconds of the runtime's silence that count as a refusal.
        """
        parts = parts | {commands.HEADER: header, commands.SOURCE: String(data=self._source)}
        following = None
        if task and task[0] in topics.STAMPED_TASKS:
            message, parts[commands.TASK_HEADER] = copy.copy(task[1]), task[1].header
            message.header = Header(stamp=header.stamp, frame_id=message.header.frame_id)
            following = self._publishers[task[0]], message
        elif task:
            parts[task[0]] = task[1]
        pending = _Pending(commands.pack(parts), following, on_reply, timeout, time.monotonic())
        self._pending[stamp_text(header)] = pending
        self._commands.publish(pending.announcement)

    def follow(self, follower: TaskFollower, on_end: Callable[[Outcome], None]) -> None:
        """Give `follower` each status, from the last one on, and call `on_end` once."""
        self._followers[follower] = on_end
        if self.status:  # which may have overtaken the reply
            self._update(follower)

    def retract(
        self, on_reply: Callable[[Reply], None], timeout: float, task_id: int | None = None
    ) -> None:
        """Cancel the task if it has this id, or else this `source`. Any other is left alone."""
        parts = {commands.RETRACT: Empty()}
        if task_id is None:
            self.withdraw()
        else:
            parts[commands.AFTER] = Int64(data=task_id)
        self.announce(self.new_header(), parts, None, on_reply, timeout)

    def withdraw(self) -> None:
        """Forget all commands and tasks. `zs_runtime/cancel` drops any that are on the wire."""
        self._pending.clear()
        self._followers.clear()

    def _announce_again(self) -> None:
        for stamp, pending in list(self._pending.items()):
            if time.monotonic() < pending.replied_at + pending.timeout:
                self._commands.publish(pending.announcement)
            elif self._pending.pop(stamp, None):
                pending.on_reply(Reply(f"{UNANSWERED} within {pending.timeout:g} s"))

    def _on_reply(self, message: DiagnosticStatus) -> None:
        pending, now = self._pending.get(message.name), time.monotonic()
        if pending is None:
            return
        if message.message == commands.WORKING:
            pending.replied_at = now
        elif message.message != commands.READY:
            self._pending.pop(message.name).on_reply(commands.reply_of(message))
        elif pending.task and pending.task_due <= now < pending.replied_at + pending.timeout:
            publisher, task = pending.task
            if publisher.get_subscription_count():
                publisher.publish(task)
                pending.task_due = now + _RESEND_PERIOD

    def _on_status(self, message: DiagnosticStatus) -> None:
        self.status = commands.values_of(message)
        for follower in list(self._followers):
            self._update(follower)

    def _update(self, follower: TaskFollower) -> None:
        outcome = follower.update(self.status, time.monotonic())
        if outcome and (on_end := self._followers.pop(follower, None)):
            on_end(outcome)
