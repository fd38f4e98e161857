"""The runtime's end of the commands that `commands.py` describes."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float64, Header, Int64, String, UInt8MultiArray
from visualization_msgs.msg import MarkerArray

from zs_robot.control.limits import TaskLimits
from zs_robot.ros import commands, topics
from zs_robot.ros.commands import ACCEPTED, READY, REFUSED, WORKING, Reply, stamp_text
from zs_robot.ros.input_queue import QueuedMessage
from zs_robot.ros.messages.task_messages import formula_from_string, overlay_from_cloud

_REMEMBERED = 256  # commands, so that a message that is sent again is not carried out again


@dataclass(eq=False)
class Command:
    """An announced command, and its state. The parts that it lacks are None."""

    stamp: str
    source: str
    task_header: Header | None
    """The header of the task that is to follow on its topic."""
    formula: QueuedMessage | None
    demonstrator: str | None
    constraint: str | None
    """The task's own constraint or, in a command without a task, the standing one."""
    speed: float
    time_limit: float
    obstacles: MarkerArray | None
    overlay: QueuedMessage | None
    after: int | None
    retracts: bool
    """Whether the command only cancels the task `after`, or else the tasks of its `source`."""
    state: str = WORKING
    reply: Reply = field(default_factory=Reply)
    overlay_job: Future[Any] | None = None
    task_received: bool = False

    @classmethod
    def read(cls, message: UInt8MultiArray) -> "Command":
        """Decode an announcement."""
        parts = commands.unpack(message)

        def part(label: str, msg_type: type) -> Any:
            return deserialize_message(parts[label], msg_type) if label in parts else None

        def value(label: str, msg_type: type, default: Any = None) -> Any:
            return part(label, msg_type).data if label in parts else default

        header = part(commands.HEADER, Header)
        text, cloud = parts.get(topics.REWARD_FORMULA), parts.get(topics.REWARD_OVERLAY)
        return cls(
            stamp_text(header),
            value(commands.SOURCE, String, ""),
            part(commands.TASK_HEADER, Header),
            QueuedMessage(formula_from_string, String, text, given_header=header) if text else None,
            value(topics.IMITATE, String),
            value(topics.CONSTRAINT, String),
            value(commands.SPEED, Float64, math.inf),
            value(commands.TIME_LIMIT, Float64, math.inf),
            part(topics.OBSTACLES, MarkerArray),
            QueuedMessage(overlay_from_cloud, PointCloud2, cloud) if cloud else None,
            value(commands.AFTER, Int64),
            commands.RETRACT in parts,
        )

    @property
    def task_follows(self) -> bool:
        """Whether the command has a task that goes through the task queue."""
        return bool(self.task_header or self.formula)

    @property
    def has_task(self) -> bool:
        """Whether the command has a task of any kind."""
        return self.task_follows or self.demonstrator is not None

    @property
    def limits(self) -> TaskLimits:
        """The limits of the command's task. Raises InputError if they are not valid."""
        return TaskLimits(self.constraint or "", self.speed, self.time_limit)


class CommandServer:
    """Remembers recent commands, and publishes each change of their state."""

    def __init__(self, publish: Callable[[Any], None] = lambda _: None) -> None:
        self._publish = publish
        self._open: dict[str, Command] = {}
        self._answers: dict[str, tuple[str, Reply]] = {}

    @property
    def unanswered(self) -> list[Command]:
        """The commands that are still under way, oldest first."""
        return list(self._open.values())

    def announce(self, command: Command) -> bool:
        """Record a command, and return whether it is new. A repeat gets its reply again."""
        if command.stamp in self._answers:
            self._publish(commands.reply_message(command.stamp, *self._answers[command.stamp]))
        elif known := self._open.get(command.stamp):
            self._reply(known)
        else:
            for abandoned in self.unanswered[:-_REMEMBERED]:
                self.refuse(abandoned, "it was replaced by another task")
            self._open[command.stamp] = command
            return True
        return False

    def of(self, stamp: str) -> Command | None:
        """The command with this stamp, while it is under way."""
        return self._open.get(stamp)

    def has_answered(self, stamp: str) -> bool:
        """Whether a recent command with this stamp was accepted or refused."""
        return stamp in self._answers

    def request_task(self, command: Command) -> None:
        """Tell the sender to publish the task."""
        command.state = READY
        self._reply(command)

    def accept(self, command: Command, task_id: int) -> None:
        """Answer a command that is in force. Older ones must not overtake it."""
        unanswered = self.unanswered
        for older in unanswered[: unanswered.index(command)]:
            if older.task_follows and command.has_task:
                self.refuse(older, "it was replaced by another task")
        self._answer(command, ACCEPTED, Reply(task_id=task_id))

    def refuse(self, command: Command, reason: str) -> None:
        """Answer a command that has changed nothing."""
        self._answer(command, REFUSED, Reply(reason))

    def refuse_all(self, reason: str) -> None:
        """Refuse every command that is under way: its task may still be on the wire."""
        for command in self.unanswered:
            self.refuse(command, reason)

    def _answer(self, command: Command, state: str, reply: Reply) -> None:
        command.state, command.reply = state, reply
        self._open.pop(command.stamp, None)
        self._answers[command.stamp] = state, reply
        if len(self._answers) > _REMEMBERED:
            del self._answers[next(iter(self._answers))]
        self._reply(command)

    def _reply(self, command: Command) -> None:
        self._publish(commands.reply_message(command.stamp, command.state, command.reply))
