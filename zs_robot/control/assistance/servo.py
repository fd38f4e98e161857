"""Damped least squares on the tool's error, for the last centimetres."""

import math
from typing import NamedTuple

import numpy as np

from zs_robot.control.guide import Wish
from zs_robot.robots.geometry import Geometry
from zs_robot.robots.rotations import turn_between

LEVER = 0.15
"""In metres: the distance that counts as much as a radian, for an arm of full size."""
GAIN = 6.0
"""Each second, the servo asks to close the error this many times over."""
_DAMPING = 0.02  # m


class ToolError(NamedTuple):
    """From the tool to its target: three rows for a position, six for a pose. All in metres."""

    vector: np.ndarray
    jacobian: np.ndarray
    damping: float

    @classmethod
    def of(cls, posed: Geometry, target: np.ndarray, orientation: np.ndarray | None) -> "ToolError":
        """The error of the arm as it is posed."""
        offset, jacobian = target - posed.tool(), posed.tool_jacobian()
        scale = posed.arm.description.workspace.scale
        if orientation is None:
            return cls(offset, jacobian[:3], scale * _DAMPING)
        jacobian[3:] *= scale * LEVER
        turn = turn_between(posed.orientation(), orientation)
        return cls(np.concatenate([offset, scale * LEVER * turn]), jacobian, scale * _DAMPING)

    @property
    def size(self) -> float:
        """Its length."""
        return math.hypot(*self.vector.tolist())

    def steer(self, velocity: np.ndarray, wanted: np.ndarray, share: float = 1.0) -> Wish:
        """Change joint velocities so that the tool's become `wanted`, or by a share of that."""
        jacobian = self.jacobian
        metric = jacobian.T @ jacobian + self.damping**2 * np.eye(len(velocity))
        correction = np.linalg.solve(metric, jacobian.T @ (wanted - jacobian @ velocity))
        return Wish(velocity + share * correction, metric)
