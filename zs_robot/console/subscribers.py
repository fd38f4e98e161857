"""The latest of all that the runtime, the robot and pretraining publish."""

import math
import time
from collections import deque
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState, LaserScan
from std_msgs.msg import Float32MultiArray
from visualization_msgs.msg import Marker, MarkerArray

from zs_robot.ros import topics
from zs_robot.ros.client import values_of

HISTORY = 60.0
"""Seconds for which errors and tick times are kept."""
_SILENCE = 1.0  # s
_RATION = 4  # messages a frame: joints may be split over several
_NEWEST = QoSProfile(depth=_RATION, reliability=ReliabilityPolicy.BEST_EFFORT)


def number(values: dict[str, str], key: str) -> float:
    """A value as a number. One that is missing, or is not finite, is NaN."""
    try:
        value = float(values.get(key, "nan"))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


class Subscribers:
    """Times are seconds on the steady clock."""

    def __init__(self, node: Node) -> None:
        self.status: dict[str, str] = {}
        self.diagnostics: dict[str, str] = {}
        self.progress: dict[str, str] = {}
        self.status_at = self.progress_at = -math.inf
        self.errors: deque[tuple[float, float]] = deque(maxlen=round(30 * HISTORY))
        self.ticks: deque[tuple[float, float, float]] = deque(maxlen=round(HISTORY))
        self.task_vector: np.ndarray | None = None
        self.identity = ""
        """Of the model that made the task vector."""
        self.markers: dict[str, np.ndarray] = {}
        """The points of each of the runtime's markers, by `ns`."""
        self.joint_states: deque[Any] = deque(maxlen=_RATION)
        self.odometry: deque[Any] = deque(maxlen=_RATION)
        self.scan: Any = None
        self.reward_map: Any = None
        self._runtime = ("", "")  # as it signs itself: /diagnostics is shared by all namespaces
        self._ration = _Ration()
        for kind, topic, callback, profile in (
            (DiagnosticStatus, topics.STATUS, self._on_status, topics.LATCHED),
            (DiagnosticStatus, topics.PROGRESS, self._on_progress, topics.LATCHED),
            (Float32MultiArray, topics.TASK_VECTOR, self._on_vector, topics.LATCHED),
            (MarkerArray, topics.MARKERS, self._on_markers, topics.LATCHED),
            (DiagnosticArray, "/diagnostics", self._on_diagnostics, topics.BEST_EFFORT),
            (LaserScan, topics.SCAN, lambda scan: setattr(self, "scan", scan), _NEWEST),
        ):
            node.create_subscription(kind, topic, callback, profile)
        for kind, topic, keep in (
            (JointState, topics.JOINT_STATES, lambda state: self.joint_states.append(state)),
            (Odometry, topics.ODOM, lambda odom: self.odometry.append(odom)),
        ):
            node.create_subscription(kind, topic, keep, _NEWEST, callback_group=self._ration)
        topics.hear_all(
            node, OccupancyGrid, topics.REWARD_MAP, lambda grid: setattr(self, "reward_map", grid)
        )

    @property
    def online(self) -> bool:
        """Whether the runtime has been heard just now."""
        return time.monotonic() < self.status_at + _SILENCE

    @property
    def has_task(self) -> bool:
        """Whether the runtime is pursuing a task, or holding its end."""
        measured = not math.isnan(number(self.status, "error_m"))
        return self.online and (measured or self.status["message"] == "running")

    def admit_states(self) -> None:
        """Let a few more states in. A driver sends far more than a page can show."""
        self._ration.left = _RATION

    def _on_status(self, message: DiagnosticStatus) -> None:
        self.status, self.status_at = values_of(message), time.monotonic()
        self._runtime = message.name, message.hardware_id
        if not math.isnan(error := number(self.status, "error_m")):
            self.errors.append((self.status_at, error))

    def _on_progress(self, message: DiagnosticStatus) -> None:
        self.progress, self.progress_at = values_of(message), time.monotonic()

    def _on_vector(self, message: Float32MultiArray) -> None:
        self.task_vector = np.array(message.data, np.float32)
        self.identity = "".join(dimension.label for dimension in message.layout.dim[:1])

    def _on_markers(self, message: MarkerArray) -> None:
        for marker in message.markers:
            points = marker.points if marker.action == Marker.ADD else []
            self.markers[marker.ns] = np.reshape([(p.x, p.y, p.z) for p in points], (-1, 3))

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for entry in message.status:
            if (entry.name, entry.hardware_id) == self._runtime:
                figures = self.diagnostics = values_of(entry)
                mean, longest = number(figures, "tick_mean_ms"), number(figures, "tick_max_ms")
                self.ticks.append((time.monotonic(), mean, longest))


class _Ration(ReentrantCallbackGroup):
    """Its subscriptions are left alone once `left` messages have been taken."""

    left = 0

    def can_execute(self, _: object) -> bool:
        return self.left > 0

    def beginning_execution(self, _: object) -> bool:
        self.left -= 1
        return True
