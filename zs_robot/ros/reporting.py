"""The reports of `zs_runtime`: status, task vector, markers and diagnostics."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA, Float32MultiArray, Header, MultiArrayDimension
from visualization_msgs.msg import Marker, MarkerArray

from zs_robot.control.pipeline import EncodedOverlay, Target
from zs_robot.control.status import Status
from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros import outgoing, topics
from zs_robot.tasks.types import Overlay

PERIOD = 0.1
"""Seconds between reports, while nothing changes."""
_PREDICTION_PERIOD, _OVERLAY_PERIOD = 0.28, 2.0  # s
_NO_OVERLAY = Overlay(np.empty((0, 3)), [])
_URGENT = ("message", "detail", "task_id", "rejected", "constraint")
_LEVELS = {
    "waiting": DiagnosticStatus.WARN,
    "blocked": DiagnosticStatus.WARN,
    "stopped": DiagnosticStatus.WARN,
    "fault": DiagnosticStatus.ERROR,
}
_OVERRUN = 1.5  # periods from one tick to the next
_ALLOWANCE, _ALLOWED_SHARE = 1.2e-3, 0.6  # s for a tick's work, and at most that of a period


def key_values(values: Mapping[str, object]) -> list[KeyValue]:
    """Values as text. A missing number reads `nan`."""
    return [KeyValue(key=k, value="nan" if v is None else str(v)) for k, v in values.items()]


def _points(points: np.ndarray) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in points.astype(float).tolist()]


class Reporter:
    """Publishes a change of state at once, and drifting figures ten times a second."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._status = node.create_publisher(DiagnosticStatus, topics.STATUS, topics.LATCHED)
        self._vector = node.create_publisher(Float32MultiArray, topics.TASK_VECTOR, topics.LATCHED)
        self._markers = node.create_publisher(MarkerArray, topics.MARKERS, topics.LATCHED)
        self._held = node.create_publisher(MarkerArray, topics.HELD_OBSTACLES, topics.LATCHED)
        self._cloud = node.create_publisher(PointCloud2, topics.HELD_OVERLAY, topics.LATCHED)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", topics.RELIABLE)
        self._last = Status("waiting", "")
        self._extras: dict[str, str] = {}
        self._target: Target | None = None
        self._obstacles: tuple[Obstacle, ...] | None = None
        self._overlay: EncodedOverlay | None = None
        self._best_points, self._prediction_shown = Marker(action=Marker.DELETE), False
        self._status_due = self._target_due = self._prediction_due = self._overlay_due = 0.0

    def status(self, status: Status, extras: dict[str, str]) -> None:
        """Publish the status, with more values, such as the stamps of what it answers."""
        last, now = self._last, time.monotonic()
        changed = {name for name in _URGENT if getattr(status, name) != getattr(last, name)}
        if not changed and extras == self._extras and now < self._status_due:
            return
        if "detail" in changed and status.message in _LEVELS:
            self._node.get_logger().info(f"{status.message}: {status.detail}")
        if "rejected" in changed and status.rejected:
            self._node.get_logger().warning(
                f"refused: {status.rejected}", throttle_duration_sec=1.0
            )
        if "task_id" in changed:
            self._target_due = now
        self._last, self._extras, self._status_due = status, dict(extras), now + 0.9 * PERIOD
        values = {name: value for name, value in vars(status).items() if name != "message"}
        self._status.publish(self._diagnostic(values | extras))

    def target(self, target: Target | None, frame: str, model: str) -> None:
        """Publish z_R and the task's best points, if they have changed."""
        now = time.monotonic()
        if target is self._target or now < self._target_due:
            return
        self._target, self._target_due = target, now + PERIOD
        marker = Marker(ns="best_points", type=Marker.SPHERE_LIST, action=Marker.DELETE)
        marker.header.frame_id = frame
        if target:
            vector = Float32MultiArray(data=target.task_vector.tolist())
            size = len(vector.data)
            vector.layout.dim = [MultiArrayDimension(label=model, size=size, stride=size)]
            self._vector.publish(vector)
            marker.action = Marker.ADD if len(target.points) else Marker.DELETE
            marker.color = ColorRGBA(r=0.1, g=0.8, b=0.3, a=0.9)
            marker.scale.x = marker.scale.y = marker.scale.z = 0.03
            marker.points = _points(target.points)
        self._best_points = marker
        self._markers.publish(MarkerArray(markers=[marker]))

    def predicted_path(self, predict: Callable[[], np.ndarray]) -> None:
        """Publish the predicted path, now and then, if the markers have a subscriber."""
        now = time.monotonic()
        if now < self._prediction_due or not self._markers.get_subscription_count():
            return
        self._prediction_due, points = now + _PREDICTION_PERIOD, predict()
        line = Marker(header=self._best_points.header, ns="predicted_path", type=Marker.LINE_STRIP)
        line.action, line.scale.x = Marker.ADD if len(points) > 1 else Marker.DELETE, 0.006
        line.color, line.points = ColorRGBA(r=0.2, g=0.5, b=1.0, a=0.9), _points(points)
        if len(points) > 1 or self._prediction_shown:
            self._markers.publish(MarkerArray(markers=[self._best_points, line]))
        self._prediction_shown = len(points) > 1

    def obstacles(self, obstacles: tuple[Obstacle, ...], frame: str) -> None:
        """Publish the obstacles that the controller holds, if they have changed."""
        if obstacles != self._obstacles:
            self._obstacles = obstacles
            self._held.publish(outgoing.held_obstacles(obstacles, frame))

    def overlay(self, overlay: EncodedOverlay | None, frame: str) -> None:
        """Publish the overlay in force, now and then, if its topic has a subscriber."""
        now = time.monotonic()
        due = overlay is not self._overlay and now >= self._overlay_due
        if due and self._cloud.get_subscription_count():
            self._overlay, self._overlay_due = overlay, now + _OVERLAY_PERIOD
            cloud = outgoing.cloud_message(overlay.samples if overlay else _NO_OVERLAY)
            cloud.header.frame_id = frame
            self._cloud.publish(cloud)

    def diagnostics(self, figures: Mapping[str, object]) -> None:
        """Publish the node's health."""
        header = Header(stamp=self._node.get_clock().now().to_msg())
        entry = self._diagnostic({"detail": self._last.detail, **figures})
        self._diagnostics.publish(DiagnosticArray(header=header, status=[entry]))

    def _diagnostic(self, values: Mapping[str, object]) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=_LEVELS.get(self._last.message, DiagnosticStatus.OK),
            name=self._node.get_name(),
            hardware_id=self._node.get_namespace(),
            message=self._last.message,
            values=key_values(values),
        )


