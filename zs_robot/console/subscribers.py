"""The console's subscriptions: the latest message of each topic, and the task in force."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PointStamped, PoseStamped
from nav_msgs.msg import OccupancyGrid, Odometry, Path
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu, JointState, LaserScan, PointCloud2
from std_msgs.msg import Float32MultiArray, Float64, Header, String
from visualization_msgs.msg import Marker, MarkerArray

from zs_robot.errors import InputError
from zs_robot.ros import topics
from zs_robot.ros.commands import stamp_text, values_of
from zs_robot.ros.input_queue import QueuedMessage, decode
from zs_robot.ros.messages import paths, task_messages
from zs_robot.ros.messages.frames import Placement
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.task_file import Sendable
from zs_robot.tasks.types import Overlay

HISTORY = 60.0
"""Seconds for which errors and tick times are kept."""
_SILENCE = 1.0  # s
_STATES_PER_FRAME = 4  # joints may be split over several messages
_NEWEST = QoSProfile(depth=_STATES_PER_FRAME, reliability=ReliabilityPolicy.BEST_EFFORT)
_CANDIDATES = 4  # task messages kept until the status says which one was accepted
_HELD_LAG = 8.0  # s within which the runtime repeats an overlay that it has taken


def number(values: dict[str, str], key: str) -> float:
    """A status value as a number, or NaN if it is missing or not finite."""
    try:
        value = float(values.get(key, "nan"))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


class Subscribers:
    """The latest from the runtime, the driver and pretraining. Times are steady-clock seconds."""

    def __init__(self, node: Node) -> None:
        self.status: dict[str, str] = {}
        self.diagnostics: dict[str, str] = {}
        self.progress: dict[str, str] = {}
        self.status_at = self.progress_at = -math.inf
        self.errors: deque[tuple[float, float]] = deque(maxlen=round(30 * HISTORY))
        self.ticks: deque[tuple[float, float, float]] = deque(maxlen=round(HISTORY))
        self.task_vector: np.ndarray | None = None
        self.identity = ""
        """The identity of the model that made `task_vector`."""
        self.markers: dict[str, np.ndarray] = {}
        """The points of each of the runtime's markers, by `ns`."""
        self.joint_states: deque[Any] = deque(maxlen=_STATES_PER_FRAME)
        self.odometry: deque[Any] = deque(maxlen=_STATES_PER_FRAME)
        self.imu: deque[Any] = deque(maxlen=_STATES_PER_FRAME)
        self.scan: Any = None
        self.reward_map: Any = None
        self._runtime = ("", "")  # name and hardware_id: all namespaces share /diagnostics
        self._throttles: list[_Throttle] = []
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
            (Imu, topics.IMU, lambda imu: self.imu.append(imu)),
        ):
            self._throttles.append(throttle := _Throttle())
            node.create_subscription(kind, topic, keep, _NEWEST, callback_group=throttle)
        topics.subscribe_any_qos(
            node, OccupancyGrid, topics.REWARD_MAP, lambda grid: setattr(self, "reward_map", grid)
        )

    @property
    def online(self) -> bool:
        """Whether the runtime has published its status in the last second."""
        return time.monotonic() < self.status_at + _SILENCE

    @property
    def halted(self) -> bool:
        """Whether a stop or a fault is latched."""
        return self.status.get("message") in ("stopped", "fault")

    @property
    def has_task(self) -> bool:
        """Whether the runtime is pursuing a task, or holding its end."""
        measured = not math.isnan(number(self.status, "error_m"))
        return self.online and (measured or self.status["message"] == "running")

    @property
    def fit_text(self) -> str:
        """A sentence on the task's explained variance, or nothing if that is not known."""
        share = number(self.status, "explained_variance")
        known = self.has_task and not math.isnan(share)
        return f"The model can represent {share:.0%} of this reward." if known else ""

    def allow_states(self) -> None:
        """Take a few more state messages. A driver sends far more than a page can show."""
        for throttle in self._throttles:
            throttle.left = _STATES_PER_FRAME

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


class _Throttle(ReentrantCallbackGroup):
    """A callback group whose subscriptions pause once `left` messages have been taken."""

    left = 0

    def can_execute(self, _: object) -> bool:
        return self.left > 0

    def beginning_execution(self, _: object) -> bool:
        self.left -= 1
        return True


