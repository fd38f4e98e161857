"""The tracker's messages on `object_pose`, as poses in the base frame with their age."""

import math
from typing import Any

import numpy as np
from rclpy.clock import Clock

from zs_robot.errors import InputError
from zs_robot.kinds.tabletop.messages import ObjectPose
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.messages.states import JUMP, ClockMonitor, seconds_of

OBJECT_POSE = "object_pose"


class ObjectPoseInput:
    """Keeps the latest pose. `now` is in seconds on the steady clock, and `clock` is the node's."""

    def __init__(self, frames: Frames, clock: Clock) -> None:
        self._frames, self._clock, self._clock_monitor = frames, clock, ClockMonitor(OBJECT_POSE)
        self._pose: ObjectPose | None = None
        self._stamp, self._measured_at, self._refusal = -math.inf, 0.0, ""

    def update(self, message: Any, now: float) -> None:
        """Take a PoseStamped. One that is no newer than the last, or in an unknown frame, is not.

        A value that is not finite is passed on, and so is an invalid quaternion, as NaN.
        """
        stamp, node_time = seconds_of(message.header.stamp), 1e-9 * self._clock.now().nanoseconds
        self._clock_monitor.update(message.header.stamp, node_time)
        if stamp and 0 <= self._stamp - stamp < JUMP:
            return
        try:
            placement, self._refusal = self._frames.place(message.header), ""
        except InputError as error:
            self._refusal = f"{OBJECT_POSE} is not used: {error}"
            return
        try:
            orientation = placement.quaternion(message.pose.orientation, OBJECT_POSE)
        except InputError:
            orientation = np.full(4, math.nan)
        point = message.pose.position
        self._pose = ObjectPose(
            placement.points(np.array([point.x, point.y, point.z])), orientation
        )
        self._stamp, self._measured_at = stamp, now - max(node_time - (stamp or node_time), 0.0)

    def pose(self, now: float) -> ObjectPose | None:
        """The latest pose, however old, or None before the first."""
        return self._pose and self._pose._replace(age=max(now - self._measured_at, 0.0))

    def warning(self) -> str:
        """What is wrong with the last message's frame or stamp, if anything."""
        return self._refusal or self._clock_monitor.warning()
