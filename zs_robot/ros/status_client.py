"""A node that reads the runtime's status and can cancel. It imports little, and so starts soon."""

import os
import threading
import time
from collections import deque
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from std_srvs.srv import Trigger

from zs_robot.errors import InputError
from zs_robot.ros import topics
from zs_robot.ros.commands import values_of


class StatusClient(Node):
    """Gives up on a runtime that is silent for `timeout` seconds."""

    def __init__(self, ending: threading.Event, namespace: str, timeout: float) -> None:
        name = f"zs_client_{os.getpid()}"
        super().__init__(name, namespace=namespace, start_parameter_services=False)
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

    def cancel(self, timeout: float) -> bool:
        """Drop the task, whoever gave it. Return whether the runtime confirmed in time."""
        return self._call(self._cancel, timeout) is not None

    def resume(self) -> None:
        """Release a latched stop or fault. Raises InputError while its cause lasts."""
        response = self._call(self.create_client(Trigger, topics.RESUME), self._timeout)
        if response is None:
            raise InputError("zs_runtime did not answer")
        if not response.success:
            raise InputError(f"refused: {response.message}")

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

    def _call(self, client: Any, timeout: float) -> Any:
        """A Trigger service's response, or None if none comes in time."""
        deadline = time.monotonic() + timeout
        while not client.service_is_ready():  # wait_for_service looks only every 0.25 s
            if time.monotonic() > deadline:
                return None
            time.sleep(0.005)
        call = client.call_async(Trigger.Request())
        rclpy.spin_until_future_complete(self, call, None, timeout)
        return call.result()
