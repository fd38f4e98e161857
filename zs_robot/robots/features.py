"""The named quantities that a robot's rewards may depend on."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

POSITION: tuple[str, ...] = ("x", "y", "z")
"""The features that make up a position."""
AXIS: tuple[str, ...] = ("axis_x", "axis_y", "axis_z")
"""The features that make up the z axis of an arm's tool."""
OBJECT_POSITION: tuple[str, ...] = ("object_x", "object_y", "object_z")
"""The features that make up the position of an object that the robot moves."""

FeatureReward = Callable[[Mapping[str, np.ndarray]], np.ndarray]
"""A function from each feature's values (n,), by name, to rewards (n,)."""


class Feature(NamedTuple):
    """A feature's name, SI unit and range."""

    name: str
    unit: str
    lower: float
    upper: float
    neutral: float | None = None
    """The value that the robot stays near when a task leaves this feature out."""


def point_features(names: Collection[str]) -> tuple[str, ...]:
    """The features, among `names`, of the point that a formula's `distance` measures from."""
    for point in (POSITION, OBJECT_POSITION):
        if point[0] in names and point[1] in names:
            return tuple(name for name in point if name in names)
    return ()
