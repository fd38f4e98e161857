"""The shared parts of the runtime's interface to a robot's driver."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool

from zs_robot.control.controller import Controller
from zs_robot.control.status import InhibitReason
from zs_robot.errors import InputError
from zs_robot.ros import topics
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.messages.states import ClockMonitor, OdometryTracker, scan_from_message
from zs_robot.ros.process import dropping_undecodable

_DISCOVERY_TIME = 1.0  # s that DDS may take to show the other nodes
_OPEN_SPACE_TIME = 2.0  # s for which a declaration of open space holds


class DriverInterface(ABC):
    """Reads states and publishes commands. Times are seconds on the steady clock.

    Args:
        node: The runtime's node.
        msg_type: The message type of the commands.
        topic: The topic of the commands.
        hint: What to check if the driver expects another type, such as a parameter's name.
        state_topic: The topic whose stamps are compared with the node's clock.
    """

    estop_timeout: float | None = None
    """The silence on `estop` that stops the robot, if the robot's YAML sets one."""
    obstacles_timeout: float | None = None
    """The silence on `obstacles` that stops the robot, if the robot's YAML sets one."""

    def __init__(self, node: Node, msg_type: type, topic: str, hint: str, state_topic: str) -> None:
        self.on_clock_jump: Callable[[], None] = lambda: None
        """Called when the node's clock jumps back."""
        self._node, self._hint, self._clock_monitor = node, hint, ClockMonitor(state_topic)
        self._publisher = node.create_publisher(msg_type, topic, topics.RELIABLE)
        self._subscriptions: list[Any] = []
        self._connected, self._discovery_ends = False, time.monotonic() + _DISCOVERY_TIME

    @abstractmethod
    def state(self, now: float) -> tuple[Any, str]:
        """The arguments of `Controller.step`: a fresh state, or None and the reason."""

    @abstractmethod
    def age(self, now: float) -> float:
        """The age of the latest state."""

    @abstractmethod
    def send(self, command: Any) -> None:
        """Publish one tick's command."""

    def paused(self, state: Any, now: float) -> bool:
        """Whether the robot's time has stood still since the last tick, which is then left out."""
        return False

    def idle(self) -> None:
        """Note that this tick has no command."""
        return

    def refresh(self) -> None:
        """Do the work that need not be done in each tick. Called ten times a second."""
        return

    def set_map(self, raw: bytes) -> None:
        """Take a serialised `reward_map` message. A robot that uses no map ignores it."""
        return

    def inhibit_reason(self) -> InhibitReason | None:
        """The reason why no task may start now, if there is one."""
        connected = self._publisher.get_subscription_count() > 0
        if connected and not self._connected:
            self._discovery_ends = time.monotonic() + _DISCOVERY_TIME
        self._connected = connected
        if rival := self._rival(self._publisher):
            return rival
        discovering = time.monotonic() < self._discovery_ends
        return self._mismatch() or (
            InhibitReason("waiting", "looking for the controller") if discovering else None
        )

    def warning(self) -> str:
        """Any warning about the clocks or the wiring, for the status's `detail`."""
        wiring = "" if time.monotonic() < self._discovery_ends else self._wiring_warning()
        return "; ".join(filter(None, (self._clock_monitor.warning(), wiring)))

    def close(self) -> None:
        """Leave the topics, once the last commands have arrived."""
        self._publisher.wait_for_all_acked(Duration(seconds=0.2))
        self._node.destroy_publisher(self._publisher)
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _rival(self, publisher: Any) -> InhibitReason | None:
        """The reason to send nothing, if another node publishes on one of our topics."""
        if self._node.count_publishers(topic := publisher.topic_name) <= 1:
            return None
        names = [info.node_name for info in self._node.get_publishers_info_by_topic(topic)]
        names = sorted(set(names) - {self._node.get_name()}) or names[:1]
        return InhibitReason("blocked", f"another node publishes on {topic}: {', '.join(names)}")

    def _mismatch(self) -> InhibitReason | None:
        """The reason why the driver would misread the commands, or the runtime its states."""
        return None

    def _wiring_warning(self) -> str:
        """The reason why the commands would reach no driver, if they would not."""
        if self._connected:
            return ""
        topic = self._publisher.topic_name
        for info in self._node.get_subscriptions_info_by_topic(topic):
            return f"{info.node_name} wants {info.topic_type} on {topic}: check `{self._hint}`"
        return f"nobody listens on {topic}"

    def _subscribe(
        self, msg_type: type, topic: str, callback: Callable[[Any], None], qos: QoSProfile
    ) -> None:
        self._subscriptions.append(self._node.create_subscription(msg_type, topic, callback, qos))

    def _subscribe_polled(
        self,
        msg_type: type,
        topic: str,
        callback: Callable[[Any], None],
        qos: QoSProfile,
        executor_too: bool = False,
    ) -> Callable[[], None]:
        """Subscribe, and return a function that delivers the messages that have arrived.

        A tick calls it in place of a turn of rclpy's executor, which takes longer than a tick.
        """
        group = None if executor_too else _NeverExecuted()
        subscription = self._node.create_subscription(
            msg_type, topic, callback, qos, callback_group=group
        )
        self._subscriptions.append(subscription)

        def poll() -> None:
            with dropping_undecodable(self._node), subscription.handle:
                for _ in range(qos.depth):
                    if not (delivery := subscription.handle.take_message(msg_type, False)):
                        break
                    callback(delivery[0])

        return poll

    def _subscribe_to_scans(self, scans: "ScanInput") -> None:
        declaration = topics.open_space_topic(self._node)
        self._subscribe(Bool, declaration, scans.on_open_space, topics.BEST_EFFORT)
        self._subscribe(LaserScan, topics.SCAN, scans.on_scan, topics.BEST_EFFORT)

    def _check_clock(self, stamp: Any) -> None:
        if self._clock_monitor.update(stamp, 1e-9 * self._node.get_clock().now().nanoseconds):
            self.on_clock_jump()


class ScanInput:
    """Hands a mobile robot's `scan` to its controller, with the pose at which each was measured.

    A scan whose stamp is over `timeout` seconds behind that of `odometry` is dropped.
    """

    def __init__(
        self,
        controller: Controller,
        frames: Frames,
        odometry: OdometryTracker,
        timeout: float,
        open_space: bool,
    ) -> None:
        self.received_at = math.inf
        """The time of the last scan that was accepted. Infinite before the first."""
        self.late = False
        """Whether the last scan was dropped for its stamp."""
        self._controller, self._frames, self._odometry = controller, frames, odometry
        self._timeout, self._open_space, self._open_until = timeout, open_space, -math.inf

    def on_open_space(self, message: Bool) -> None:
        """Take the lidar's declaration that nothing is in range."""
        self._open_until = time.monotonic() + _OPEN_SPACE_TIME if message.data else -math.inf

    def on_scan(self, message: LaserScan) -> None:
        """Take a scan. One that is refused stops the robot."""
        pose, delay = self._odometry.pose_at(message.header.stamp)
        self.late = delay > self._timeout
        if self.late:
            return  # if the next ones are late too, the scan goes stale
        try:
            mount = self._frames.mount(message.header)
            open_space = self._open_space or time.monotonic() < self._open_until
            self._controller.set_scan(scan_from_message(message, open_space), pose, mount)
            self.received_at = time.monotonic()
        except InputError as error:
            self._controller.distrust(topics.SCAN, str(error))


class _NeverExecuted(ReentrantCallbackGroup):
    def can_execute(self, _: object) -> bool:
        return False
