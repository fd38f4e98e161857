"""The part of an arm's safety filter that keeps each step within the limits."""

import math
from functools import partial

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.kinds.arm.constraint_guard import ConstraintGuard
from zs_robot.kinds.arm.constraint_projection import ConstraintProjection
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.jerk_limiter import JerkLimiter, Motion
from zs_robot.kinds.arm.joint_monitors import MAX_UNFOLLOWED, Tracking

_PATH_SPACING = 0.04  # rad of summed joint travel between the poses checked on a braking path
_GAP_MARGIN = 5e-4  # m by which a gap may be narrower between two such poses
_TOUCHING = 1e-9  # m; no plan leads through a collision, not even out of one
# Shares of the speed limits. They leave room to ease off, and for the Jacobian's change.
_JOINT_SPEED_SHARE, _TOOL_SPEED_SHARE, _TOOL_SPEED_CHECKED = 0.99, 0.95, 0.985
_BRAKING = 1.5  # v² / (a × distance), a little below the 2 of braking without a jerk limit
_LEAD_PLANNED = 0.9  # share of max_lead
_XYZ = np.ones(3)


class MotionLimiter:
    """The joint targets, and a checked plan that brakes them to rest.

    A step is taken only if the arm could brake from it without breaking a limit. Otherwise the
    arm brakes at once, as the step before had planned and checked.
    """

    def __init__(self, scene: Scene, settings: Settings) -> None:
        self.max_speed = math.inf
        """The task's limit on the tool's speed, in m/s."""
        self.speed_share = 1.0
        """A further share of the speed limits, such as near a moving obstacle."""
        self._scene, self._arm, self._limits = scene, scene.arm, scene.arm.description.limits
        self._settings, self._period = settings, 1 / settings.rate
        self._jerk_limiter = JerkLimiter(self._limits, self._period)
        self._speeds, self._leads = self._arm.speeds, self._limits.max_lead * self._arm.scales
        self._project = ConstraintProjection(self._arm)
        self._stretches = np.full(len(self._speeds), self._period / _PATH_SPACING)
        # For each joint: its planned lead, its braking and its planned speed.
        braking = _BRAKING * self._limits.joint_acceleration * self._arm.scales
        self._joint_bounds = np.column_stack(
            [_LEAD_PLANNED * self._leads, braking, _JOINT_SPEED_SHARE * self._speeds]
        ).tolist()
        self._target: np.ndarray | None = None
        self._motion = Motion(0 * scene.arm.lower, 0 * scene.arm.lower)
        self._plan = np.empty((0, len(scene.arm.lower)))
        self._tracking = Tracking(self._leads, self._period, self._arm.lower)

    @property
    def moving(self) -> bool:
        """Whether the targets are still changing."""
        return len(self._plan) > 0

    @property
    def velocity(self) -> np.ndarray:
        """The velocities (j,) of the targets in the last tick."""
        return self._motion.velocity

    def allow_close_work(self, allowed: bool) -> None:
        """Let the arm come nearly down to the clearance, as a goal next to a surface needs."""
        limits = self._limits
        close = min(limits.clearance + 2 * _GAP_MARGIN, limits.standoff)
        self._project.standoff = close if allowed else limits.standoff

    def _step(
        self,
        target: np.ndarray,
        measured: np.ndarray,
        velocity: np.ndarray,
        metric: np.ndarray | None,
    ) -> np.ndarray:
        """The target after `target`, as near to `velocity` (in the given metric) as is safe."""
        geometry = self._scene.wide.place(target)
        jacobian, leads = geometry.tool_jacobian()[:3], (target - measured).tolist()
        desired = self._slowed(velocity, jacobian, leads)
        if guard := self._guard(target, measured):
            limit = guard.tool_speed(desired)
            desired = self._slowed(desired, jacobian, leads, limit)
            velocity = guard.bend(partial(self._project, geometry, target, desired, metric))
        else:
            velocity, limit = self._project(geometry, target, desired, metric), math.inf
        if velocity is not desired:
            velocity = self._slowed(velocity, jacobian, leads, limit)
        plan, path = self._braking(target, velocity)
        if not (slow := self._is_slow(plan, speeds := np.abs(plan), jacobian)):
            # Under a low limit, the step to it is one tick's, and would overshoot in every tick.
            velocity = self._jerk_limiter.short_of(self._motion, velocity)
            plan, path = self._braking(target, velocity)
            slow = self._is_slow(plan, speeds := np.abs(plan), jacobian)
        if (
            slow
            and self._is_in_range(path, target, measured)
            and self._is_clear(path, speeds, geometry.clearance())
            and (guard is None or guard.accepts(path, plan))
        ):
            self._plan = plan
        return self._advance(target)

    def _guard(self, target: np.ndarray, measured: np.ndarray) -> ConstraintGuard | None:
        if not (constraint := self._scene.constraint):
            return None
        return ConstraintGuard(constraint, self._arm, target, measured, self.velocity)

    def _braking(self, target: np.ndarray, velocity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The velocities and targets (n, j) of one tick towards `velocity`, and from it to rest."""
        plan = self._jerk_limiter.braking(self._jerk_limiter.towards(self._motion, velocity))
        return plan, target + self._period * np.add.accumulate(plan)

    def _tool_speed(self) -> float:
        return min(self._settings.speed_scale * self._limits.tool_speed, self.max_speed)

    def _slowed(
        self,
        velocity: np.ndarray,
        jacobian: np.ndarray,
        leads: list[float],
        limit: float = math.inf,
    ) -> np.ndarray:
        """`velocity` within the speed limits, and slow enough for a lagging arm to keep up."""
        scale = self._settings.speed_scale * self.speed_share
        tool_speed = _TOOL_SPEED_SHARE * min(scale * self._limits.tool_speed, self.max_speed, limit)
        excess = math.hypot(*jacobian.dot(velocity).tolist()) / tool_speed
        if (unfollowed := self._tracking.unfollowed) is not None:
            # Until the arm responds, the target may gain only a part of max_lead.
            spare = (_LEAD_PLANNED - MAX_UNFOLLOWED) * self._leads
            tighter = np.where(
                velocity > 0,
                np.maximum(leads, unfollowed + spare),
                np.minimum(leads, unfollowed - spare),
            )
            leads = tighter.tolist()
        for speed, lead, bounds in zip(velocity.tolist(), leads, self._joint_bounds, strict=True):
            most_lead, braking, most_speed = bounds
            room = most_lead - lead if speed > 0 else most_lead + lead
            stoppable = math.sqrt(braking * (room if room > 1e-12 else 1e-12))
            allowed = scale * most_speed if scale * most_speed < stoppable else stoppable
            if (share := abs(speed) / allowed) > excess:
                excess = share
        return velocity / excess if excess > 1 else velocity

    def _is_slow(self, plan: np.ndarray, speeds: np.ndarray, jacobian: np.ndarray) -> bool:
        scale, tool = self._settings.speed_scale, plan.dot(jacobian.T)
        tool_speed = _TOOL_SPEED_CHECKED * self._tool_speed()
        return _all(speeds <= scale * self._speeds) and _all(
            (tool * tool).dot(_XYZ) <= tool_speed**2
        )

    def _is_in_range(self, path: np.ndarray, target: np.ndarray, measured: np.ndarray) -> bool:
        """Whether the path keeps to the joint ranges and max_lead, or goes no further past them."""
        lower = np.maximum(self._arm.lower, measured - self._leads)
        upper = np.minimum(self._arm.upper, measured + self._leads)
        return _all(np.minimum(lower, target) <= path) and _all(path <= np.maximum(upper, target))

    def _is_clear(self, path: np.ndarray, speeds: np.ndarray, clearance: float) -> bool:
        """Whether the path keeps the clearance, or loses none of what is left of it."""
        travel = np.add.accumulate(speeds.dot(self._stretches)).astype(int)
        ends = (travel[1:] != travel[:-1]).nonzero()[0].tolist()
        poses = path.take([*{0, *ends, len(path) - 1}], 0)
        least = min(self._limits.clearance + _GAP_MARGIN, max(clearance, _TOUCHING))
        return self._scene.close.is_clear(least, poses)

    def _advance(self, target: np.ndarray) -> np.ndarray:
        """Take the next tick of the last plan that was found safe. Each plan ends at rest."""
        velocity = self._plan[0] if len(self._plan) else 0 * target
        self._motion = Motion(velocity, (velocity - self._motion.velocity) / self._period)
        self._target, self._plan = target + velocity * self._period, self._plan[1:]
        return self._target.copy()


def _all(truths: np.ndarray) -> bool:
    """`truths.all()`, but quicker for short arrays."""
    return np.count_nonzero(truths) == truths.size
