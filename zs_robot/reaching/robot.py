"""The base class of robots that bring one point, called the tool, to a goal."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from zs_robot.arrays import Array
from zs_robot.robots.robot import Robot


class Observation(NamedTuple):
    """A batch of n states of a robot with j joints."""

    joints: Array
    """(n, j) positions, in radians or metres."""
    posture: Array
    """(n, 3j) the sine, the cosine and the normalised position of each joint."""
    tool: Array
    """(n, 3) the tool's position in the base frame, in metres."""
    orientation: Array
    """(n, 3, 3) the tool's axes, as columns. With `tool`, this is the task space."""
    frames: Array = None
    """(n, j, 4, 4) each link's transform from the zero pose, on an arm."""


class ReachingRobot(Robot):
    """A robot whose action is a velocity. Its description has `joints` and a `base_frame`."""

    description: Any

    @property
    @abstractmethod
    def reach(self) -> float:
        """The radius of the space that the model's features cover, in metres."""

    @property
    @abstractmethod
    def speeds(self) -> np.ndarray:
        """The velocities that an action of ones stands for."""
