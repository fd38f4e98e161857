"""An operator's end of the task and obstacle topics, for the console and the command line."""

import dataclasses
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped, PoseStamped
from nav_msgs.msg import Path as PathMessage
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import Marker, MarkerArray

from zs_robot.messages.frames import UNMOVED
from zs_robot.messages.markers import obstacle_of
from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros import outgoing, topics
from zs_robot.tasks.kinds import Goal, Overlay, Path
from zs_robot.tasks.task_file import Sendable

_FIXED, _FRAMED = "operator/", "operator_framed/"  # the latter may move with their frame


def is_ours(obstacle: Obstacle) -> bool:
    """Whether an operator has placed it. The others are for their own publishers to remove."""
    return obstacle.name.startswith((_FIXED, _FRAMED))


class Sender:
    """It keeps no obstacles of its own: the runtime does, so they outlast this process."""

    def __init__(self, node: Node) -> None:
        self.obstacles: dict[str, Obstacle] = {}
        """Those that the runtime holds, by name."""
        self._node = node
        self._publishers = {
            topic: node.create_publisher(kind, topic, topics.RELIABLE)
            for topic, kind in (
                (topics.GOAL_POINT, PointStamped),
                (topics.GOAL_POSE, PoseStamped),
                (topics.PATH, PathMessage),
                (topics.REWARD_SAMPLES, PointCloud2),
                (topics.REWARD_OVERLAY, PointCloud2),
            )
        }
        self._markers = node.create_publisher(MarkerArray, topics.OBSTACLES, topics.LATCHED)
        node.create_subscription(MarkerArray, topics.HELD_OBSTACLES, self._on_held, topics.LATCHED)

    def prepare(self, task: Sendable | Overlay, frame: str = "") -> tuple[Any, Any]:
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

    def send(self, task: Sendable | Overlay) -> None:
        """Publish a task or an overlay."""
        publisher, message = self.prepare(task)
        publisher.publish(message)

    def rearrange(
        self, add: Iterable[Obstacle] = (), remove: Iterable[Obstacle] = (), frame: str = ""
    ) -> list[str]:
        """Add and remove obstacles in one step, and give the names of those added.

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

    def holds(self, names: Iterable[str]) -> bool:
        """Whether the runtime has taken these obstacles."""
        return self.obstacles.keys() >= set(names)

    def _on_held(self, message: MarkerArray) -> None:
        held = [obstacle_of(one, UNMOVED) for one in message.markers if one.action == Marker.ADD]
        self.obstacles = {obstacle.name: obstacle for obstacle in held}


def named(obstacle: Obstacle, frame: str = "") -> Obstacle:
    """Its id comes from its values: a repeat adds nothing, and no sender overwrites another."""
    numbers = np.round([*obstacle.position, *obstacle.size, *obstacle.orientation], 4) + 0.0
    digest = zlib.crc32(f"{obstacle.shape} {frame} {numbers.tolist()}".encode())
    return dataclasses.replace(obstacle, name=f"{_FRAMED if frame else _FIXED}{digest >> 1}")
