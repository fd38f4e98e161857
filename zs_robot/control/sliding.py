"""Bends a velocity so that the arm slides along surfaces and joint limits."""

import numpy as np
import scipy.optimize

from zs_robot.robots.arm import Arm
from zs_robot.robots.geometry import Geometry

_APPROACH_RATE = 10.0  # 1/s; a narrow gap may close by this much of itself
_JOINT_STANDOFF = 0.02  # rad
_RETREAT_SPEED = 0.1  # rad/s, out of a gap that is already narrower than the standoff
_GIVE = 1e-2  # keeps the problem solvable where bounds conflict


def slide(
    arm: Arm, posed: Geometry, joints: np.ndarray, velocity: np.ndarray, metric: np.ndarray | None
) -> np.ndarray:
    """The velocity nearest to `velocity` under which no gap closes too fast.

    It minimises dᵀMd over changes d, subject to A(v + d) ≥ b, by way of the dual problem.
    `posed` is the arm at `joints`.
    """
    distances, rates = posed.gaps()
    identity, limits = np.eye(len(joints)), arm.description.limits
    rows = np.concatenate([rates, identity, -identity])
    room = np.concatenate(
        [
            distances - limits.standoff,
            joints - arm.lower - _JOINT_STANDOFF * arm.scales,
            arm.upper - joints - _JOINT_STANDOFF * arm.scales,
        ]
    )
    levers = np.linalg.norm(rows * arm.scales, axis=1)
    stoppable = np.sqrt(limits.joint_acceleration * levers * room.clip(min=0))  # by half braking
    closing = np.minimum(_APPROACH_RATE * room, stoppable).clip(min=-_RETREAT_SPEED * levers)
    violations = -closing - rows @ velocity
    if violations.max() <= 0:
        return velocity
    root = identity if metric is None else np.linalg.cholesky(np.linalg.inv(metric))
    pushes = (rows @ root).T
    system = np.concatenate([pushes, _GIVE * np.eye(len(rows))])
    forces, _ = scipy.optimize.nnls(system, np.append(np.zeros(len(joints)), violations / _GIVE))
    return np.array(velocity + root @ pushes @ forces)