class ActiveTask:
    """The task and the overlay in force, read off their topics whoever published them.

    `task` is None for feedback, imitation, and a task sent before the console started,
    unless that is a formula, which the status repeats.
    """

    def __init__(self, node: Node) -> None:
        self.task: Sendable | None = None
        self.overlay: Overlay | None = None
        self.task_id = 0
        """The status's `task_id` at the last refresh."""
        self.missed = False
        """Whether the task was sent before the console started."""
        self._candidates: dict[str, QueuedMessage] = {}
        self._new_overlay: QueuedMessage | None = None
        self._held: QueuedMessage | None = None
        self._stamp: str | None = None
        self._features = ""
        self._confirm_at = math.inf  # when a published overlay gives way to the runtime's own
        for kind, topic, read in (
            (PointStamped, topics.GOAL_POINT, task_messages.goal_from_point),
            (PoseStamped, topics.GOAL_POSE, task_messages.goal_from_pose),
            (Path, topics.PATH, partial(paths.path_from_poses, speed=1.0)),
            (PointCloud2, topics.REWARD_SAMPLES, self._read_samples),
            (PointStamped, topics.OBJECT_GOAL_POINT, task_messages.object_goal_from_point),
            (PoseStamped, topics.OBJECT_GOAL, task_messages.object_goal_from_pose),
        ):
            topics.subscribe_volatile(node, kind, topic, partial(self._on_task, read, kind))
        topics.subscribe_volatile(node, PointCloud2, topics.REWARD_OVERLAY, self._on_overlay)
        node.create_subscription(
            PointCloud2, topics.HELD_OVERLAY, self._on_held, topics.LATCHED, raw=True
        )
        for kind, topic in ((Float64, topics.REWARD_FEEDBACK), (String, topics.IMITATE)):
            topics.subscribe_volatile(node, kind, topic, lambda _: self._candidates.clear())

    def refresh(self, status: dict[str, str], place: Callable[[Header], Placement]) -> None:
        """Decode the message that the status names. `place` locates a header's frame."""
        self._features = status.get("features", "x,y,z")
        if "task_id" in status:
            self._follow_task(int(status["task_id"]), status.get("accepted_stamp", ""), place)
        if (text := status.get("formula")) and getattr(self.task, "text", None) != text:
            self.task, self.missed = Formula(text), False
        if time.monotonic() > self._confirm_at:
            self.overlay, self._new_overlay, self._confirm_at = None, self._held, math.inf
        message, self._new_overlay = self._new_overlay, None
        if message:
            with contextlib.suppress(InputError):  # the runtime says why it refuses it
                overlay = _read(message, place)
                self.overlay = overlay if len(overlay.rewards) else None

    def _follow_task(self, task_id: int, stamp: str, place: Callable[[Header], Placement]) -> None:
        if task_id != self.task_id:
            self.task, self.missed = None, self._stamp is None
        if (self.task is None or stamp != self._stamp) and stamp in self._candidates:
            with contextlib.suppress(InputError):
                self.task, self.missed = _read(self._candidates.pop(stamp), place), False
        self.task_id, self._stamp = task_id, stamp

    def _read_samples(self, cloud: PointCloud2, placement: Placement) -> Sendable:
        return task_messages.samples_from_cloud(cloud, placement, self._features.split(","))

    def _on_task(self, read: Callable[..., Sendable], kind: type, raw: bytes) -> None:
        message = QueuedMessage(read, kind, raw)
        recent = list(self._candidates.items())[1 - _CANDIDATES :]
        self._candidates = dict(recent) | {stamp_text(message.header): message}

    def _on_overlay(self, raw: bytes) -> None:
        self._new_overlay = QueuedMessage(task_messages.overlay_from_cloud, PointCloud2, raw)
        self._confirm_at = time.monotonic() + _HELD_LAG

    def _on_held(self, raw: bytes) -> None:
        """Take the overlay that the runtime holds. That topic lags, so a newer overlay wins."""
        self._held = QueuedMessage(task_messages.overlay_from_cloud, PointCloud2, raw)
        if self._confirm_at == math.inf:
            self._new_overlay = self._held


def _read(message: QueuedMessage, place: Callable[[Header], Placement]) -> Any:
    return message.read(decode(message.raw, message.msg_type), place(message.header))
