"""The part of an arm's safety filter that enforces the user's constraint."""

from collections.abc import Callable

import numpy as np

from zs_robot.kinds.arm.constraint import ArmConstraint
from zs_robot.kinds.arm.constraint_projection import Bounds
from zs_robot.kinds.arm.jerk_limiter import largest
from zs_robot.kinds.arm.robot import Arm

_SKEW = 0.004  # s by which one joint may lag more than another, which bends the measured way
_CHECKED = 0.4  # of the standoff: the distance that a braking path must keep
_RETREAT_SPEED, _LEAST_SPEED = 0.1, 0.15  # rad/s
_ROUNDS = 3
_SPEED_MARGIN = 1.02


class ConstraintGuard:
    """One tick's view of the constraint, from the last `target` and the `measured` joints.

    The faster the arm moves, the farther it stays from the boundary. The measured joints count as
    well as the target, so a servo that sags is allowed for.
    """

    def __init__(
        self,
        constraint: ArmConstraint,
        arm: Arm,
        target: np.ndarray,
        measured: np.ndarray,
        velocity: np.ndarray,
    ) -> None:
        limits = arm.description.limits
        self._constraint, self._scales, self._target = constraint, arm.scales, target
        acceleration = limits.joint_acceleration
        self._horizon = limits.joint_speed / acceleration / 2 + 3 * acceleration / limits.joint_jerk
        """Seconds at the present velocity that cover the braking distance."""
        self._poses = np.array([target, measured, target + self._horizon * velocity])
        self._distances, self._gradients, self._slopes = constraint.linearise(self._poses)
        self._standoff = constraint.standoff + 2 * _SKEW * largest(velocity / arm.scales)

    def tool_speed(self, desired: np.ndarray) -> float:
        """The limit in m/s that clauses about `speed` set, from here to where `desired` leads."""
        ahead = self._target + self._horizon * desired
        return self._constraint.speed_limit(np.vstack([self._poses, ahead]))

    def bend(self, project: Callable[[Bounds], np.ndarray]) -> np.ndarray:
        """The velocity that `project` gives, under bounds that keep the stopping point inside.

        A curved boundary is approximated by planes, one more for each stopping point that fails.
        """
        here = self._distances[:2].min(0)
        closing = np.maximum((here - self._standoff) / self._horizon, -_RETREAT_SPEED)
        bounds = [Bounds(self._gradients[0], closing)]
        bounds.append(self._plane(self._poses[2], self._distances[2], self._gradients[2]))
        enough = np.minimum(self._distances[0], self._standoff) - self._constraint.standoff / 4
        for _ in range(_ROUNDS):
            velocity = project(Bounds(*map(np.concatenate, zip(*bounds, strict=True))))
            stop = self._target + self._horizon * velocity
            (distances,), (gradients,), _ = self._constraint.linearise(stop[None])
            if (distances >= enough).all():
                break
            bounds.append(self._plane(stop, distances, gradients))
        fastest = max(_LEAST_SPEED, (here.min() - self._constraint.least) / _SKEW)
        return velocity / max(1.0, largest(velocity / self._scales) / fastest)

    def accepts(self, path: np.ndarray, velocities: np.ndarray) -> bool:
        """Whether a braking path (n, j) keeps its distance, or loses none of what is left."""
        constraint = self._constraint
        least = np.minimum(
            _CHECKED * constraint.standoff * self._slopes[0], self._distances[0] * self._slopes[0]
        )
        if not (constraint.margins(constraint.features(path)) >= least.clip(min=1e-300)).all():
            return False
        return "speed" not in constraint.names or bool(
            constraint.holds(constraint.features(path, _SPEED_MARGIN * velocities)).all()
        )

    def _plane(self, pose: np.ndarray, distances: np.ndarray, gradients: np.ndarray) -> Bounds:
        """The bounds from the boundary's tangent near `pose`. They never force a motion."""
        room = distances + gradients.dot(self._target - pose) - self._standoff
        return Bounds(gradients, room.clip(min=0) / self._horizon)
