"""Sends a task to a running `zs_runtime`, and follows it to its end."""

import array
import os
import threading
import time
from collections import deque
from dataclasses import dataclass

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2, PointField
from std_srvs.srv import Trigger

from zs_robot.errors import InputError
from zs_robot.messages.point_cloud import FIELDS
from zs_robot.ros import topics
from zs_robot.ros.reporting import stamp_text
from zs_robot.tasks.kinds import Goal, RewardSamples, Samples

_RESEND_PERIOD = 2.0  # s; the same task again changes nothing, so this is harmless


@dataclass(frozen=True)
class Ending:
    """How a task ended."""

    reached: bool
    text: str


def point_message(goal: Goal) -> PointStamped:
    """A goal as a message."""
    message = PointStamped()
    message.point.x, message.point.y, message.point.z = goal.position.tolist()
    return message


def cloud_message(samples: Samples, kind: type[np.floating] = np.float64) -> PointCloud2:
    """Samples as a message. Single precision would lose small differences of large rewards."""
    table = np.column_stack([samples.positions, samples.rewards]).astype(kind)
    datatype = {4: PointField.FLOAT32, 8: PointField.FLOAT64}[table.itemsize]
    fields = [
        PointField(name=name, offset=table.itemsize * index, datatype=datatype, count=1)
        for index, name in enumerate(FIELDS)
    ]
    return PointCloud2(
        height=1,
        width=len(table),
        fields=fields,
        point_step=table.itemsize * len(FIELDS),
        row_step=table.nbytes,
        data=array.array("B", table.tobytes()),
    )


class Client(Node):
    """It gives up on a runtime that is silent for `timeout` seconds."""

    def __init__(self, ending: threading.Event, namespace: str, timeout: float) -> None:
        super().__init__(f"zs_client_{os.getpid()}", namespace=namespace)
        self._ending, self._timeout = ending, timeout
        self._statuses: deque[DiagnosticStatus] = deque()
        self._goals = self.create_publisher(PointStamped, topics.GOAL_POINT, topics.RELIABLE)
        self._clouds = self.create_publisher(PointCloud2, topics.REWARD_SAMPLES, topics.RELIABLE)
        self._cancel = self.create_client(Trigger, topics.CANCEL)
        self.create_subscription(
            DiagnosticStatus, topics.STATUS, lambda s: self._statuses.append(s), topics.LATCHED
        )

    def perform(self, task: Goal | RewardSamples, frame: str = "") -> Ending:
        """Send `task` and wait for its end. A signal cancels it."""
        self._wait_until_ready()
        try:
            return self._follow(self._send(task, frame))
        except KeyboardInterrupt:
            rclpy.spin_until_future_complete(
                self, self._cancel.call_async(Trigger.Request()), None, 2
            )
            raise

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + self._timeout
        while (status := self._next_status())["message"] == "waiting":
            if time.monotonic() > deadline:
                raise InputError(f"zs_runtime is still waiting: {status['detail']}")

    def _send(self, task: Goal | RewardSamples, frame: str) -> dict[str, str]:
        publisher = self._goals if isinstance(task, Goal) else self._clouds
        message = point_message(task) if isinstance(task, Goal) else cloud_message(task)
        message.header.frame_id, message.header.stamp = frame, self.get_clock().now().to_msg()
        stamp, deadline, due = stamp_text(message.header), time.monotonic() + self._timeout, 0.0
        status = {"detail": "no time was allowed"}
        while time.monotonic() < deadline:
            if time.monotonic() >= due and publisher.get_subscription_count():
                publisher.publish(message)
                due = time.monotonic() + _RESEND_PERIOD
            status = self._next_status()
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
            status = self._next_status()
        if status["task_id"] != task_id:
            return Ending(False, "replaced by another task")
        if status["message"] == "idle":
            return Ending(False, "cancelled")
        error = (
            "" if status["error_m"] == "nan" else f"error {1000 * float(status['error_m']):.1f} mm"
        )
        remarks = ", ".join(remark for remark in (status["detail"], error) if remark)
        return Ending(status["message"] == "reached", f"{status['message']}: {remarks}")

    def _next_status(self) -> dict[str, str]:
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
        status = self._statuses.popleft()
        return {"message": status.message} | {pair.key: pair.value for pair in status.values}
