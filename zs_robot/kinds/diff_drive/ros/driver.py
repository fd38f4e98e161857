"""The runtime's interface to a mobile base's driver, lidar and cost map."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.node import Node
from scipy.spatial.transform import Rotation

from zs_robot.control.controller import Controller
from zs_robot.control.status import InhibitReason
from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.mapping import CostMap
from zs_robot.kinds.diff_drive.ros import local_watchdog
from zs_robot.kinds.diff_drive.ros.local_watchdog import (
    LocalWatchdog,
    watchdog_topics,
    watchdogs_on,
)
from zs_robot.robots.poses import level_heading
from zs_robot.ros import topics
from zs_robot.ros.driver import DriverInterface, ScanInput
from zs_robot.ros.input_queue import InputQueue, QueuedMessage, TaskWorker
from zs_robot.ros.messages.frames import Frames, Placement
from zs_robot.ros.messages.states import OdometryTracker
from zs_robot.ros.messages.task_messages import position_of
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.task_handler import TaskHandler

_SEARCH = 1.0  # s for DDS to show a watchdog, and between two starts of our own


class MobileDriver(DriverInterface):
    """Sends twists through a watchdog, since a driver keeps the last twist if the runtime dies.

    If there is no watchdog it starts a local one, unless `cmd_vel` is remapped to a watchdog's
    input. The launch files do that, to require the watchdog on the robot.
    """

    def __init__(
        self,
        node: Node,
        settings: RuntimeParameters,
        controller: Controller,
        frames: Frames,
        tasks: TaskHandler,
    ) -> None:
        self._msg_type = TwistStamped if settings.enable_stamped_cmd_vel else Twist
        self._input, self._output = watchdog_topics(node)
        super().__init__(node, self._msg_type, self._input, "enable_stamped_cmd_vel", topics.ODOM)
        description = controller.model.base.description
        self._controller, self._frames = controller, frames
        self._body, self._timeouts = settings.prefix + description.base_frame, description.timeouts
        self.estop_timeout, self.obstacles_timeout = self._timeouts.estop, self._timeouts.obstacles
        self._maps = MapHandler(controller, frames, tasks.worker, settings.followed_frames)
        self._tracker = OdometryTracker(description.timeouts.odom)
        scan_timeout = self._timeouts.scan or math.inf
        self._scans = ScanInput(
            controller, frames, self._tracker, scan_timeout, settings.open_space
        )
        self._may_start = node.resolve_topic_name(topics.CMD_VEL) != self._input
        self._searched_at = time.monotonic() + _SEARCH
        parameters = {
            "enable_stamped_cmd_vel": settings.enable_stamped_cmd_vel,
            "use_sim_time": node.get_parameter("use_sim_time").value,
        }
        self._own_watchdog = LocalWatchdog(self._input, self._output, parameters)
        self._subscribe(Odometry, topics.ODOM, self._on_odometry, topics.BEST_EFFORT)
        self._subscribe_to_scans(self._scans)

    def state(self, now: float) -> tuple[np.ndarray | None, str]:
        """The base's pose. The controller ages a scan only while it ticks, so that is checked."""
        pose, timeout = self._tracker.pose(now), self._timeouts.scan
        if pose is not None and timeout:
            stale = now > self._scans.received_at + timeout
            if self._scans.late and (stale or self._scans.received_at == math.inf):
                return None, f"scan is stale: its stamps are over {timeout:g} s behind odom's"
            if stale:
                return None, f"scan is stale (older than {timeout:g} s)"
        return pose, self._tracker.absence() if pose is None else ""

    def age(self, now: float) -> float:
        """The age of the pose."""
        return self._tracker.age(now)

    def send(self, command: np.ndarray) -> None:
        """Publish one tick's twist."""
        message = TwistStamped()
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.header.frame_id = self._body
        message.twist.linear.x, message.twist.angular.z = command.tolist()
        self._publisher.publish(message if self._msg_type is TwistStamped else message.twist)

    def refresh(self) -> None:
        """Bring the cost map up to date."""
        self._maps.refresh()

    def set_map(self, raw: bytes) -> None:
        """Queue a serialised `reward_map` message."""
        self._maps.submit(QueuedMessage(map_from_grid, OccupancyGrid, raw))

    def inhibit_reason(self) -> InhibitReason | None:
        """The reason why no task may start now, if any. This also starts or ends the watchdog."""
        unguarded, other = self._ensure_watchdog(), super().inhibit_reason()
        reading = InhibitReason("waiting", "reading the map") if self._maps.reading else None
        return other if other and other.phase == "blocked" else unguarded or other or reading

    def close(self) -> None:
        """Leave the topics, and end the local watchdog."""
        super().close()
        self._own_watchdog.stop()

    def _ensure_watchdog(self) -> InhibitReason | None:
        """Run the local watchdog while there is no other, if allowed. Return why none listens."""
        own, now = self._own_watchdog, time.monotonic()
        names, searching = watchdogs_on(self._node, self._input), now < self._searched_at
        if own.died:  # the next one begins with zeros
            self._controller.fault("the watchdog has died")
        if any(name != local_watchdog.NAME for name in names):
            own.stop()
            return None
        if not searching and (own.died or (self._may_start and not (own.running or names))):
            if own.died or not self._node.count_publishers(self._output):  # zeros would upset it
                own.start()
                self._searched_at = now + _SEARCH
            else:
                return InhibitReason("blocked", f"another node publishes on {self._output}")
        if names:
            return None
        if self._may_start or searching:
            return InhibitReason("waiting", "looking for the watchdog")
        return InhibitReason("blocked", "no watchdog is running: start zs_watchdog on the robot")

    def _mismatch(self) -> InhibitReason | None:
        theirs, ours = self._tracker.frame, self._frames.base
        if theirs not in ("", ours):
            return InhibitReason(
                "blocked", f"odom is in the frame '{theirs}', not '{ours}': check `prefix`"
            )
        if self._node.count_publishers(self._output) > 1:
            return InhibitReason(
                "blocked", f"another node publishes on {self._output}, beside zs_watchdog"
            )
        return None

    def _wiring_warning(self) -> str:
        """Behind the watchdog, it is the driver that must listen."""
        output = self._output
        if not self._connected:
            return super()._wiring_warning()
        # Asking for this topic's endpoints would follow the remapping, back to the watchdog.
        for msg_type in dict(self._node.get_topic_names_and_types()).get(output, ()):
            if not msg_type.endswith(f"/{self._msg_type.__name__}"):
                return f"the driver wants {msg_type} on {output}: check `{self._hint}`"
        return "" if self._node.count_subscribers(output) else f"nobody listens on {output}"

    def _on_odometry(self, message: Odometry) -> None:
        pose = self._tracker.update(message, time.monotonic())
        if np.isfinite(pose).all():
            self._frames.set_body_pose(pose)
        self._check_clock(message.header.stamp)


