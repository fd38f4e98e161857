"""Transforms from the frames of messages to the frame of tasks: an arm's base, or `odom`."""

import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.poses import axes_at
from zs_robot.robots.robot import Robot
from zs_robot.ros.adapter import adapter_of
from zs_robot.ros.messages.states import MAX_SKEW
from zs_robot.values import as_quaternion

_SHIFT = 5e-4  # m, or rad; less is not worth following


class Placement(NamedTuple):
    """A frame's axes (3, 3) and origin (3,) in the base frame."""

    rotation: np.ndarray
    origin: np.ndarray

    def points(self, points: np.ndarray) -> np.ndarray:
        """Points (..., 3) of this frame, in the base frame. NaN and infinity are kept."""
        with np.errstate(invalid="ignore", over="ignore"):
            return points @ self.rotation.T + self.origin

    def quaternion(self, turn: Any, what: str) -> np.ndarray:
        """A Quaternion message of this frame, in the base frame."""
        local = as_quaternion([turn.x, turn.y, turn.z, turn.w], what)
        if self is UNMOVED:
            return local
        from scipy.spatial.transform import Rotation  # which would delay each command's start

        return (Rotation.from_matrix(self.rotation) * Rotation.from_quat(local)).as_quat()

    def differs_from(self, other: "Placement") -> bool:
        """Whether the frame has noticeably moved."""
        return bool(np.abs(np.column_stack(self) - np.column_stack(other)).max() > _SHIFT)


UNMOVED = Placement(np.eye(3), np.zeros(3))


class Lookup(Protocol):
    """A transform look-up, such as tf2's."""

    def __call__(self, target: str, source: str, stamp: Any) -> tuple[Placement, float]:
        """`source` in `target`, and that answer's age in seconds. No stamp asks for the latest.

        Raises InputError if it is not known.
        """


class RobotFrames(NamedTuple):
    """The frames that a robot's model defines. Each pose is a rotation (3, 3) and an origin."""

    base: str
    """The frame of tasks."""
    fixed: Mapping[str, tuple[np.ndarray, np.ndarray]]
    """The poses of the frames that are fixed in `base`."""
    timeout: float = 1.0
    """The age at which a transform from tf is stale, in seconds."""
    body: str = ""
    """The frame that moves with a mobile robot."""
    mounted: Mapping[str, tuple[np.ndarray, np.ndarray]] = {}
    """The poses of the frames that are fixed in `body`."""
    scan: str = ""
    """The frame of a scan that names none."""


class Frames:
    """Resolves the robot's own frames from its model, and all others through `lookup`."""

    def __init__(self, robot: Robot, lookup: Lookup, prefix: str = "") -> None:
        self._robot = frames = adapter_of(robot.description.kind).frames(robot)
        self._lookup, self._prefix, self._timeout = lookup, prefix, frames.timeout
        self.base = prefix + frames.base
        self._own = {prefix + name: Placement(*pose) for name, pose in frames.fixed.items()}

    def set_body_pose(self, pose: np.ndarray) -> None:
        """Move the frames that are mounted on a mobile robot to its pose (x, y, heading)."""
        turn = axes_at(pose[2])
        for name, (axes, origin) in self._robot.mounted.items():
            self._own[self._prefix + name] = Placement(turn @ axes, turn @ origin + [*pose[:2], 0])

    def mount(self, header: Any) -> Placement:
        """The frame of a sensor's header, in the body frame of a mobile robot."""
        frame, mounted = name_of(header), self._robot.mounted
        name = frame.removeprefix(self._prefix) or self._robot.scan
        if name in mounted:
            return Placement(*mounted[name])
        try:
            return self._lookup(self._prefix + self._robot.body, frame, None)[0]
        except InputError as error:
            known = ", ".join(mounted)
            raise InputError(f"unknown frame '{frame}': the robot has {known}; {error}") from None

    def place(self, header: Any) -> Placement:
        """The frame of a header, at its stamp if that is known and else now."""
        frame = name_of(header)
        if frame and frame not in self._own and (header.stamp.sec or header.stamp.nanosec):
            with contextlib.suppress(InputError):  # a stamp of now is often just ahead of tf
                return self._lookup(self.base, frame, header.stamp)[0]
        return self.latest(header)

    def knows(self, header: Any) -> bool:
        """Whether `latest` would answer."""
        with contextlib.suppress(InputError):
            return bool(self.latest(header))
        return False

    def latest(self, header: Any) -> Placement:
        """The frame of a header, as it is now."""
        frame = name_of(header) or self.base
        if frame in self._own:
            return self._own[frame]
        try:
            placement, age = self._lookup(self.base, frame, None)
        except InputError as error:
            known = ", ".join(self._own)
            raise InputError(f"unknown frame '{frame}': the robot has {known}; {error}") from None
        if age > self._timeout:
            raise InputError(f"the frame '{frame}' is stale (older than {self._timeout:g} s)")
        if age < -MAX_SKEW:
            raise InputError(
                f"the frame '{frame}' is stale: its stamp is {-age:.0f} s ahead of this node's "
                "clock, which has jumped back or is another (check use_sim_time)"
            )
        return placement


def name_of(header: Any) -> str:
    """A header's frame, without the slash that ROS 1 put before it."""
    return header.frame_id.lstrip("/")
