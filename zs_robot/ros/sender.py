"""An operator's end of the task and obstacle topics, for the console and the command line."""

import dataclasses
import random
import time
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped, PoseStamped
from nav_msgs.msg import Path as PathMessage
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Empty, Header, String, UInt8MultiArray
from visualization_msgs.msg import Marker, MarkerArray

from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros import commands, outgoing, topics
from zs_robot.ros.commands import Reply
from zs_robot.ros.messages.frames import UNMOVED
from zs_robot.ros.messages.markers import obstacle_of
from zs_robot.ros.process import STEADY_CLOCK
from zs_robot.ros.reporting import stamp_text
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Goal, Imitate, Overlay, Path, Samples

UNANSWERED = "zs_runtime did not answer"
"""How the refusal begins when the runtime is silent. The command may still be in force."""
_FIXED, _FRAMED = "operator/", "operator_framed/"  # the latter may move with their frame
_ANNOUNCE_PERIOD, _RESEND_PERIOD = 0.2, 1.0  # s; the runtime carries a command out only once


def is_ours(obstacle: Obstacle) -> bool:
    """Whether an operator has placed the obstacle. Any other is for its publisher to remove."""
    return obstacle.name.startswith((_FIXED, _FRAMED))


@dataclasses.dataclass
class _Pending:
    """A command that the runtime has not yet accepted or refused. Times are on the steady clock."""

    announcement: UInt8MultiArray
    task: tuple[Any, Any] | None
    """The task's publisher and message."""
    finish: Callable[[Reply], None]
    timeout: float
    replied_at: float
    task_due: float = 0.0
    """When to publish the task again."""