class MapHandler:
    """Hands `reward_map` to the controller. A refused map, or a lost frame, stops the base."""

    def __init__(
        self,
        controller: Controller,
        frames: Frames,
        worker: TaskWorker,
        followed: tuple[str, ...],
    ) -> None:
        self._controller, self._followed = controller, followed
        self._queue = InputQueue(frames, worker, self._take)
        self._latest: QueuedMessage | None = None
        self._frames, self._unplaced = frames, False

    @property
    def reading(self) -> bool:
        """Whether a new map has come, and is not yet in force."""
        return bool(self._queue.pending)

    def submit(self, message: QueuedMessage) -> None:
        """Queue a map."""
        self._latest, self._unplaced = message, False
        self._queue.submit(message)

    def refresh(self) -> None:
        """Deliver a map that has been read, and move the map with its frame."""
        self._queue.collect()
        if self._latest is None:
            return
        try:
            self._queue.follow(self._followed)
            if self._unplaced:  # a latched map is not sent again when its frame appears
                self._frames.latest(self._latest.header)
                self.submit(self._latest)
        except InputError as error:
            self._unplaced = True
            self._controller.distrust(topics.REWARD_MAP, str(error))

    def _take(self, message: QueuedMessage, result: Callable[[], CostMap | None]) -> bool:
        try:
            self._controller.set_map(result())
        except Exception as error:  # whatever a message holds, it must not end the node
            reason = (
                str(error) if isinstance(error, InputError) else f"the map is unreadable: {error!r}"
            )
            self._controller.distrust(topics.REWARD_MAP, reason)
            self._queue.forget_current()
            self._unplaced = not self._frames.knows(message.header)
            return False
        return True


def map_from_grid(message: Any, placement: Placement) -> CostMap | None:
    """The cost map in an OccupancyGrid, or None if the grid is empty."""
    info = message.info
    if len(message.data) != info.width * info.height:
        raise InputError(f"the map has {len(message.data)} cells for {info.width} by {info.height}")
    if len(message.data) == 0:
        return None
    x, y, _ = position_of(info.origin.position, placement, "the map's origin")
    turn = Rotation.from_quat(placement.quaternion(info.origin.orientation, "the map's origin"))
    cells = np.asarray(message.data, np.int8).reshape(info.height, info.width)
    return CostMap(cells, info.resolution, (x, y, level_heading(turn.as_matrix(), "the map")))
