"""A tabletop robot's state and command, as `Controller.step` takes and returns them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class ObjectPose(NamedTuple):
    """A tracker's measurement of the object, in the base frame."""

    position: ArrayLike
    """The position of the centre, in metres."""
    orientation: ArrayLike = (0.0, 0.0, 0.0, 1.0)
    """A quaternion: x, y, z, w."""
    age: float = 0.0
    """The seconds since it was measured."""


class State(NamedTuple):
    """What the driver and the tracker report in one tick."""

    joints: ArrayLike | Mapping[str, float]
    """The positions of the arm's joints and then of the gripper's, or a mapping by name."""
    object_pose: ObjectPose | None = None
    """The latest measurement. Repeat it with a growing `age`, or pass None, until the next."""


class Command(NamedTuple):
    """The joint targets of one tick."""

    joints: np.ndarray
    """The targets of the arm's joints."""
    gripper: float | None = None
    """The target of the gripper's joint. With None the gripper keeps its last target."""
