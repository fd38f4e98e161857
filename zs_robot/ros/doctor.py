"""`zs-robot doctor`: checks a live system's wiring. It publishes no commands."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy

from zs_robot.ros import parameters
from zs_robot.ros.adapter import adapter_of
from zs_robot.ros.messages.states import ClockMonitor, JointTracker
from zs_robot.ros.ros2_control import ControllerState

_DISCOVERY_TIME = 8.0  # s; DDS can take several to find a driver


class Finding(NamedTuple):
    """The result of one check. `good` is None if the check could not be made."""

    subject: str
    good: bool | None
    text: str


class Checks(ABC):
    """The checks of one kind of robot. A subclass subscribes to the driver's topics when made."""

    def __init__(self, node: Node, state_topic: str) -> None:
        self.arrivals: list[float] = []
        """The time at which each state arrived, in seconds on the steady clock."""
        self._node, self._clock_monitor = node, ClockMonitor(state_topic)

    @abstractmethod
    def findings(self) -> list[Finding]:
        """Judge what has been received."""

    def controllers(self) -> list[str]:
        """The full names of the ros2_control controllers that must be active."""
        return []

    def _note_state(self, stamp: Any) -> None:
        self.arrivals.append(time.monotonic())
        self._clock_monitor.update(stamp, 1e-9 * self._node.get_clock().now().nanoseconds)

    def _timing_findings(self, timeout: float) -> Iterator[Finding]:
        """The states' rate and stamps, if any states came."""
        if self.arrivals:
            yield rate_finding("state rate", self.arrivals, timeout)
            if (warning := self._clock_monitor.warning()) or self._clock_monitor.stamped:
                yield Finding("clock", not warning, warning or "stamps agree")
            else:
                yield Finding("clock", None, "the states have no stamps")

    def _source_finding(self, subject: str, topic: str, msg_type: type) -> Finding:
        """Whether a node publishes this type on the topic."""
        topic = self._node.resolve_topic_name(topic)
        return _peer_finding(
            subject, topic, self._node.get_publishers_info_by_topic(topic), msg_type
        )

    def _command_findings(self, topic: str, msg_type: type, commander: str) -> Iterator[Finding]:
        """Whether the driver would receive commands from the node `commander`, and no other."""
        topic = self._node.resolve_topic_name(topic)
        listeners = self._node.get_subscriptions_info_by_topic(topic)
        yield _peer_finding("command topic", topic, listeners, msg_type)
        latched = DurabilityPolicy.TRANSIENT_LOCAL
        incompatible = [
            info.node_name for info in listeners if info.qos_profile.durability == latched
        ]
        text = (
            f"{', '.join(incompatible)} hears only latched publishers"
            if incompatible
            else "compatible"
        )
        yield Finding(
            "QoS", not incompatible if listeners else None, text if listeners else "no listener"
        )
        senders = [info.node_name for info in self._node.get_publishers_info_by_topic(topic)]
        alone = len(senders) <= 1 and all(name.startswith(commander) for name in senders)
        yield Finding("other commanders", alone, "none" if alone else ", ".join(senders))


class Doctor(Node):
    """Takes the parameters of `zs_runtime`, and so checks what that node would meet."""

    def __init__(self) -> None:
        super().__init__("zs_doctor")
        parameters.declare(self, parameters.RuntimeParameters)
        settings = parameters.read(self, parameters.RuntimeParameters)
        robot = settings.load_model().robot
        self._checks = adapter_of(robot.description.kind).checks(self, settings, robot)
        self._controllers: dict[str, ControllerState] = {}

    def examine(self, seconds: float, ending: threading.Event) -> list[Finding]:
        """Wait for the first state, listen for `seconds` more, and then judge."""

        def listen() -> None:
            if ending.is_set():
                raise KeyboardInterrupt
            rclpy.spin_once(self, timeout_sec=0.05)
            self._poll_controllers()

        end = time.monotonic() + _DISCOVERY_TIME
        while not self._checks.arrivals and time.monotonic() < end:
            listen()
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            listen()
        return [*self._checks.findings(), *self._controller_findings()]

    def _poll_controllers(self) -> None:
        for name in set(self._checks.controllers()) - self._controllers.keys():
            self._controllers[name] = ControllerState(self, name)
            self._controllers[name].subscribe_to_diagnostics()
        for controller in self._controllers.values():
            controller.poll()

    def _controller_findings(self) -> Iterator[Finding]:
        for name, controller in self._controllers.items():
            if state := controller.poll():
                objection = controller.objection(state)
                yield Finding("controller", not objection, objection or f"{name} is active")
            else:
                text = f"nothing says whether {name} is active: an inactive one listens too"
                yield Finding("controller", None, text)


def rate_finding(subject: str, arrivals: Sequence[float], timeout: float) -> Finding:
    """Whether messages came with no gap as long as `timeout` seconds."""
    if len(arrivals) < 2:
        return Finding(subject, False, "too few messages came to tell")
    gaps = np.diff(arrivals)
    longest = max(gaps.max(), time.monotonic() - arrivals[-1])
    text = f"{1 / gaps.mean():.0f} Hz; longest gap {longest:.3f} s, of {timeout:g} s allowed"
    return Finding(subject, bool(longest < timeout), text)


def joint_names_finding(tracker: JointTracker) -> Finding:
    """Whether `joint_states` has named every joint."""
    complete = math.isfinite(tracker.age(time.monotonic()))
    return Finding("joint names", complete, "all found" if complete else tracker.absence())


def _peer_finding(subject: str, topic: str, peers: list[Any], msg_type: type) -> Finding:
    expected = f"{msg_type.__module__.partition('.')[0]}/msg/{msg_type.__name__}"
    if not peers:
        return Finding(subject, False, f"nobody is on {topic}")
    for peer in peers:
        if peer.topic_type != expected:
            return Finding(subject, False, f"{topic} is {peer.topic_type}, and must be {expected}")
    return Finding(subject, True, f"{topic}: {', '.join(peer.node_name for peer in peers)}")