class TickTimer:
    """Keeps commands evenly spaced, and measures the ticks for `/diagnostics`."""

    def __init__(self, rate: float) -> None:
        self.overruns = 0
        """The count of ticks that began more than half a period late."""
        self._period = 1 / rate
        self._allowance = min(_ALLOWANCE, _ALLOWED_SHARE * self._period)
        self._last: float | None = None
        self._since = self._due = time.monotonic()
        self._waited = 0.0
        self._durations: list[float] = []

    @contextmanager
    def tick(self, until_next: float = 0.0) -> Iterator[None]:
        """Time one tick, of which the next is due in `until_next` seconds."""
        began = time.monotonic()
        self.overruns += self._last is not None and began - self._last > _OVERRUN * self._period
        self._last, self._waited = began, 0.0
        self._due = began + min(until_next - self._period, 0) + self._allowance
        yield
        self._durations.append(time.monotonic() - began - self._waited)

    def wait(self) -> None:
        """Sleep until a fixed time into the period, so that the commands have no jitter."""
        began = time.monotonic()
        if began < self._due:
            time.sleep(self._due - began)
            self._waited = time.monotonic() - began

    def figures(self) -> dict[str, float]:
        """The rate and tick times since the last call, and all overruns."""
        durations, self._durations = self._durations, []
        since, self._since = self._since, time.monotonic()
        return {
            "rate_hz": round(len(durations) / (self._since - since), 1),
            "tick_mean_ms": round(1000 * sum(durations) / max(1, len(durations)), 3),
            "tick_max_ms": round(1000 * max(durations, default=0), 3),
            "overruns": self.overruns,
        }
