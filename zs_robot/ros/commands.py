"""The wire format of a command: a task that starts anew, and takes effect whole or not at all.

DDS keeps no order between topics. So the sender first announces the task's stamp on
`zs_runtime/command`, with the limits, obstacles and overlay that belong to it. When the runtime
replies `ready`, the task follows on its usual topic, and the runtime takes all of them or none. A
formula or a demonstrator's name has no stamp, and so comes within the announcement.
"""

import array
from collections.abc import Mapping
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.serialization import serialize_message
from std_msgs.msg import Header, MultiArrayDimension, UInt8MultiArray

# The labels of an announcement's parts. The others are named after the topics that they stand for.
HEADER, SOURCE = "header", "source"
TASK_HEADER = "task_header"
"""The task message's own header. On its topic it has the command's stamp instead."""
SPEED, TIME_LIMIT = "speed", "time_limit"
AFTER = "after"
"""The `task_id` of the task that this command follows in a sequence, or retracts."""
RETRACT = "retract"

WORKING, READY, ACCEPTED, REFUSED = "working", "ready", "accepted", "refused"


class Reply(NamedTuple):
    """The runtime's answer to a command."""

    refusal: str = ""
    """The reason why nothing was changed. Empty if the command was accepted."""
    task_id: int = 0
    """The `task_id` of the status, once the command was accepted."""


def stamp_text(header: Header) -> str:
    """A header's stamp, by which the runtime says which message it answers."""
    return f"{header.stamp.sec}.{header.stamp.nanosec:09d}"


def values_of(status: DiagnosticStatus) -> dict[str, str]:
    """A status's values by name, and its `message`."""
    return {pair.key: pair.value for pair in status.values} | {"message": status.message}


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
    values = values_of(message)
    return Reply(values["refusal"], int(values["task_id"]))
