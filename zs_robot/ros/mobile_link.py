"""The link to a mobile base's driver and lidar."""

import math
import time

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import LaserScan

from zs_robot.control.interlock import Hindrance
from zs_robot.control.mobile.controller import MobileController
from zs_robot.errors import InputError
from zs_robot.messages.floor import scan_from_message
from zs_robot.messages.frames import Frames
from zs_robot.messages.odometry import OdometryTracker
from zs_robot.ros import topics, watchdog
from zs_robot.ros.link import Link
from zs_robot.ros.runtime_parameters import Parameters


class MobileLink(Link):
    """A twist stands until the next, so whatever ends this process must end with a zero."""

    def __init__(
        self, node: Node, settings: Parameters, controller: MobileController, frames: Frames
    ) -> None:
        self._kind = TwistStamped if settings.enable_stamped_cmd_vel else Twist
        super().__init__(node, self._kind, topics.CMD_VEL, "enable_stamped_cmd_vel", topics.ODOM)
        description = controller.model.base.description
        self._controller, self._frames = controller, frames
        self._body, self._timeouts = settings.prefix + description.base_frame, description.timeouts
        self._tracker = OdometryTracker(description.timeouts.odom)
        self._scanned_at = math.inf
        head, behind_watchdog, _ = self._publisher.topic_name.partition(watchdog.INPUT)
        self._onward = head + topics.CMD_VEL if behind_watchdog else ""
        """The driver's own topic, if the watchdog is between."""
        self._listen(Odometry, topics.ODOM, self._on_odometry, topics.BEST_EFFORT)
        self._listen(LaserScan, topics.SCAN, self._on_scan, topics.BEST_EFFORT)

    def state(self, now: float) -> tuple[np.ndarray | None, str]:
        """The base's pose. The controller ages a scan only while it ticks, so that is checked."""
        pose, timeout = self._tracker.pose(now), self._timeouts.scan
        if pose is not None and timeout and now > self._scanned_at + timeout:
            return None, f"scan is stale (older than {timeout:g} s)"
        return pose, self._tracker.absence() if pose is None else ""

    def age(self, now: float) -> float:
        """Of the pose."""
        return self._tracker.age(now)

    def send(self, command: np.ndarray) -> None:
        """Publish one tick's twist."""
        message = TwistStamped()
        message.header.stamp, message.header.frame_id = (
            self._node.get_clock().now().to_msg(),
            self._body,
        )
        message.twist.linear.x, message.twist.angular.z = command.tolist()
        self._publisher.publish(message if self._kind is TwistStamped else message.twist)

    def _misfit(self) -> Hindrance | None:
        theirs, ours = self._tracker.frame, self._frames.base
        if theirs not in ("", ours):
            return Hindrance(
                "blocked", f"odom is in the frame '{theirs}', not '{ours}': check `prefix`"
            )
        if self._onward and self._node.count_publishers(self._onward) > 1:
            return Hindrance(
                "blocked", f"another node publishes on {self._onward}, beside zs_watchdog"
            )
        return None

    def _unheard(self) -> str:
        """Behind the watchdog, it is the driver that must listen."""
        if not (self._heard and (onward := self._onward)):
            return super()._unheard()
        # Asking for this topic's endpoints would follow the remapping, back to the watchdog.
        for kind in dict(self._node.get_topic_names_and_types()).get(onward, ()):
            if not kind.endswith(f"/{self._kind.__name__}"):
                return f"the driver wants {kind} on {onward}: check `{self._hint}`"
        return "" if self._node.count_subscribers(onward) else f"nobody listens on {onward}"

    def _on_odometry(self, message: Odometry) -> None:
        pose = self._tracker.update(message, time.monotonic())
        if np.isfinite(pose).all():
            self._frames.carry(pose)
        self._watch_clock(message.header.stamp)

    def _on_scan(self, message: LaserScan) -> None:
        pose, delay = self._tracker.pose_at(message.header.stamp)
        if self._timeouts.scan and delay > self._timeouts.scan:
            return  # it was held up; if the next ones are too, the scan goes stale
        try:
            mount = self._frames.mount(message.header)
            self._controller.set_scan(scan_from_message(message), pose, mount)
            self._scanned_at = time.monotonic()
        except InputError as error:
            self._controller.distrust(topics.SCAN, str(error))
