"""The robot as the spatial tools see it: a point that moves in a task space."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import mujoco
import numpy as np

from zs_robot.console.subscribers import Subscribers
from zs_robot.ros.messages.frames import Frames

STATE_TIMEOUT = 1.0
"""The age in seconds at which a state no longer poses the robot."""


class Layout(NamedTuple):
    """How a robot's scene is laid out."""

    camera: tuple[float, float, float]
    """The camera's offset from the centre, in extents."""
    cell: float
    """The side of the floor's squares, in metres."""
    floor: float
    """The floor's radius, in extents."""
    handle: float
    """The size of the handles that are dragged, in extents."""
    lift: float = 0.0
    """The metres by which lines and dots are raised, to be clear of the floor."""


class SpatialRobot(ABC):
    """A MuJoCo model, posed as the real robot is. Lengths are in metres, in the tasks' frame."""

    axes: str
    """The axes along which tasks differ: "xyz", or "xy" on a floor."""
    layout: Layout
    reach: float
    """The robot's length scale, which sizes brushes and new obstacles."""
    extent: float
    """The radius of the space that is shown."""
    centre: np.ndarray
    """The centre of that space."""
    ground = 0.0
    """The height of the floor or table."""

    def __init__(self, model: mujoco.MjModel, frames: Frames) -> None:
        self.model, self.data, self.frames = model, mujoco.MjData(model), frames
        self.has_state = False
        """Whether the pose is the robot's, and not a default."""

    def update(self, subscribers: Subscribers) -> None:
        """Take the latest state."""
        positions = self._read_qpos(subscribers)
        if positions is not None and np.isfinite(positions).all():
            self.data.qpos[: len(positions)], self.has_state = positions, True
        mujoco.mj_kinematics(self.model, self.data)

    @property
    @abstractmethod
    def point(self) -> np.ndarray:
        """The position (3,) that tasks refer to."""

    @property
    @abstractmethod
    def orientation(self) -> np.ndarray:
        """The quaternion that tasks refer to: x, y, z, w."""

    @abstractmethod
    def pull_in(self, points: np.ndarray) -> np.ndarray:
        """The nearest points (..., 3) that a task may ask for."""

    @abstractmethod
    def sample(self, count: int) -> np.ndarray:
        """Points (count, 3), spread evenly over the space that is shown."""

    @abstractmethod
    def examples(self) -> tuple[dict[str, str], dict[str, str]]:
        """Rewards and constraints that suit the robot's size, each by its title."""

    @abstractmethod
    def _read_qpos(self, subscribers: Subscribers) -> np.ndarray | None:
        """The leading part of `qpos`, or None if there is no fresh state."""
