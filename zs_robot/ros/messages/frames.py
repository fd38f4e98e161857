"""Where the frames of messages lie in the base frame: an arm's own, or a mobile base's odom."""

import contextlib
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.poses import axes_at, placed_by
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.robots.robot import Robot
from zs_robot.ros.messages.states import MISMATCH
from zs_robot.values import as_quaternion

_SHIFT = 5e-4  # m, or rad; less is not worth following


class Placement(NamedTuple):
    """A frame's axes (3, 3) and origin (3,) in the base frame."""

    rotation: np.ndarray
    origin: np.ndarray

    def points(self, points: np.ndarray) -> np.ndarray:
        """Points (..., 3) of this frame, in the base frame. Those that are not finite stay so."""
        with np.errstate(invalid="ignore", over="ignore"):
            return points @ self.rotation.T + self.origin

    def quaternion(self, turn: Any, what: str) -> np.ndarray:
        """A Quaternion message of this frame, in the base frame."""
        local = Rotation.from_quat(as_quaternion([turn.x, turn.y, turn.z, turn.w], what))
        return (Rotation.from_matrix(self.rotation) * local).as_quat()

    def differs_from(self, other: "Placement") -> bool:
        """Whether the frame has noticeably moved."""
        return bool(np.abs(np.column_stack(self) - np.column_stack(other)).max() > _SHIFT)


UNMOVED = Placement(np.eye(3), np.zeros(3))


class Lookup(Protocol):
    """All that is needed of tf2."""

    def __call__(self, target: str, source: str, stamp: Any) -> tuple[Placement, float]:
        """`source` in `target`, and that answer's age in seconds. No stamp asks for the latest.

        Raises InputError if it is not known.
        """


class Frames:
    """The robot's own frames come from its model, and all others from `lookup`."""

    def __init__(self, robot: Robot, lookup: Lookup, prefix: str = "") -> None:
        self._robot, self._lookup, self._prefix = robot, lookup, prefix
        self._timeout = robot.description.timeouts.transforms
        if isinstance(robot, Arm):
            self.base, fixed = prefix + robot.description.base_frame, robot.fixed_frames
        else:
            self.base = prefix + robot.description.odom_frame
            fixed = {robot.description.odom_frame: UNMOVED}
        self._own = {prefix + name: Placement(*pose) for name, pose in fixed.items()}

    def carry(self, pose: np.ndarray) -> None:
        """Take in where a mobile base is, and with it the frames on it."""
        assert isinstance(self._robot, MobileBase)
        for name, (axes, origin) in self._robot.mounted_frames.items():
            self._own[self._prefix + name] = Placement(
                axes_at(pose[2]) @ axes, placed_by(pose, origin)
            )

    def mount(self, header: Any) -> Placement:
        """The frame of a sensor's header, on a mobile base."""
        assert isinstance(self._robot, MobileBase)
        description, frame = self._robot.description, name_of(header)
        name = frame.removeprefix(self._prefix) or description.scan_frame
        if name in self._robot.mounted_frames:
            return Placement(*self._robot.mounted_frames[name])
        try:
            return self._lookup(self._prefix + description.base_frame, frame, None)[0]
        except InputError as error:
            known = ", ".join(self._robot.mounted_frames)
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
        if age < -MISMATCH:
            raise InputError(
                f"the frame '{frame}' is stale: its stamp is {-age:.0f} s ahead of this node's "
                "clock, which has jumped back or is another (check use_sim_time)"
            )
        return placement


def name_of(header: Any) -> str:
    """A header's frame, without the slash that ROS 1 put before it."""
    return header.frame_id.lstrip("/")
