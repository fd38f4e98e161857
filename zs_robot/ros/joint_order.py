"""Asks a ros2_control controller in which order it reads its commands."""

import math
import time

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.task import Future

_ASKING_PERIOD = 1.0  # s


class JointOrder:
    """Reads the `joints` parameter of the node that owns the command topic, again and again."""

    def __init__(self, node: Node, topic: str) -> None:
        self.controller = node.resolve_topic_name(topic).rpartition("/")[0]
        self.client = node.create_client(GetParameters, f"{self.controller}/get_parameters")
        self._joints: list[str] | None = None
        self._question: Future | None = None
        self._asked_at = -math.inf

    def poll(self) -> list[str] | None:
        """The latest answer. Empty if there is nobody to ask; None while the first is awaited."""
        if not self.client.service_is_ready():
            self._joints = None
            return []
        if self._question and self._question.done():
            values = self._question.result().values
            self._joints, self._question = (
                list(values[0].string_array_value) if values else [],
                None,
            )
        if time.monotonic() > self._asked_at + _ASKING_PERIOD:
            if self._question:
                self.client.remove_pending_request(self._question)
            self._question = self.client.call_async(GetParameters.Request(names=["joints"]))
            self._asked_at = time.monotonic()
        return self._joints

    def objection(self, theirs: list[str], ours: list[str]) -> str:
        """Why commands in our order would be misread, if they would."""
        if not theirs or theirs == ours:
            return ""
        return (
            f"the joint order of {self.controller} is {', '.join(theirs)}, "
            f"and must be {', '.join(ours)}"
        )
