"""The stop button, on the topic `estop`."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from zs_robot.ros import topics

_ECHOES = 3  # times that `hear_all` delivers one of our own messages
_PATIENCE = 2.0  # s for the runtime to hear false, before which it refuses to resume


class StopButton:
    """`press` and `release` may be called from any thread, and wait for nothing.

    The stop is latched, and only `release` ever sends false: not starting, and not ending.
    """

    def __init__(self, node: Node, complain: Callable[[str], None]) -> None:
        self._node, self._complain, self._lock = node, complain, threading.Lock()
        self._publisher = node.create_publisher(Bool, topics.ESTOP, topics.LATCHED)
        self._resume = node.create_client(Trigger, topics.RESUME)
        self._echoes: Counter[bool] = Counter()
        self._others_say = False
        self._deadline: float | None = None
        self._call: Any = None
        topics.hear_all(node, Bool, topics.ESTOP, self._hear)

    @property
    def held_elsewhere(self) -> bool:
        """Whether the last word of others was true, and any of them is still there."""
        return self._others_say and self._node.count_publishers(self._publisher.topic_name) > 1

    def press(self) -> None:
        """Stop the robot."""
        with self._lock:
            self._deadline = None
            self._publish(True)

    def release(self) -> None:
        """Resume, unless someone else's button is down: our false would overrule it."""
        with self._lock:
            if self.held_elsewhere:
                self._complain("another publisher holds estop: release that one first")
            else:
                self._others_say = False
                self._publish(False)
                self._deadline = time.monotonic() + _PATIENCE

    def refresh(self) -> None:
        """After a release, ask the runtime to resume until it has."""
        with self._lock:
            answer = self._call.result() if self._call and self._call.done() else None
            if self._deadline is None or (answer and answer.success):
                self._deadline = self._call = None
            elif time.monotonic() > self._deadline:
                self._complain(answer.message if answer else "zs_runtime did not resume")
                self._deadline = self._call = None
            elif (answer or not self._call) and self._resume.service_is_ready():
                self._call = self._resume.call_async(Trigger.Request())

    def _publish(self, pressed: bool) -> None:
        self._echoes[pressed] += _ECHOES
        self._publisher.publish(Bool(data=pressed))

    def _hear(self, message: Bool) -> None:
        with self._lock:
            if self._echoes[message.data]:
                self._echoes[message.data] -= 1
            else:
                self._others_say = message.data