class Sender:
    """Sends commands and obstacles. The runtime keeps the obstacles, which outlast this process."""

    def __init__(self, node: Node, source: str = "") -> None:
        """A `source` shows in the status, and its obstacles are not an operator's."""
        self.obstacles: dict[str, Obstacle] = {}
        """The obstacles that the runtime holds, by name."""
        self._node, self._source = node, source
        self._pending: dict[str, _Pending] = {}
        self._publishers = {
            topic: node.create_publisher(msg_type, topic, topics.RELIABLE)
            for topic, msg_type in (
                (topics.GOAL_POINT, PointStamped),
                (topics.GOAL_POSE, PoseStamped),
                (topics.PATH, PathMessage),
                (topics.REWARD_SAMPLES, PointCloud2),
                (topics.REWARD_OVERLAY, PointCloud2),
            )
        }
        self._markers = node.create_publisher(MarkerArray, topics.OBSTACLES, topics.LATCHED)
        node.create_subscription(MarkerArray, topics.HELD_OBSTACLES, self._on_held, topics.LATCHED)
        self._commands = node.create_publisher(UInt8MultiArray, topics.COMMAND, topics.RELIABLE)
        node.create_subscription(
            DiagnosticStatus, topics.COMMAND_REPLY, self._on_reply, topics.RELIABLE
        )
        node.create_timer(_ANNOUNCE_PERIOD, self._announce_again, clock=STEADY_CLOCK)

    def command(
        self,
        what: TaskFile | Imitate,
        on_reply: Callable[[Reply], None],
        frame: str = "",
        timeout: float = 5.0,
    ) -> None:
        """Start a new task, even if it equals the last, with all of its file or none of it.

        This does not block. `on_reply` is called once, with a refusal if the runtime is silent for
        `timeout` seconds.
        """
        header = self._header(frame)
        parts: dict[str, Any] = {}
        task = overlay = None
        obstacles: tuple[Obstacle, ...] = ()
        if isinstance(what, Imitate):
            parts[topics.IMITATE] = String(data=what.name)
        else:
            if isinstance(what.task, Formula):
                parts[topics.REWARD_FORMULA] = String(data=what.task.text)
            elif what.task:
                task = self.prepare(what.task)
                task[1].header, parts[commands.TASK_TOPIC] = header, String(data=task[0].topic_name)
            if what.overlay:
                overlay = parts[topics.REWARD_OVERLAY] = outgoing.cloud_message(what.overlay)
                overlay.header = header
            if obstacles := what.obstacles:
                markers = [
                    outgoing.obstacle_marker(named(one, frame, self._source), frame)
                    for one in obstacles
                ]
                parts[topics.OBSTACLES] = MarkerArray(markers=markers)

        def finish(reply: Reply) -> None:
            if overlay and not reply.refusal:  # for a console, which overhears the topic
                self._publishers[topics.REWARD_OVERLAY].publish(overlay)
            if obstacles and not (reply.refusal or frame or self._source):
                self.rearrange(obstacles)  # latched, for a runtime that starts again
            on_reply(reply)

        self._announce(header, parts, task, finish, timeout)

    def retract(self, on_reply: Callable[[Reply], None], timeout: float) -> None:
        """Cancel the task if it is this `source`'s, and leave anyone else's alone."""
        self.withdraw()
        self._announce(self._header(""), {commands.RETRACT: Empty()}, None, on_reply, timeout)

    def withdraw(self) -> None:
        """Forget the commands that have no reply yet. `zs_runtime/cancel` drops any on the wire."""
        self._pending.clear()

    def prepare(self, task: Goal | Path | Samples, frame: str = "") -> tuple[Any, Any]:
        """The publisher for a task or an overlay, and its message, stamped now."""
        if isinstance(task, Goal) and task.orientation is None:
            topic, message = topics.GOAL_POINT, outgoing.point_message(task)
        elif isinstance(task, Goal):
            topic, message = topics.GOAL_POSE, outgoing.pose_message(task)
        elif isinstance(task, Path):
            topic, message = topics.PATH, outgoing.path_message(task)
        else:
            topic = topics.REWARD_OVERLAY if isinstance(task, Overlay) else topics.REWARD_SAMPLES
            message = outgoing.cloud_message(task)
        message.header.frame_id, message.header.stamp = frame, self._node.get_clock().now().to_msg()
        return self._publishers[topic], message

    def send(self, task: Goal | Path | Samples) -> None:
        """Publish a task or an overlay."""
        publisher, message = self.prepare(task)
        publisher.publish(message)

    def rearrange(
        self, add: Iterable[Obstacle] = (), remove: Iterable[Obstacle] = (), frame: str = ""
    ) -> list[str]:
        """Add and remove obstacles in one step, and return the names of those added.

        The message is latched, and repeats the rest of ours, for a runtime that starts again.
        """
        gone = {obstacle.name: obstacle for obstacle in remove}
        new = [named(obstacle, frame) for obstacle in add]
        fixed = [one for one in self.obstacles.values() if one.name.startswith(_FIXED)]
        markers = [
            *(outgoing.obstacle_marker(obstacle, "", Marker.DELETE) for obstacle in gone.values()),
            *(
                outgoing.obstacle_marker(obstacle, "")
                for obstacle in fixed
                if obstacle.name not in gone
            ),
            *(outgoing.obstacle_marker(obstacle, frame) for obstacle in new),
        ]
        self._markers.publish(MarkerArray(markers=markers))
        return [obstacle.name for obstacle in new]

    def flush(self, timeout: float) -> None:
        """Wait until what has been published has arrived, before the process ends."""
        for publisher in (self._markers, self._publishers[topics.REWARD_OVERLAY]):
            publisher.wait_for_all_acked(Duration(seconds=timeout))

    def _header(self, frame: str) -> Header:
        """A header whose stamp identifies a command. It is unique under a paused `/clock` too."""
        now = self._node.get_clock().now() + Duration(nanoseconds=random.randrange(1, 10**6))
        return Header(stamp=now.to_msg(), frame_id=frame)

    def _announce(
        self,
        header: Header,
        parts: dict[str, Any],
        task: tuple[Any, Any] | None,
        finish: Callable[[Reply], None],
        timeout: float,
    ) -> None:
        signature = {commands.HEADER: header, commands.SOURCE: String(data=self._source)}
        message = commands.pack(signature | parts)
        self._pending[stamp_text(header)] = _Pending(
            message, task, finish, timeout, time.monotonic()
        )
        self._commands.publish(message)

    def _announce_again(self) -> None:
        for stamp, pending in list(self._pending.items()):
            if time.monotonic() < pending.replied_at + pending.timeout:
                self._commands.publish(pending.announcement)
            elif self._pending.pop(stamp, None):
                pending.finish(Reply(f"{UNANSWERED} within {pending.timeout:g} s"))

    def _on_reply(self, message: DiagnosticStatus) -> None:
        pending, now = self._pending.get(message.name), time.monotonic()
        if pending is None:
            return
        if message.message == commands.WORKING:
            pending.replied_at = now
        elif message.message != commands.READY:
            self._pending.pop(message.name).finish(commands.reply_of(message))
        elif pending.task and pending.task_due <= now < pending.replied_at + pending.timeout:
            publisher, task = pending.task
            if publisher.get_subscription_count():
                publisher.publish(task)
                pending.task_due = now + _RESEND_PERIOD

    def _on_held(self, message: MarkerArray) -> None:
        held = [obstacle_of(one, UNMOVED) for one in message.markers if one.action == Marker.ADD]
        self.obstacles = {obstacle.name: obstacle for obstacle in held}


def named(obstacle: Obstacle, frame: str = "", source: str = "") -> Obstacle:
    """The obstacle, named after its values: a repeat adds nothing, and overwrites no other."""
    numbers = np.round([*obstacle.position, *obstacle.size, *obstacle.orientation], 4) + 0.0
    digest = zlib.crc32(f"{obstacle.shape} {frame} {numbers.tolist()}".encode())
    prefix = f"{source}/" if source else _FRAMED if frame else _FIXED
    return dataclasses.replace(obstacle, name=f"{prefix}{digest >> 1}")
