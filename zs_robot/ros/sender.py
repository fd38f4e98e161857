"""An operator's end of the task and obstacle topics, for the console and the command line."""

import dataclasses
import time
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Int64, String
from visualization_msgs.msg import Marker, MarkerArray

from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros import commands, outgoing, topics
from zs_robot.ros.command_client import CommandClient, limit_parts
from zs_robot.ros.commands import Reply
from zs_robot.ros.messages.frames import UNMOVED
from zs_robot.ros.messages.markers import obstacle_of
from zs_robot.ros.outcome import Outcome, TaskFollower
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Goal, Imitate, ObjectGoal, Path, Samples

_FIXED, _FRAMED = "operator/", "operator_framed/"  # the latter may move with their frame
_ENDLESS = Outcome(False, "this task has no end: give it a time_limit", "cancelled")


def is_ours(obstacle: Obstacle) -> bool:
    """Whether an operator has placed the obstacle. Any other is for its publisher to remove."""
    return obstacle.name.startswith((_FIXED, _FRAMED))


class Sender(CommandClient):
    """Sends task files and obstacles. The runtime keeps the obstacles, which outlast the sender."""

    def __init__(self, node: Node, source: str = "") -> None:
        """A `source` shows in the status, and its obstacles are not an operator's."""
        super().__init__(node, source)
        self.obstacles: dict[str, Obstacle] = {}
        """The obstacles that the runtime holds, by name."""
        self._publishers[topics.REWARD_OVERLAY] = node.create_publisher(
            PointCloud2, topics.REWARD_OVERLAY, topics.RELIABLE
        )
        self._constraint = node.create_publisher(String, topics.CONSTRAINT, topics.LATCHED)
        self._markers = node.create_publisher(MarkerArray, topics.OBSTACLES, topics.LATCHED)
        node.create_subscription(MarkerArray, topics.HELD_OBSTACLES, self._on_held, topics.LATCHED)

    def command(
        self,
        what: TaskFile | Imitate,
        on_reply: Callable[[Reply], None],
        frame: str = "",
        timeout: float = 5.0,
        on_end: Callable[[Outcome], None] = lambda _: None,
    ) -> None:
        """Start a new task, even if it equals the last, with all of its file or none of it.

        Each step of a sequence starts when the one before has succeeded. This does not block.

        Args:
            what: The file, or a demonstrator.
            on_reply: Takes the runtime's answer to each step.
            frame: The frame of the positions.
            timeout: Seconds of the runtime's silence that count as a refusal.
            on_end: Takes the outcome of each step that has a task and was accepted.
        """
        steps = (TaskFile(what) if isinstance(what, Imitate) else what).steps()

        def start(index: int, after: int | None) -> None:
            step, last = steps[index], index + 1 == len(steps)

            def follow(reply: Reply) -> None:
                on_reply(reply)
                if step.task and not reply.refusal:
                    deadline, until_started = time.monotonic() + timeout, step.time_limit is None
                    follower = TaskFollower(reply.task_id, deadline, until_started)
                    self.follow(follower, lambda outcome: end(outcome, reply.task_id))

            def end(outcome: Outcome, task_id: int) -> None:
                if outcome.ending == "started" and not last:
                    self.retract(lambda _: on_end(_ENDLESS), timeout, task_id)
                    return
                on_end(outcome)
                if outcome.success and not last:
                    start(index + 1, task_id)

            self._send_step(step, after, follow, frame, timeout)

        start(0, None)

    def prepare(self, task: Goal | ObjectGoal | Path | Samples, frame: str = "") -> tuple[Any, Any]:
        """The publisher for a task or an overlay, and its message, stamped now."""
        topic, message = outgoing.task_message(task)
        message.header.frame_id, message.header.stamp = frame, self._node.get_clock().now().to_msg()
        return self._publishers[topic], message

    def send(self, task: Goal | ObjectGoal | Path | Samples) -> None:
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
        for publisher in (self._markers, self._constraint, self._publishers[topics.REWARD_OVERLAY]):
            publisher.wait_for_all_acked(Duration(seconds=timeout))

    def _send_step(
        self,
        file: TaskFile,
        after: int | None,
        on_reply: Callable[[Reply], None],
        frame: str,
        timeout: float,
    ) -> None:
        header, overlay = self.new_header(frame), None
        parts = limit_parts(file.constraint, file.speed, file.time_limit)
        task = outgoing.task_message(file.task) if file.task else None
        if task and task[0] in topics.STAMPED_TASKS:
            task[1].header = header
        if after is not None:
            parts[commands.AFTER] = Int64(data=after)
        if file.overlay:
            overlay = parts[topics.REWARD_OVERLAY] = outgoing.cloud_message(file.overlay)
            overlay.header = header
        if file.obstacles:
            solids = [named(one, frame, self._source) for one in file.obstacles]
            markers = [outgoing.obstacle_marker(solid, frame) for solid in solids]
            parts[topics.OBSTACLES] = MarkerArray(markers=markers)

        def finish(reply: Reply) -> None:
            if not reply.refusal:
                if overlay:  # for a console, which overhears the topic
                    self._publishers[topics.REWARD_OVERLAY].publish(overlay)
                # These two are latched, for a runtime that starts again.
                if file.obstacles and not (frame or self._source):
                    self.rearrange(file.obstacles)
                if file.constraint is not None and not task:
                    self._constraint.publish(parts[topics.CONSTRAINT])
            on_reply(reply)

        self.announce(header, parts, task, finish, timeout)

    def _on_held(self, message: MarkerArray) -> None:
        held = [obstacle_of(one, UNMOVED) for one in message.markers if one.action == Marker.ADD]
        self.obstacles = {obstacle.name: obstacle for obstacle in held}


def named(obstacle: Obstacle, frame: str = "", source: str = "") -> Obstacle:
    """The obstacle, named after its values: a repeat adds nothing, and overwrites no other."""
    numbers = np.round([*obstacle.position, *obstacle.size, *obstacle.orientation], 4) + 0.0
    digest = zlib.crc32(f"{obstacle.shape} {frame} {numbers.tolist()}".encode())
    prefix = f"{source}/" if source else _FRAMED if frame else _FIXED
    return dataclasses.replace(obstacle, name=f"{prefix}{digest >> 1}")
