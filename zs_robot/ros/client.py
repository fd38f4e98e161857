"""Sends a task to a running `zs_runtime`, and follows it to its end."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Trigger

from zs_robot.errors import InputError
from zs_robot.model.psiphi.networks import index_of
from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros import topics
from zs_robot.ros.reporting import stamp_text
from zs_robot.ros.sender import Sender
from zs_robot.tasks.kinds import Overlay
from zs_robot.tasks.task_file import Sendable, TaskFile

_RESEND_PERIOD = 2.0  # s; the same task again changes nothing, so this is harmless


@dataclass(frozen=True)
class Ending:
    """How a task ended."""

    reached: bool
    text: str


def values_of(status: DiagnosticStatus) -> dict[str, str]:
    """A status's values by name, and its `message`."""
    return {pair.key: pair.value for pair in status.values} | {"message": status.message}


class Client(Node):
    """It gives up on a runtime that is silent for `timeout` seconds."""

    def __init__(self, ending: threading.Event, namespace: str, timeout: float) -> None:
        super().__init__(f"zs_client_{os.getpid()}", namespace=namespace)
        self.sender = Sender(self)
        self._ending, self._timeout = ending, timeout
        self._statuses: deque[DiagnosticStatus] = deque()
        self._cancel = self.create_client(Trigger, topics.CANCEL)
        self.create_subscription(
            DiagnosticStatus, topics.STATUS, lambda s: self._statuses.append(s), topics.LATCHED
        )

    def wait_until_ready(self) -> dict[str, str]:
        """The runtime's status, once it has the robot's state."""
        deadline = time.monotonic() + self._timeout
        while (status := self.next_status())["message"] == "waiting":
            if time.monotonic() > deadline:
                raise InputError(f"zs_runtime is still waiting: {status['detail']}")
        return status

    def perform(self, file: TaskFile, frame: str = "") -> Ending:
        """Send the obstacles, the overlay and then the task, and wait for that to end.

        A signal cancels the task.
        """
        self.wait_until_ready()
        if file.obstacles:
            self._furnish(file.obstacles, frame)
        if file.overlay:
            self._send_overlay(file.overlay, frame)
        if file.task is None:
            return Ending(True, "sent")
        with self._cancelling_on_signal():
            return self._follow(self._send(file.task, frame))

    def imitate(self, name: str) -> Ending:
        """Name a demonstrator, and wait for that task to end. A signal cancels it."""
        status = self.wait_until_ready()
        known = [one for one in status.get("demonstrators", "").split(",") if one]
        name = known[index_of(name, known)]
        publisher = self.create_publisher(String, topics.IMITATE, topics.RELIABLE)
        deadline = time.monotonic() + self._timeout
        with self._cancelling_on_signal():
            while status["imitating"] != name:
                if status["message"] in ("stopped", "fault") or time.monotonic() > deadline:
                    raise InputError(f"zs_runtime did not take the task ({status['detail']})")
                publisher.publish(String(data=name))
                status = self.next_status()
            return self._follow(status)

    def next_status(self) -> dict[str, str]:
        """The next status to come. Raises KeyboardInterrupt on a signal."""
        deadline = time.monotonic() + self._timeout
        while not self._statuses:
            if self._ending.is_set():
                raise KeyboardInterrupt
            if time.monotonic() > deadline:
                raise InputError(
                    f"nothing on {self.resolve_topic_name(topics.STATUS)} for {self._timeout:g} s: "
                    "is zs_runtime running, with the same ROS_DOMAIN_ID?"
                )
            rclpy.spin_once(self, timeout_sec=0.1)
        return values_of(self._statuses.popleft())

    @contextmanager
    def _cancelling_on_signal(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            cancelled = self._cancel.call_async(Trigger.Request())
            rclpy.spin_until_future_complete(self, cancelled, None, 2)
            raise

    def _furnish(self, obstacles: Sequence[Obstacle], frame: str) -> None:
        names = self.sender.rearrange(obstacles, frame=frame)
        deadline = time.monotonic() + self._timeout
        while not self.sender.holds(names):
            detail = self.next_status()["detail"]
            if time.monotonic() > deadline:
                raise InputError(f"zs_runtime did not take the obstacles ({detail})")

    def _send_overlay(self, overlay: Overlay, frame: str) -> None:
        publisher, message = self.sender.prepare(overlay, frame)
        deadline = time.monotonic() + self._timeout
        while not self._runtime_hears(publisher):
            if time.monotonic() > deadline:
                raise InputError(f"zs_runtime does not listen on {publisher.topic_name}")
            self.next_status()
        publisher.publish(message)
        publisher.wait_for_all_acked(Duration(seconds=self._timeout))

    def _runtime_hears(self, publisher: Any) -> bool:
        """A console listens too, so that there is a subscription proves nothing."""
        listeners = self.get_subscriptions_info_by_topic(publisher.topic_name)
        matched = publisher.get_subscription_count() >= len(listeners)
        return matched and any(listener.node_name == "zs_runtime" for listener in listeners)

    def _send(self, task: Sendable, frame: str) -> dict[str, str]:
        publisher, message = self.sender.prepare(task, frame)
        stamp, deadline, due = stamp_text(message.header), time.monotonic() + self._timeout, 0.0
        status = {"detail": "no time was allowed"}
        while time.monotonic() < deadline:
            if time.monotonic() >= due and publisher.get_subscription_count():
                publisher.publish(message)
                due = time.monotonic() + _RESEND_PERIOD
            status = self.next_status()
            if status.get("accepted_stamp") == stamp:
                return status
            if status.get("rejected_stamp") == stamp:
                raise InputError(f"refused: {status['rejected']}")
        raise InputError(
            f"zs_runtime did not answer on {publisher.topic_name} ({status['detail']})"
        )

    def _follow(self, status: dict[str, str]) -> Ending:
        task_id = status["task_id"]
        while status["task_id"] == task_id and status["message"] in ("running", "waiting"):
            status = self.wait_until_ready()
        if status["task_id"] != task_id:
            return Ending(False, "replaced by another task")
        if status["message"] == "idle":
            return Ending(False, "cancelled")
        error = (
            "" if status["error_m"] == "nan" else f"error {1000 * float(status['error_m']):.1f} mm"
        )
        remarks = ", ".join(remark for remark in (status["detail"], error) if remark)
        return Ending(status["message"] == "reached", f"{status['message']}: {remarks}")
