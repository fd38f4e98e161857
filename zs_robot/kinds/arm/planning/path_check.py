"""The check that the servo can follow a path from a given posture, by simulating it."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from zs_robot.kinds.arm.constraint_projection import ConstraintProjection
from zs_robot.kinds.arm.geometry import Geometry, Scene
from zs_robot.kinds.arm.jerk_limiter import largest
from zs_robot.kinds.arm.planning.ik import Work
from zs_robot.kinds.arm.planning.servo import GAIN, ToolError
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.tasks.paths import point_text
from zs_robot.robots.poses import wrapped

LEAD = 0.007
"""The lead in metres that the servo's target may have over the tool."""
STRIDE = 2
"""The number of a path's points from one that is simulated to the next."""
_PERIOD = 0.1  # s that a step stands for
_TRIES = 3  # steps for one point, where the joints' speed limits slow the tool down
_STEPS_A_PIECE = 8
_ON_TRACK, _ALIGNED = 0.0015, np.radians(0.9)  # m, rad
_AT_LIMIT = 0.04  # rad
_HELD_OFF = 1.5  # standoffs, within which a surface is taken to be what holds the arm back
_MAX_LAG = 0.0025  # m RMS that slow joints may hold the tool behind a path of positions
_SPEED_SHARE = 0.8  # of the joints' speed limits, which leaves time to accelerate
_NEAR_LIMIT = 0.3  # rad


class OrientationMode(NamedTuple):
    """The servo's treatment of the tool's orientation along a path."""

    orientation: np.ndarray | None = None
    """(3, 3) the axes to stay at, where the path gives none. With None, the tool turns freely."""
    exact: bool = False
    """Whether the orientation must hold, or may give way to the position."""
    may_slow: bool = False
    """Whether the joints' speed limits may hold the tool below 0.1 m/s."""


class PathCheck(NamedTuple):
    """The outcome of simulating a path."""

    postures: list[np.ndarray]
    """The joint positions at each point that was passed."""
    failure: str = ""
    """Where and why the tool would leave the line, if it would."""


class FailedStarts:
    """The postures from which a path has failed, so that those like them need no simulation.

    Postures are alike if no joint differs by `tolerance` radians. Whole turns of a joint do not
    count, unless that joint's limit may have had a part in the failure.
    """

    def __init__(self, arm: Arm, tolerance: float) -> None:
        self._arm, self._tolerance = arm, tolerance
        self._starts: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, start: np.ndarray, check: PathCheck) -> None:
        """Record the failed simulation from `start`."""
        arm, way = self._arm, np.array([start, *check.postures])
        room = np.minimum(way - arm.lower, arm.upper - way).min(0) / arm.scales
        self._starts.append((start, (room > _NEAR_LIMIT) & ~arm.prismatic))

    def __contains__(self, joints: np.ndarray) -> bool:
        if not self._starts:
            return False
        starts, periodic = map(np.array, zip(*self._starts, strict=True))
        offsets = np.where(periodic, wrapped(joints - starts), joints - starts)
        return bool(np.abs(offsets / self._arm.scales).max(1).min() < self._tolerance)


def simulate_path(
    scene: Scene,
    joints: np.ndarray,
    points: np.ndarray,
    turns: np.ndarray | None,
    mode: OrientationMode,
) -> Work[PathCheck]:
    """Run the servo and the constraint projection along `points` (n, 3), kinematically.

    `turns` (n, 3, 3) are the tool's axes at those points, if the path gives them.
    """
    project, longest = ConstraintProjection(scene.arm), scene.arm.speeds * _PERIOD
    postures: list[np.ndarray] = []
    strict, geometry, steps = mode.exact, scene.wide.place(joints), 0
    yield
    for row in [*range(0, len(points) - 1, STRIDE), len(points) - 1]:
        orientation = mode.orientation if turns is None else turns[row]
        error = ToolError.of(geometry, points[row], orientation)
        for _ in range(_TRIES):
            desired = error.track(0 * error.vector, 1 / _PERIOD, position_first=not strict)
            step = _PERIOD * project(geometry, joints, *desired)
            excess = largest(step / longest)
            if excess > 1 and not mode.may_slow:
                return PathCheck(postures, f"at {point_text(points[row])}, a joint is too slow")
            joints = joints + step / max(1.0, excess)
            if (steps := steps + 1) % _STEPS_A_PIECE == 0:
                yield
            error = ToolError.of(geometry := scene.wide.place(joints), points[row], orientation)
            errors = error.vector.tolist()
            aligned = not strict or math.hypot(*errors[3:]) < error.lever * _ALIGNED
            if aligned and math.hypot(*errors[:3]) < _ON_TRACK:
                break
        else:
            return PathCheck(postures, f"at {point_text(points[row])}, {_cause(geometry, joints)}")
        if scene.constraint and not scene.allows(joints[None])[0]:
            return PathCheck(postures, f"at {point_text(points[row])}, the constraint would break")
        postures.append(joints)
    return PathCheck(postures)


def lagging(scene: Scene, postures: np.ndarray, pace: float) -> str:
    """Where the joints are too slow for `pace` m/s, if the tool would fall far behind."""
    tools = scene.observe(postures).tool
    ways = np.linalg.norm(np.diff(tools, axis=0), axis=1)
    times = np.abs(np.diff(postures, axis=0) / scene.arm.speeds).max(1) / _SPEED_SHARE
    losses = pace * np.maximum(times, ways / (pace + GAIN * LEAD)) - ways
    lags = np.array(list(itertools.accumulate(losses, lambda a, b: max(0.0, a + b), initial=0.0)))
    if np.sqrt(np.mean(lags**2)) <= _MAX_LAG:
        return ""
    row = (times / (ways + _ON_TRACK)).argmax()
    fastest = math.floor(1000 * ways[row] / times[row]) / 1000
    return f"at {point_text(tools[row])}, a joint is too slow: send it at {fastest:g} m/s or less"


def _cause(geometry: Geometry, joints: np.ndarray) -> str:
    arm = geometry.arm
    if geometry.clearance() < _HELD_OFF * arm.description.limits.standoff:
        return f"{geometry.closest_pair()} would be too close"
    room = np.minimum(joints - arm.lower, arm.upper - joints) / arm.scales
    if room.min() < _AT_LIMIT:
        return f"{arm.description.joints[room.argmin()]} would meet its limit"
    return "the arm cannot take the pose, or is near a singularity"
