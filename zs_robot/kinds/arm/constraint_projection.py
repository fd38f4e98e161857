"""Velocity projection, so that the arm slides along surfaces and joint limits."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.robot import Arm

_APPROACH_RATE = 10.0  # 1/s; a narrow gap may close by this much of itself
_JOINT_STANDOFF = 0.02  # rad
_RETREAT_SPEED = 0.1  # rad/s, out of a gap that is already narrower than the standoff
_RIDGE = 1e-2  # keeps the problem solvable where bounds conflict
_TOLERANCE = 1e-10  # m/s or rad/s


class Bounds(NamedTuple):
    """Bounds on the joint velocities v, of the form rows·v ≥ −closing."""

    rows: np.ndarray
    closing: np.ndarray


class ConstraintProjection:
    """A quadratic program for the nearest velocity under which no gap closes too fast."""

    def __init__(self, arm: Arm) -> None:
        limits, self._squared_scales = arm.description.limits, arm.scales**2
        # NumPy multiplies by an array sooner than by a float.
        rates = limits.joint_acceleration, _APPROACH_RATE, -_RETREAT_SPEED
        self._acceleration, self._approach, self._retreat = map(np.array, rates)
        self.standoff = limits.standoff
        """The distance in metres at which the arm slides along a surface."""
        self._joint_rows = np.concatenate([np.eye(len(arm.lower)), -np.eye(len(arm.lower))])
        standoffs = _JOINT_STANDOFF * arm.scales
        self._joint_bounds = np.concatenate([arm.lower + standoffs, standoffs - arm.upper])

    def __call__(
        self,
        geometry: Geometry,
        joints: np.ndarray,
        velocity: np.ndarray,
        metric: np.ndarray | None,
        others: Bounds | None = None,
    ) -> np.ndarray:
        """The velocity v + d that minimises dᵀMd subject to A(v + d) ≥ b, by the dual problem.

        `geometry` is the arm at `joints`. If nothing is in the way, `velocity` itself is returned.
        """
        distances, rates = geometry.gaps()
        rows = np.concatenate([rates, self._joint_rows])
        joint_room = self._joint_rows.dot(joints) - self._joint_bounds
        room = np.concatenate([distances - self.standoff, joint_room])
        levers = np.sqrt((rows * rows).dot(self._squared_scales))
        stoppable = np.sqrt(self._acceleration * levers * np.abs(room))  # by half braking
        closing = np.maximum(np.minimum(self._approach * room, stoppable), self._retreat * levers)
        if others:
            rows = np.concatenate([rows, others.rows])
            closing = np.concatenate([closing, others.closing])
        slack = closing + rows.dot(velocity)
        if slack[slack.argmin()] >= 0:
            return velocity
        pushes = rows if metric is None else rows.dot(np.linalg.inv(metric))
        return velocity + _multipliers(pushes.dot(rows.T), slack).dot(pushes)


def _multipliers(coupling: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """The f ≥ 0 that minimises ½ fᵀ(C + ridge²)f + slack·f, by Lawson and Hanson's active set.

    Few bounds are ever active, so this is quick. SciPy's nnls would cost the node 12 MB.
    """
    coupling.ravel()[:: len(slack) + 1] += _RIDGE**2
    multipliers, slopes = np.zeros(len(slack)), slack
    active: list[int] = []
    for _ in range(3 * len(slack)):
        worst = int(slopes.argmin())
        if slopes[worst] > -_TOLERANCE or worst in active:
            break
        active.append(worst)
        while active:
            if len(active) == 1 and (alone := -slack[active[0]]) > 0:  # the usual case
                multipliers[active[0]] = alone / coupling[active[0], active[0]]
                break
            block = coupling.take(active, 0).take(active, 1)
            desired = scipy.linalg.lapack.dposv(block, -slack.take(active))[1]
            if min(desired.tolist()) > 0:
                multipliers.put(active, desired)
                break
            # Go as far as all multipliers stay positive, and release the one that does not.
            now = multipliers.take(active)
            shares = np.where(desired > 0, np.inf, now / (now + abs(desired) + 1e-300))
            multipliers.put(active, now + shares.min() * (desired - now))
            multipliers[active.pop(shares.argmin())] = 0
        slopes = slack + coupling.dot(multipliers)
    return multipliers
