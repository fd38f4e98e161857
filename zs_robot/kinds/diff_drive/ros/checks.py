"""The doctor's checks of a mobile base."""

import math
import time
from collections.abc import Iterator

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool

from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.kinds.diff_drive.ros import local_watchdog
from zs_robot.kinds.diff_drive.ros.local_watchdog import watchdog_topics, watchdogs_on
from zs_robot.robots.scan import ScanBuffer
from zs_robot.ros import topics
from zs_robot.ros.doctor import Checks, Finding, rate_finding
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.messages.states import OdometryTracker, scan_from_message
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.transforms import make_lookup


class MobileChecks(Checks):
    """Checks the odometry, the lidar, `cmd_vel` and the watchdog."""

    def __init__(self, node: Node, settings: RuntimeParameters, base: MobileBase) -> None:
        super().__init__(node, topics.ODOM)
        self._timeouts = base.description.timeouts
        self._msg_type = TwistStamped if settings.enable_stamped_cmd_vel else Twist
        self._frames = Frames(base, make_lookup(node), settings.prefix)
        self._tracker = OdometryTracker(math.inf)
        self._finite, self._base, self._open_space = True, base, settings.open_space
        self._scans: list[tuple[float, LaserScan]] = []
        node.create_subscription(Odometry, topics.ODOM, self._on_odometry, topics.BEST_EFFORT)
        node.create_subscription(LaserScan, topics.SCAN, self._on_scan, topics.BEST_EFFORT)
        node.create_subscription(
            Bool, topics.open_space_topic(node), self._on_open_space, topics.BEST_EFFORT
        )

    def findings(self) -> list[Finding]:
        """Judge what has been received."""
        guards = watchdogs_on(self._node, watchdog_topics(self._node)[0])
        advice = "none: the base would drive on without Wi-Fi. Start zs_watchdog on the robot"
        guarded = any(name != local_watchdog.NAME for name in guards)
        return [
            *self._odometry_findings(),
            *self._scan_findings(),
            *self._command_findings(topics.CMD_VEL, self._msg_type, "zs_watchdog"),
            Finding("watchdog", guarded, "running" if guarded else advice),
        ]

    def controllers(self) -> list[str]:
        """The nodes that subscribe to `cmd_vel`."""
        topic = self._node.resolve_topic_name(topics.CMD_VEL)
        return [
            f"{peer.node_namespace.rstrip('/')}/{peer.node_name}"
            for peer in self._node.get_subscriptions_info_by_topic(topic)
            if peer.node_namespace.startswith("/")
        ]

    def _on_odometry(self, message: Odometry) -> None:
        self._note_state(message.header.stamp)
        self._finite &= bool(np.isfinite(self._tracker.update(message, time.monotonic())).all())

    def _on_open_space(self, message: Bool) -> None:
        self._open_space |= message.data

    def _on_scan(self, message: LaserScan) -> None:
        self._scans.append((time.monotonic(), message))

    def _odometry_findings(self) -> Iterator[Finding]:
        yield self._source_finding("state topic", topics.ODOM, Odometry)
        if self.arrivals:
            theirs, ours = self._tracker.frame, self._frames.base
            yield from self._timing_findings(self._timeouts.odom)
            yield Finding("frame", theirs in ("", ours), f"'{theirs}', for '{ours}'")
            yield Finding("pose", self._finite, "finite" if self._finite else "it is not finite")

    def _scan_findings(self) -> Iterator[Finding]:
        if self._timeouts.scan is None and not self._scans:
            return
        yield self._source_finding("scan topic", topics.SCAN, LaserScan)
        if not self._scans:
            return
        times, messages = zip(*self._scans, strict=True)
        yield rate_finding("scan rate", times, self._timeouts.scan or math.inf)
        try:
            mount = self._frames.mount(messages[-1].header)
            scan = scan_from_message(messages[-1], self._open_space)
        except InputError as error:
            yield Finding("scan", False, str(error))
        else:
            scan_buffer = ScanBuffer(self._base.description.radius, self._base.standoff)
            scan_buffer.add(scan, np.zeros(3), mount, 0.0)
            hits = scan.ranges[np.isfinite(scan.ranges) & (scan.ranges > 0)]
            nearest = f", the nearest at {hits.min():.2f} m" if len(hits) else ""
            text = f"{len(hits)} of {len(scan.ranges)} beams meet something{nearest}"
            if scan_buffer.blind:
                yield Finding("scan", False, scan_buffer.blind)
            elif not scan_buffer.covered[0]:
                yield Finding("scan", False, f"{text}, but a sector ahead is left out")
            else:
                yield Finding("scan", bool(len(hits)) or None, text)
