"""A subscription that a tick can read for itself, without a turn of the executor."""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile

from zs_robot.ros.process import dropping_undecodable


class PollingSubscriber:
    """Unless it is `quiet`, the executor delivers its messages too, as they come.

    Each turn of rclpy's executor lists all that the node has, which takes longer than a tick.
    """

    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        take: Callable[[Any], None],
        qos: QoSProfile,
        quiet: bool,
    ) -> None:
        self._node, self._kind, self._take, self._depth = node, kind, take, qos.depth
        group = _Unserved() if quiet else None
        self.subscription = node.create_subscription(kind, topic, take, qos, callback_group=group)

    def empty(self) -> None:
        """Deliver what has come."""
        with dropping_undecodable(self._node), self.subscription.handle:
            for _ in range(self._depth):
                if not (delivery := self.subscription.handle.take_message(self._kind, False)):
                    break
                self._take(delivery[0])


class _Unserved(ReentrantCallbackGroup):
    def can_execute(self, _: object) -> bool:
        return False
