"""Damped least squares on the tool's error, for the last centimetres."""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg

from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.robots.rotation_vector import turn_between

LEVER = 0.15
"""In metres: the distance that counts as much as a radian, for an arm of full size."""
GAIN = 6.0
"""The servo's proportional gain, in 1/s."""
_DAMPING, _PATH_DAMPING = 0.02, 0.01  # m
_SPARE_TURN, _SPARE_DAMPING = 0.05, 0.1  # rad of a preferred orientation's error that count; rad
_SPARE_SPEED = 0.4  # rad/s of joint motion, at most, for the sake of a preferred orientation
_AXIS_GAIN, _AXIS_DAMPING = 2.0, 0.2  # 1/s, rad
_STIFF_LEVER = 1.0  # m that a radian counts as, when the safety filter must not turn the tool


def holding_orientation(command: VelocityCommand, geometry: Geometry) -> VelocityCommand:
    """`command`, with a metric under which the safety filter would rather not turn the tool."""
    jacobian, scale = geometry.tool_jacobian(), geometry.arm.description.workspace.scale
    jacobian[3:] *= scale * _STIFF_LEVER
    return VelocityCommand(command.velocity, _gram(jacobian, scale * _DAMPING))


def holding_axis(velocity: np.ndarray, geometry: Geometry, axis: np.ndarray) -> np.ndarray:
    """`velocity`, plus a motion that turns the tool's z axis to `axis` and keeps its position."""
    jacobian, own = geometry.tool_jacobian(), geometry.orientation()
    tilting = own[:, :2].T.dot(jacobian[3:])  # the turn about the tool's own x and y
    x, y, _ = axis.dot(own).tolist()
    desired = np.array([-_AXIS_GAIN * y, _AXIS_GAIN * x]) - tilting.dot(velocity)
    return velocity + _spare_motion(jacobian[:3], tilting, desired, _AXIS_DAMPING)


class ToolError(NamedTuple):
    """The tool's error and its Jacobian, in metres: three rows for a position, six for a pose."""

    vector: np.ndarray
    jacobian: np.ndarray
    damping: float

    @classmethod
    def of(
        cls, geometry: Geometry, target: np.ndarray, orientation: np.ndarray | None
    ) -> "ToolError":
        """The error of the arm as it is posed."""
        offset, jacobian = target - geometry.tool(), geometry.tool_jacobian()
        scale = geometry.arm.description.workspace.scale
        if orientation is None:
            return cls(offset, jacobian[:3], scale * _DAMPING)
        jacobian[3:] *= scale * LEVER
        turn = turn_between(geometry.orientation(), orientation)
        return cls(np.concatenate([offset, scale * LEVER * turn]), jacobian, scale * _DAMPING)

    @property
    def size(self) -> float:
        """The error's norm, in metres."""
        return math.hypot(*self.vector.tolist())

    def bounded(self, most: float) -> np.ndarray:
        """The error, with its shift and its turn each cut to `most` metres."""
        parts = self.vector.reshape(-1, 3)
        return (parts / (np.linalg.norm(parts, axis=1, keepdims=True) / most).clip(min=1)).ravel()

    def steer(
        self, velocity: np.ndarray, desired: np.ndarray, share: float = 1.0
    ) -> VelocityCommand:
        """Correct `velocity` so that the tool moves at `desired`, or by a `share` of that."""
        jacobian = self.jacobian
        metric = _gram(jacobian, self.damping)
        correction = _solve(metric, (desired - jacobian.dot(velocity)).dot(jacobian))
        return VelocityCommand(velocity + share * correction, metric)

    def track(self, feedforward: np.ndarray, gain: float, position_first: bool) -> VelocityCommand:
        """Follow a target that moves at `feedforward`, which has the same rows as the error.

        With `position_first`, the tool turns only by motions that leave its position alone.
        """
        damping, rest = self.damping * _PATH_DAMPING / _DAMPING, np.zeros(self.jacobian.shape[1])
        desired = gain * self.vector + feedforward
        if not position_first or len(desired) == 3:
            return self._replace(damping=damping).steer(rest, desired)
        moving, turning, lever = self.jacobian[:3], self.jacobian[3:], self.lever
        velocity, metric = ToolError(self.vector[:3], moving, damping).steer(rest, desired[:3])
        turn = desired[3:] / max(1.0, math.hypot(*self.vector[3:].tolist()) / (lever * _SPARE_TURN))
        spare = _spare_motion(moving, turning, turn - turning.dot(velocity), lever * _SPARE_DAMPING)
        spare /= max(1.0, math.hypot(*spare.tolist()) / _SPARE_SPEED)
        return VelocityCommand(velocity + spare, metric)

    @property
    def lever(self) -> float:
        """The metres that a radian counts for in this error."""
        return LEVER * self.damping / _DAMPING


def _spare_motion(
    moving: np.ndarray, turning: np.ndarray, desired: np.ndarray, damping: float
) -> np.ndarray:
    """Joint velocities in the null space of `moving`, for which `turning` is about `desired`."""
    effects = turning - turning.dot(moving.T).dot(_solve(_gram(moving.T, 1e-6), moving))
    return _solve(_gram(effects.T, damping), desired).dot(effects)


def _gram(jacobian: np.ndarray, damping: float) -> np.ndarray:
    """JᵀJ + λ²I."""
    gram = jacobian.T.dot(jacobian)
    gram.ravel()[:: len(gram) + 1] += damping**2
    return gram


def _solve(gram: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The solution of a positive definite system. NumPy's general solver takes thrice as long."""
    solution: np.ndarray = scipy.linalg.lapack.dposv(gram, right)[1]
    return solution
