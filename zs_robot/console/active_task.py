"""The task and the overlay in force, overheard on their topics, whoever sent them."""

import contextlib
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import PointStamped, PoseStamped
from nav_msgs.msg import Path
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float64, Header, String

from zs_robot.errors import InputError
from zs_robot.ros import topics
from zs_robot.ros.input_queue import QueuedMessage
from zs_robot.ros.messages import task_messages
from zs_robot.ros.messages.frames import Placement
from zs_robot.ros.reporting import stamp_text
from zs_robot.tasks.task_file import Sendable
from zs_robot.tasks.types import Overlay

_OFFERS = 4  # messages kept until the status says which the runtime took
_HELD_LAG = 8.0  # s within which the runtime repeats an overlay that it has taken


class ActiveTask:
    """`task` is None for one that was sent before the console started, or is not a message."""

    def __init__(self, node: Node) -> None:
        self.task: Sendable | None = None
        self.overlay: Overlay | None = None
        self.task_id = 0
        """The status's, as of the last refresh."""
        self.missed = False
        """Whether the task is one that was sent before the console started."""
        self._offers: dict[str, QueuedMessage] = {}
        self._new_overlay: QueuedMessage | None = None
        self._held: QueuedMessage | None = None
        self._stamp: str | None = None
        self._confirm_at = math.inf  # when an overheard overlay gives way to the runtime's own
        for kind, topic, read in (
            (PointStamped, topics.GOAL_POINT, task_messages.goal_from_point),
            (PoseStamped, topics.GOAL_POSE, task_messages.goal_from_pose),
            (Path, topics.PATH, partial(task_messages.path_from_poses, speed=1.0)),
            (PointCloud2, topics.REWARD_SAMPLES, task_messages.samples_from_cloud),
        ):
            topics.hear_once(node, kind, topic, partial(self._on_task, read, kind))
        topics.hear_once(node, PointCloud2, topics.REWARD_OVERLAY, self._on_overlay)
        node.create_subscription(
            PointCloud2, topics.HELD_OVERLAY, self._on_held, topics.LATCHED, raw=True
        )
        for kind, topic in ((Float64, topics.REWARD_FEEDBACK), (String, topics.IMITATE)):
            topics.hear_once(node, kind, topic, lambda _: self._offers.clear())

    def refresh(self, status: dict[str, str], place: Callable[[Header], Placement]) -> None:
        """Read the message that the status names, once it has come."""
        if "task_id" in status:
            self._follow_task(int(status["task_id"]), status.get("accepted_stamp", ""), place)
        if time.monotonic() > self._confirm_at:
            self.overlay, self._new_overlay, self._confirm_at = None, self._held, math.inf
        order, self._new_overlay = self._new_overlay, None
        if order:
            with contextlib.suppress(InputError):  # the runtime says why it refuses it
                overlay = _read(order, place)
                self.overlay = overlay if len(overlay.rewards) else None

    def _follow_task(self, task_id: int, stamp: str, place: Callable[[Header], Placement]) -> None:
        if task_id != self.task_id:
            self.task, self.missed = None, self._stamp is None
        if (self.task is None or stamp != self._stamp) and stamp in self._offers:
            with contextlib.suppress(InputError):
                self.task, self.missed = _read(self._offers.pop(stamp), place), False
        self.task_id, self._stamp = task_id, stamp

    def _on_task(self, read: Callable[..., Sendable], kind: type, raw: bytes) -> None:
        order = QueuedMessage(read, kind, raw)
        recent = list(self._offers.items())[1 - _OFFERS :]
        self._offers = dict(recent) | {stamp_text(order.header): order}

    def _on_overlay(self, raw: bytes) -> None:
        self._new_overlay = QueuedMessage(task_messages.overlay_from_cloud, PointCloud2, raw)
        self._confirm_at = time.monotonic() + _HELD_LAG

    def _on_held(self, raw: bytes) -> None:
        """The runtime's own overlay. It lags, so one that was just overheard comes first."""
        self._held = QueuedMessage(task_messages.overlay_from_cloud, PointCloud2, raw)
        if self._confirm_at == math.inf:
            self._new_overlay = self._held


def _read(order: QueuedMessage, place: Callable[[Header], Placement]) -> Any:
    return order.read(deserialize_message(order.raw, order.kind), place(order.header))
