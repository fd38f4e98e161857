"""The named quantities that a robot's rewards may depend on."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

POSITION: tuple[str, ...] = ("x", "y", "z")
"""The features that make up a position."""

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
