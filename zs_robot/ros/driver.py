"""What every link to a robot's driver has: a topic for commands, and an eye on the clocks."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile

from zs_robot.control.interlock import InhibitReason
from zs_robot.ros import topics
from zs_robot.ros.messages.states import ClockWatch
from zs_robot.ros.process import dropping_undecodable

_DISCOVERY = 1.0  # s for DDS to show who else is there


class Link(ABC):
    """`hint` names the parameter that chooses the type of the commands."""

    def __init__(self, node: Node, kind: type, topic: str, hint: str, state_topic: str) -> None:
        self.clock_jumped: Callable[[], None] = lambda: None
        """Called when the node's clock jumps back."""
        self._node, self._hint, self._clocks = node, hint, ClockWatch(state_topic)
        self._publisher = node.create_publisher(kind, topic, topics.RELIABLE)
        self._subscriptions: list[Any] = []
        self._heard, self._settled_at = False, time.monotonic() + _DISCOVERY

    @abstractmethod
    def state(self, now: float) -> tuple[np.ndarray | None, str]:
        """The robot's state if it is fresh, and else why there is none."""

    @abstractmethod
    def age(self, now: float) -> float:
        """Of the state, in seconds."""

    @abstractmethod
    def send(self, command: np.ndarray) -> None:
        """Publish one tick's command."""

    @abstractmethod
    def _misfit(self) -> InhibitReason | None:
        """Why the driver would misread our commands, or we its states."""

    def rest(self) -> None:
        """Note that no commands are being sent."""
        return

    def inhibit_reason(self) -> InhibitReason | None:
        """Why commanding must not begin now, if it must not."""
        heard = self._publisher.get_subscription_count() > 0
        if heard and not self._heard:
            self._settled_at = time.monotonic() + _DISCOVERY
        self._heard = heard
        if self._node.count_publishers(topic := self._publisher.topic_name) > 1:
            names = [info.node_name for info in self._node.get_publishers_info_by_topic(topic)]
            names = sorted(set(names) - {self._node.get_name()}) or names[:1]
            return InhibitReason(
                "blocked", f"another node publishes on {topic}: {', '.join(names)}"
            )
        settling = time.monotonic() < self._settled_at
        return self._misfit() or (
            InhibitReason("waiting", "looking for the controller") if settling else None
        )

    def remark(self) -> str:
        """What is wrong with the clocks, and why commands would go unheard."""
        settling = time.monotonic() < self._settled_at
        return "; ".join(filter(None, (self._clocks.remark(), "" if settling else self._unheard())))

    def close(self) -> None:
        """Leave the topics, once the last commands have arrived."""
        self._publisher.wait_for_all_acked(Duration(seconds=0.2))
        self._node.destroy_publisher(self._publisher)
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _unheard(self) -> str:
        if self._heard:
            return ""
        topic = self._publisher.topic_name
        for info in self._node.get_subscriptions_info_by_topic(topic):
            return f"{info.node_name} wants {info.topic_type} on {topic}: check `{self._hint}`"
        return f"nobody listens on {topic}"

    def _listen(self, kind: type, topic: str, take: Callable[[Any], None], qos: Any) -> None:
        self._subscriptions.append(self._node.create_subscription(kind, topic, take, qos))

    def _watch_clock(self, stamp: Any) -> None:
        if self._clocks.update(stamp, 1e-9 * self._node.get_clock().now().nanoseconds):
            self.clock_jumped()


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
