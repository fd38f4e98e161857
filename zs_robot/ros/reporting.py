"""What `zs_runtime` publishes about itself: status, task vector, markers and diagnostics."""

import dataclasses
import time
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Float32MultiArray, Header, MultiArrayDimension
from visualization_msgs.msg import Marker, MarkerArray

from zs_robot.control.controller import Controller
from zs_robot.control.status import Status
from zs_robot.model.folder import Model
from zs_robot.ros import topics
from zs_robot.tasks.objective import Objective

INACTIVE = "zs_runtime is not active"
STATUS_PERIOD, _DIAGNOSTICS_PERIOD = 0.1, 1.0  # s
_LEVELS = {
    "waiting": DiagnosticStatus.WARN,
    "blocked": DiagnosticStatus.WARN,
    "stopped": DiagnosticStatus.WARN,
    "fault": DiagnosticStatus.ERROR,
}


def stamp_text(header: Header) -> str:
    """A header's stamp, by which the status says which message it answers."""
    return f"{header.stamp.sec}.{header.stamp.nanosec:09d}"


def key_values(values: Mapping[str, object]) -> list[KeyValue]:
    """Values as text. A missing number reads `nan`."""
    return [KeyValue(key=k, value="nan" if v is None else str(v)) for k, v in values.items()]


class Reporter:
    """Publishes the status at once when it changes, and ten times a second anyway."""

    def __init__(self, node: Node) -> None:
        self._stamps = {"accepted_stamp": "", "rejected_stamp": ""}
        self._node = node
        self._status = node.create_publisher(DiagnosticStatus, topics.STATUS, topics.LATCHED)
        self._vector = node.create_publisher(Float32MultiArray, topics.TASK_VECTOR, topics.LATCHED)
        self._markers = node.create_publisher(MarkerArray, topics.MARKERS, topics.LATCHED)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", topics.RELIABLE)
        self._news: dict[str, object] = {}
        self._objective: Objective | None = None
        self._status_due = self._diagnostics_due = 0.0

    def accept(self, header: Header) -> None:
        """Note that the task with this header was taken."""
        self._stamps["accepted_stamp"] = stamp_text(header)

    def refuse(self, header: Header, reason: str) -> None:
        """Note that the task with this header was refused."""
        self._stamps["rejected_stamp"] = stamp_text(header)
        self._node.get_logger().warning(f"refused a task: {reason}", throttle_duration_sec=1.0)

    def publish(self, controller: Controller | None, active: bool) -> None:
        """Publish whatever is new or due."""
        if controller is None:
            rejected = INACTIVE if self._stamps["rejected_stamp"] else ""
            self._publish_status(Status("stopped", INACTIVE, 0, None, rejected))
            return
        self._publish_task(controller.objective, controller.model)
        status = controller.status
        self._publish_status(
            status if active else dataclasses.replace(status, message="stopped", detail=INACTIVE)
        )

    def _publish_status(self, status: Status) -> None:
        values, now = vars(status) | self._stamps, time.monotonic()
        news = values | {"error_m": None}
        if news == self._news and now < self._status_due:
            return
        if news["detail"] != self._news.get("detail") and status.message in _LEVELS:
            self._node.get_logger().info(f"{status.message}: {status.detail}")
        self._news, self._status_due = news, now + STATUS_PERIOD
        message = DiagnosticStatus(
            level=_LEVELS.get(status.message, DiagnosticStatus.OK),
            name=self._node.get_name(),
            message=values.pop("message"),
            values=key_values(values),
        )
        self._status.publish(message)
        if now >= self._diagnostics_due:
            self._diagnostics_due = now + _DIAGNOSTICS_PERIOD
            header = Header(stamp=self._node.get_clock().now().to_msg())
            self._diagnostics.publish(DiagnosticArray(header=header, status=[message]))

    def _publish_task(self, objective: Objective | None, model: Model) -> None:
        if objective is self._objective:
            return
        self._objective = objective
        marker = Marker(ns="best_points", type=Marker.SPHERE_LIST, action=Marker.DELETE)
        marker.header.frame_id = model.arm.description.base_frame
        if objective:
            vector = Float32MultiArray(data=objective.latent.task_vector[0].tolist())
            size = len(vector.data)
            vector.layout.dim = [MultiArrayDimension(label=model.identity, size=size, stride=size)]
            self._vector.publish(vector)
            marker.action, marker.color = Marker.ADD, ColorRGBA(r=0.1, g=0.8, b=0.3, a=0.9)
            marker.scale.x = marker.scale.y = marker.scale.z = 0.03
            marker.points = [Point(x=x, y=y, z=z) for x, y, z in objective.best_points.tolist()]
        self._markers.publish(MarkerArray(markers=[marker]))
