"""A service that is asked the same question again and again, without waiting for it."""

import math
import time
from typing import Any

from rclpy.node import Node
from rclpy.task import Future

_PERIOD = 0.5  # s between questions
_PATIENCE = 2.0  # s after which a question counts as lost


class ServicePoller:
    """Call `poll` often, and `close` at the end."""

    def __init__(self, node: Node, kind: Any, name: str, **fields: object) -> None:
        self._node, self._request = node, kind.Request(**fields)
        self._client = node.create_client(kind, name)
        self._response: Any = None
        self._question: Future | None = None
        self._asked_at = -math.inf

    @property
    def available(self) -> bool:
        """Whether a node offers the service."""
        return bool(self._client.service_is_ready())

    def poll(self) -> Any:
        """The latest response. None if nobody offers the service, or it has not yet answered."""
        if not self.available:
            self._response = None
            return None
        if self._question and self._question.done():
            self._response, self._question = self._question.result(), None
        if time.monotonic() > self._asked_at + (_PATIENCE if self._question else _PERIOD):
            if self._question:
                self._client.remove_pending_request(self._question)
            self._question = self._client.call_async(self._request)
            self._asked_at = time.monotonic()
        return self._response

    def close(self) -> None:
        """Leave the service."""
        self._node.destroy_client(self._client)
