"""The named quantities that a robot's rewards may depend on."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

FeatureReward = Callable[[Mapping[str, np.ndarray]], np.ndarray]
"""From each feature's values (n,), by name, to rewards (n,)."""


class Feature(NamedTuple):
    """One such quantity, in SI units."""

    name: str
    unit: str
    lower: float
    upper: float
    neutral: float | None = None
    """The value that the robot stays near when a task leaves this feature out."""
