"""What differs between an arm and a base, as far as the page is concerned."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.console.subscribers import Subscribers
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.motors import poses_of, positions_at
from zs_robot.kinds.diff_drive.poses import placed_by, point_at
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.kinds.diff_drive.ros.messages import scan_from_message
from zs_robot.robots.robot import Robot
from zs_robot.ros.messages.frames import Frames, Lookup
from zs_robot.ros.messages.states import JointTracker, OdometryTracker
from zs_robot.ros.parameters import RuntimeParameters

_FRESH = 1.0  # s
_FLOOR = 2.0  # windows: how far from a base the page shows rewards


class Body(ABC):
    """A robot in MuJoCo, posed as the real one is. Its `point` is the one that tasks refer to."""

    flat: bool
    """Whether tasks lie on the floor."""
    extent: float
    """The radius of the space that is shown. All that is drawn is in proportion to it."""
    centre: np.ndarray
    """Of that space."""

    def __init__(self, robot: Robot, lookup: Lookup, prefix: str) -> None:
        self.robot, self.model, self.frames = robot, robot.compile(), Frames(robot, lookup, prefix)
        self.data = mujoco.MjData(self.model)
        self.heard = False
        """Whether the pose is the robot's, and not a default."""

    def refresh(self, watch: Subscribers) -> None:
        """Take the latest state."""
        positions = self._positions(watch)
        if positions is not None and np.isfinite(positions).all():
            self.data.qpos[: len(positions)], self.heard = positions, True
        mujoco.mj_kinematics(self.model, self.data)

    @property
    @abstractmethod
    def point(self) -> np.ndarray:
        """The tool's position, or the base's."""

    @property
    @abstractmethod
    def orientation(self) -> np.ndarray:
        """Its quaternion: x, y, z, w."""

    @abstractmethod
    def pull_in(self, points: np.ndarray) -> np.ndarray:
        """The points (..., 3), moved to where a task may ask for them."""

    @abstractmethod
    def survey(self, count: int) -> np.ndarray:
        """Points (count, 3), spread evenly over that space."""

    @abstractmethod
    def _positions(self, watch: Subscribers) -> np.ndarray | None: ...


class ArmBody(Body):
    """Follows `joint_states`."""

    def __init__(self, arm: Arm, lookup: Lookup, prefix: str, names: Sequence[str]) -> None:
        super().__init__(arm, lookup, prefix)
        self._workspace = arm.description.workspace
        self.flat, self.extent, self.centre = False, arm.reach, np.array(self._workspace.centre)
        self._tracker = JointTracker(names, _FRESH)
        self._tool = self.data.site(arm.description.tool_frame)
        self.data.qpos = arm.description.home
        mujoco.mj_kinematics(self.model, self.data)

    @property
    def point(self) -> np.ndarray:
        """The tool's position."""
        return np.array(self._tool.xpos)

    @property
    def orientation(self) -> np.ndarray:
        """The tool's quaternion."""
        return Rotation.from_matrix(self._tool.xmat.reshape(3, 3)).as_quat()

    def pull_in(self, points: np.ndarray) -> np.ndarray:
        """Into the workspace."""
        return self._workspace.pull_in(points)

    def survey(self, count: int) -> np.ndarray:
        """Over the workspace."""
        return self._workspace.sample(count, np.random.default_rng(0))

    def _positions(self, watch: Subscribers) -> np.ndarray | None:
        now = time.monotonic()
        while watch.joint_states:
            self._tracker.update(watch.joint_states.popleft(), now)
        return self._tracker.positions(now)


class BaseBody(Body):
    """Follows `odom`. The space that is shown moves on when the base leaves it."""

    def __init__(self, base: MobileBase, lookup: Lookup, prefix: str) -> None:
        super().__init__(base, lookup, prefix)
        self.flat, self.extent, self.centre = True, _FLOOR * base.reach, np.zeros(3)
        self.radius, self._tracker = base.description.radius, OdometryTracker(_FRESH)
        mujoco.mj_kinematics(self.model, self.data)

    @property
    def pose(self) -> np.ndarray:
        """x, y and heading."""
        return poses_of(self.data.qpos)

    @property
    def point(self) -> np.ndarray:
        """The base's position."""
        return point_at(self.pose)

    @property
    def orientation(self) -> np.ndarray:
        """The base's quaternion."""
        return np.roll(positions_at(self.pose)[3:], -1)

    def pull_in(self, points: np.ndarray) -> np.ndarray:
        """Onto the floor."""
        return point_at(points)

    def survey(self, count: int) -> np.ndarray:
        """Over the floor that is shown."""
        square = np.random.default_rng(0).uniform(-self.extent, self.extent, (count, 3))
        return point_at(self.centre + square)

    def returns(self, message: Any) -> np.ndarray:
        """What a LaserScan has seen, as points (n, 3)."""
        scan, (pose, _) = scan_from_message(message), self._tracker.pose_at(message.header.stamp)
        seen = np.isfinite(scan.ranges)
        flat = scan.ranges[seen] * np.exp(1j * scan.angles[seen])
        points = np.column_stack([flat.real, flat.imag, 0 * flat.real])
        return placed_by(
            self.pose if pose is None else pose, self.frames.mount(message.header).points(points)
        )

    def _positions(self, watch: Subscribers) -> np.ndarray | None:
        now = time.monotonic()
        while watch.odometry:
            self._tracker.update(watch.odometry.popleft(), now)
        pose = self._tracker.pose(now)
        if pose is None or not np.isfinite(pose).all():
            return None
        self.frames.carry(pose)
        if np.linalg.norm(point_at(pose) - self.centre) > self.extent:
            self.centre = point_at(pose)
        return positions_at(pose)


def body_of(robot: Robot, lookup: Lookup, runtime: RuntimeParameters) -> Body:
    """The body of a robot, by the names that the runtime has for its joints and frames."""
    if isinstance(robot, Arm):
        return ArmBody(robot, lookup, runtime.prefix, runtime.driver_joints(robot.description))
    return BaseBody(robot, lookup, runtime.prefix)
