"""How much of what a robot can do a dataset has seen."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from zs_robot.arrays import NUMPY
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.learning.transitions import Transitions

_NEAR = 0.1  # m, for an arm of full size
_BINS, _MAX_ROWS = 36, 100_000


@dataclass(frozen=True)
class Coverage:
    """Shares run from 0 to 1."""

    transitions: int
    share: float
    """Of `scope`. An arm has seen what is within 10 cm of where its tool has been."""
    ranges: dict[str, float]
    """The share that was visited of the range of each joint, or of each part of a twist."""
    scope: str = "the workspace"

    @classmethod
    def of(cls, data: Transitions, arm: Arm) -> "Coverage":
        """Measure a dataset."""
        joints = data.joints[:: 1 + len(data) // _MAX_ROWS]
        places = arm.description.workspace.sample(2000, np.random.default_rng(0))
        distances, _ = KDTree(Observer(arm, NUMPY)(joints).tool).query(places)
        near = _NEAR * arm.description.workspace.scale
        bins = (
            ((joints - arm.lower) / (arm.upper - arm.lower) * _BINS).astype(int).clip(0, _BINS - 1)
        )
        shares = [len(np.unique(column)) / _BINS for column in bins.T]
        ranges = dict(zip(arm.description.joints, shares, strict=True))
        return cls(len(data), float(np.mean(distances < near)), ranges)

    def __str__(self) -> str:
        ranges = ", ".join(f"{name} {share:.0%}" for name, share in self.ranges.items())
        return (
            f"{self.transitions:,} transitions, {self.share:.0%} of {self.scope}; "
            f"of the ranges: {ranges}"
        )
