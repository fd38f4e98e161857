"""Runs the servo along a line of poses in the kinematic model, before the arm moves."""

from typing import NamedTuple

import numpy as np

from zs_robot.kinds.arm.constraint_projection import ConstraintProjection
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.planning.rrt import Work
from zs_robot.kinds.arm.planning.servo import ToolError
from zs_robot.kinds.arm.scene import Scene

_PERIOD = 0.1  # s that a step stands for
_TRIES = 3  # steps for one point, where the joints' speed limits slow the tool down
_STEPS_A_PIECE = 5
_ON_TRACK, _ALIGNED = 0.0015, np.radians(0.9)  # m, rad
_AT_LIMIT = 0.04  # rad
_HELD_OFF = 1.5  # standoffs, within which a surface is taken to be what holds the arm back


class Grip(NamedTuple):
    """What the servo does with the tool's orientation."""

    orientation: np.ndarray | None = None
    """(3, 3) the axes to stay at, where the path gives none. With None, the tool turns freely."""
    exact: bool = False
    """Whether the orientation must hold, or may give way to the position."""
    may_slow: bool = False
    """Whether the joints' speed limits may hold the tool below 0.1 m/s."""


class PathCheck(NamedTuple):
    """The outcome of one run."""

    postures: list[np.ndarray]
    """One for each point that was passed."""
    failure: str = ""
    """Where and why the tool would leave the line, if it would."""


def rehearse(
    scene: Scene, joints: np.ndarray, points: np.ndarray, turns: np.ndarray | None, grip: Grip
) -> Work[PathCheck]:
    """Follow `points` (n, 3), with the axes `turns` (n, 3, 3) if given, sliding as the arm will."""
    slide, longest = ConstraintProjection(scene.arm), scene.arm.speeds * _PERIOD
    postures: list[np.ndarray] = []
    strict, posed, steps = grip.exact, scene.wide.place(joints), 0
    for row in [*range(0, len(points) - 1, 2), len(points) - 1]:
        orientation = grip.orientation if turns is None else turns[row]
        error = ToolError.of(posed, points[row], orientation)
        for _ in range(_TRIES):
            desired = error.track(0 * error.vector, 1 / _PERIOD, position_first=not strict)
            step = _PERIOD * slide(posed, joints, *desired)
            excess = np.abs(step / longest).max()
            if excess > 1 and not grip.may_slow:
                return PathCheck(postures, f"at {point_text(points[row])}, a joint is too slow")
            joints = joints + step / max(1.0, excess)
            if (steps := steps + 1) % _STEPS_A_PIECE == 0:
                yield
            error = ToolError.of(posed := scene.wide.place(joints), points[row], orientation)
            aligned = not strict or np.linalg.norm(error.vector[3:]) < error.lever * _ALIGNED
            if aligned and np.linalg.norm(error.vector[:3]) < _ON_TRACK:
                break
        else:
            return PathCheck(postures, f"at {point_text(points[row])}, {_cause(posed, joints)}")
        postures.append(joints)
    return PathCheck(postures)


def point_text(point: np.ndarray) -> str:
    """A position, for a message."""
    return "({:.3f}, {:.3f}, {:.3f})".format(*point)


def _cause(posed: Geometry, joints: np.ndarray) -> str:
    arm = posed.arm
    if posed.clearance() < _HELD_OFF * arm.description.limits.standoff:
        return f"{posed.closest_pair()} would be too close"
    room = np.minimum(joints - arm.lower, arm.upper - joints) / arm.scales
    if room.min() < _AT_LIMIT:
        return f"{arm.description.joints[room.argmin()]} would meet its limit"
    return "the arm cannot take the pose, or is near a singularity"
