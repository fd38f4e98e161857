"""An operator's command: a task that always starts anew, and takes effect whole or not at all.

DDS keeps no order between topics. So the sender first announces the task's stamp on
`zs_runtime/command`, with the obstacles and the overlay that belong to it. When the runtime replies
`ready`, the task follows on its usual topic, and the runtime takes all three or none. A
formula or a demonstrator's name has no stamp, and so comes within the announcement.
"""

import array
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header, MultiArrayDimension, String, UInt8MultiArray
from visualization_msgs.msg import MarkerArray

from zs_robot.ros import topics
from zs_robot.ros.input_queue import QueuedMessage
from zs_robot.ros.messages.task_messages import formula_from_string, overlay_from_cloud
from zs_robot.ros.reporting import stamp_text

HEADER, TASK_TOPIC, SOURCE, RETRACT = "header", "task_topic", "source", "retract"
"""Labels of an announcement's parts. The others are named after the topics that they stand for."""
WORKING, READY, ACCEPTED, REFUSED = "working", "ready", "accepted", "refused"
_REMEMBERED = 16  # commands, so that a message that is sent again is not carried out again


class Reply(NamedTuple):
    """The runtime's answer to a command."""

    refusal: str = ""
    """The reason why nothing was changed. Empty if the command was accepted."""
    task_id: int = 0
    """The `task_id` of the status, once the command was accepted."""


def pack(parts: Mapping[str, Any]) -> UInt8MultiArray:
    """An announcement: these messages serialised one after the other, each under its label."""
    raws = {label: serialize_message(part) for label, part in parts.items()}
    message = UInt8MultiArray(data=array.array("B", b"".join(raws.values())))
    message.layout.dim = [MultiArrayDimension(label=k, size=len(raw)) for k, raw in raws.items()]
    return message


def unpack(message: UInt8MultiArray) -> dict[str, bytes]:
    """The serialised parts of an announcement, by label."""
    parts, start = {}, 0
    for part in message.layout.dim:
        parts[part.label] = bytes(message.data[start : start + part.size])
        start += part.size
    return parts


def reply_message(stamp: str, state: str, reply: Reply) -> DiagnosticStatus:
    """The state of the command with this stamp."""
    values = [KeyValue(key=key, value=str(value)) for key, value in reply._asdict().items()]
    return DiagnosticStatus(name=stamp, message=state, values=values)


def reply_of(message: DiagnosticStatus) -> Reply:
    """The answer in a `reply_message`."""
    values = {pair.key: pair.value for pair in message.values}
    return Reply(values["refusal"], int(values["task_id"]))


@dataclass(eq=False)
class Command:
    """An announced command, and its state."""

    stamp: str
    task_follows: bool
    """Whether the command has a task that goes through the task queue."""
    formula: QueuedMessage | None
    demonstrator: str | None
    obstacles: MarkerArray | None
    overlay: QueuedMessage | None
    source: str
    retracts: bool
    """Whether the command only cancels the tasks of its `source`."""
    state: str = WORKING
    reply: Reply = field(default_factory=Reply)
    overlay_job: Future[Any] | None = None
    task_received: bool = False

    @classmethod
    def read(cls, message: UInt8MultiArray) -> "Command":
        """Decode an announcement."""
        parts = unpack(message)

        def part(label: str, msg_type: type) -> Any:
            return deserialize_message(parts[label], msg_type) if label in parts else None

        name, cloud = part(topics.IMITATE, String), parts.get(topics.REWARD_OVERLAY)
        header, text = part(HEADER, Header), parts.get(topics.REWARD_FORMULA)
        return cls(
            stamp_text(header),
            TASK_TOPIC in parts or text is not None,
            QueuedMessage(formula_from_string, String, text, given_header=header) if text else None,
            name.data if name else None,
            part(topics.OBSTACLES, MarkerArray),
            QueuedMessage(overlay_from_cloud, PointCloud2, cloud) if cloud else None,
            (part(SOURCE, String) or String()).data,
            RETRACT in parts,
        )

    @property
    def answered(self) -> bool:
        """Whether the command has been accepted or refused."""
        return self.state in (ACCEPTED, REFUSED)


class CommandServer:
    """The runtime's end: remembers recent commands, and publishes each change of their state."""

    def __init__(self, publish: Callable[[Any], None] = lambda _: None) -> None:
        self._publish = publish
        self._commands: dict[str, Command] = {}

    @property
    def unanswered(self) -> list[Command]:
        """The commands that are still under way, oldest first."""
        return [command for command in self._commands.values() if not command.answered]

    def announce(self, command: Command) -> bool:
        """Record a command, and return whether it is new. A repeat gets its reply again."""
        if known := self._commands.get(command.stamp):
            self._reply(known)
            return False
        self._commands = dict(list(self._commands.items())[1 - _REMEMBERED :])
        self._commands[command.stamp] = command
        return True

    def of(self, message: QueuedMessage) -> Command | None:
        """The command that a task message belongs to, if any."""
        return self._commands.get(stamp_text(message.header)) if self._commands else None

    def request_task(self, command: Command) -> None:
        """Tell the sender to publish the task."""
        command.state = READY
        self._reply(command)

    def accept(self, command: Command, task_id: int) -> None:
        """Answer a command that is in force. Older ones must not overtake it."""
        unanswered = self.unanswered
        for older in unanswered[: unanswered.index(command)]:
            if older.task_follows and (command.task_follows or command.demonstrator):
                self.refuse(older, "it was replaced by another task")
        command.state, command.reply = ACCEPTED, Reply(task_id=task_id)
        self._reply(command)

    def refuse(self, command: Command, reason: str) -> None:
        """Answer a command that has changed nothing."""
        command.state, command.reply = REFUSED, Reply(reason)
        self._reply(command)

    def refuse_all(self, reason: str) -> None:
        """Refuse every command that is under way: its task may still be on the wire."""
        for command in self.unanswered:
            self.refuse(command, reason)

    def _reply(self, command: Command) -> None:
        self._publish(reply_message(command.stamp, command.state, command.reply))
