"""An arm's safety filter: the only source of joint targets. It does not use the model."""

import math
from functools import partial

import numpy as np

from zs_robot.control.constraint import WAY_OUT
from zs_robot.control.pipeline import FaultError
from zs_robot.control.settings import Settings
from zs_robot.kinds.arm.constraint_guard import ConstraintGuard
from zs_robot.kinds.arm.constraint_projection import ConstraintProjection
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.jerk_limiter import JerkLimiter, Motion, largest
from zs_robot.kinds.arm.joint_monitors import (
    MAX_UNFOLLOWED,
    SAME_PLACE,
    SAMPLE_NOISE,
    Standstill,
    Tracking,
)
from zs_robot.kinds.arm.retreat import Retreat

_RANGE_SLACK = 1e-3  # rad
_PATH_SPACING = 0.04  # rad of summed joint travel between the poses checked on a braking path
_GAP_MARGIN = 5e-4  # m by which a gap may be narrower between two such poses
_TOUCHING = 1e-9  # m; no plan leads through a collision, not even out of one
# Shares of the speed limits. They leave room to ease off, and for the Jacobian's change.
_JOINT_SPEED_SHARE, _TOOL_SPEED_SHARE, _TOOL_SPEED_CHECKED = 0.99, 0.95, 0.985
_BRAKING = 1.5  # v² / (a × distance), a little below the 2 of braking without a jerk limit
_SETTLING_TIME, _WITHDRAWAL_TIME = 0.3, 3.0  # s
_WITHDRAWAL_GAIN = 4.0  # 1/s
# Seconds of standstill before a position is believed: an expected one, and any other.
_CONFIRMING_TIME, _CONFIRMING_TIME_ELSEWHERE = 0.105, 1.0
_RETREAT_SPEED = 0.1  # m/s
_LAG_POSES = 8  # checked between the measured joints and the target
# Shares of max_lead.
_LEAD_WITHDRAWN, _LEAD_FAULT, _LEAD_PLANNED = 0.01, 0.8, 0.9
_XYZ = np.ones(3)


class SafetyFilter:
    """The filter from desired joint velocities to joint targets, one for each tick.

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
        self._project, self._ones = ConstraintProjection(self._arm), np.ones(len(self._speeds))
        # For each joint: its planned lead, its braking and its planned speed.
        braking = _BRAKING * self._limits.joint_acceleration * self._arm.scales
        self._joint_bounds = np.column_stack(
            [_LEAD_PLANNED * self._leads, braking, _JOINT_SPEED_SHARE * self._speeds]
        ).tolist()
        self._target: np.ndarray | None = None
        self._motion = Motion(0 * scene.arm.lower, 0 * scene.arm.lower)
        self._plan = np.empty((0, len(scene.arm.lower)))
        self._time_at_rest = 0.0
        self._rest_target: np.ndarray | None = None
        self._standstill = Standstill(self._leads, self._period)
        self._tracking = Tracking(self._leads, self._period, self._arm.lower)
        self._known: np.ndarray | None = None
        """The arm's assumed resting position: a confirmed standstill, or else the last target."""
        self._last_target: np.ndarray | None = None
        """The target that the driver still holds, if the arm has not been moved since."""
        self._expecting = True
        """Whether the next standstill is the first one, or the one that ends a motion."""
        self._retreat: Retreat | None = None

    @property
    def moving(self) -> bool:
        """Whether the targets are still changing."""
        return len(self._plan) > 0

    @property
    def velocity(self) -> np.ndarray:
        """The velocities (j,) of the targets in the last tick."""
        return self._motion.velocity

    def objection(self, joints: np.ndarray) -> str | None:
        """The reason why no motion may start from `joints`, if any. Lone outliers are ignored."""
        if self._target is None and self._known is not None and not self.ready(joints):
            joints = self._known
        excess = np.maximum(self._arm.lower - joints, joints - self._arm.upper)
        if excess.max() > _RANGE_SLACK:
            return f"{self._worst_joint(excess, '.3g')} outside its range"
        if self._scene.close.place(joints).clearance() <= 0 and not self._can_back_out(joints):
            return f"{self._scene.close.closest_pair()} are in collision"
        broken = self.violation(joints)
        return f"{broken}: {WAY_OUT}" if broken else None

    def violation(self, measured: np.ndarray) -> str:
        """Text that names a clause of the constraint that is broken now, or else ""."""
        if not (constraint := self._scene.constraint):
            return ""
        velocities = self._motion.velocity[None] if "speed" in constraint.names else None
        return constraint.violation(constraint.features(measured[None], velocities))

    def ready(self, measured: np.ndarray) -> bool:
        """Whether a motion may start: from the present target, or from a confirmed standstill.

        Until then, call `stop` in each tick, which watches the measured joints.
        """
        if self._target is not None:
            return self.moving or not self._time_at_rest or self._lead(measured) <= SAMPLE_NOISE
        position = self._standstill.position
        return (
            position is not None
            and self._known is not None
            and self._distance(position, self._known) <= SAME_PLACE
            and self._distance(position, measured) <= SAMPLE_NOISE
        )

    def allow_close_work(self, allowed: bool) -> None:
        """Let the arm come nearly down to the clearance, as a goal next to a surface needs."""
        limits = self._limits
        close = min(limits.clearance + 2 * _GAP_MARGIN, limits.standoff)
        self._project.standoff = close if allowed else limits.standoff

    def forget_position(self) -> None:
        """Confirm the standstill anew, because a continuous joint's turns were counted afresh."""
        self._standstill.reset()
        self._known = self._last_target = None

    def check_obstacles(self, measured: np.ndarray) -> str | None:
        """After a change of obstacles: the pair of shapes that braking cannot keep apart, if any.

        The arm then has to stop. If it comes to rest in a collision, `back_out` is its way out.
        """
        close = self._scene.close
        if self._retreat and not self._retreat.is_open():
            self._retreat = None
        if self._target is None or not self.moving or self._retreat:
            return None
        # The arm trails its target, so the way up to that counts too.
        start = measured if self._lead(measured) <= 1 else self._target
        braking = self._target + self._period * np.add.accumulate(self._plan)
        poses = np.vstack([np.linspace(start, self._target, _LAG_POSES), braking])
        gaps = [close.place(pose).clearance() for pose in poses]
        least = min(gaps[0], self._limits.clearance / 2)
        if min(gaps) > 0 and min(gaps) >= least:
            return None
        if gaps[0] > 0:
            self._retreat = Retreat(self._scene, start, braking[-1])
        first = next(row for row, gap in enumerate(gaps) if gap <= 0 or gap < least)
        return close.place(poses[first]).closest_pair()

    def must_back_out(self, measured: np.ndarray) -> bool:
        """Whether the arm has yet to leave an obstacle that it could not stop short of."""
        if self._retreat and not (self.moving and not self._retreat.begun):
            pose = measured if self._target is None else self._target
            if not self._can_back_out(pose) or self._retreat.is_done(pose, measured):
                self._retreat = None
        return self._retreat is not None

    def back_out(self, measured: np.ndarray) -> np.ndarray:
        """The next target on the way back to where the arm was when the obstacle appeared."""
        assert self._retreat
        target = self._follow(measured)
        if self._retreat.begun or not self.moving:
            self.max_speed, self._retreat.begun = _RETREAT_SPEED, True
            jacobian = self._scene.bare.place(target).tool_jacobian()[:3]
            velocity = self._retreat.velocity(target)
            guard = self._guard(target, measured)
            limit = guard.tool_speed(velocity) if guard else math.inf
            velocity = self._slowed(velocity, jacobian, (target - measured).tolist(), limit)
            plan, path = self._braking(target, velocity)
            if guard is None or guard.accepts(path, plan):
                self._plan = plan
        return self._advance(target)

    def move(
        self, measured: np.ndarray, velocity: np.ndarray, metric: np.ndarray | None = None
    ) -> np.ndarray:
        """The next target, as near to `velocity` (in the given metric) as is safe."""
        if not math.isfinite(sum(velocity.tolist())):
            raise FaultError("the policy's output is not finite")
        target = self._follow(measured)
        return self._step(target, measured, velocity, metric)

    def hold(self, measured: np.ndarray) -> np.ndarray:
        """The next target of an arm that should stay where it comes to rest."""
        return self._advance(self._follow(measured))

    def stop(self, measured: np.ndarray | None) -> np.ndarray | None:
        """The next target on the way to rest, and None from then on.

        An arm that was paused on its way would jump to the last target when it is released. So a
        target that the arm has not followed is first taken back to where the arm stands.
        """
        self.max_speed, self.speed_share = math.inf, 1.0
        self._watch_standstill(measured)
        if self._target is None:
            return None
        if measured is None:
            self._tracking.unfollowed = None
        else:
            self._tracking.update(measured, self._target)
        if self._time_at_rest or not self.moving:
            self._time_at_rest += self._period
        if self._time_at_rest < _SETTLING_TIME:
            return self._advance(self._target)
        if self._rest_target is None and measured is not None:
            self._rest_target = self._find_rest_target(self._target, measured)
        in_time = self._time_at_rest < _WITHDRAWAL_TIME
        if (
            self._rest_target is not None
            and in_time
            and self._lead(self._rest_target) > _LEAD_WITHDRAWN
        ):
            velocity = _WITHDRAWAL_GAIN * (self._rest_target - self._target)
            return self._step(self._target, self._rest_target, velocity, None)
        if self.moving or (self._rest_target is None and measured is not None and in_time):
            return self._advance(self._target)
        self._stop_sending()
        return None

    def release(self) -> list[np.ndarray]:
        """All the targets from here to rest, and back to an arm that has not followed them."""
        if self._rest_target is None and self._tracking.unfollowed is not None:
            self._rest_target = self._tracking.position
        self._time_at_rest, targets = max(self._time_at_rest, _SETTLING_TIME), []
        while (target := self.stop(None)) is not None:
            targets.append(target)
        return targets

    def _watch_standstill(self, measured: np.ndarray | None) -> None:
        """Confirm a resting position: soon if it is the first or expected, and else after 1 s."""
        standstill = self._standstill
        if measured is None:
            standstill.reset()
            self._last_target = None  # the driver may have started again
            return
        standstill.update(measured)
        position = standstill.position
        assert position is not None
        near = self._known is None or self._distance(position, self._known) <= SAMPLE_NOISE
        soon = self._expecting and near
        if standstill.duration > (_CONFIRMING_TIME if soon else _CONFIRMING_TIME_ELSEWHERE):
            moved = self._known is None or self._distance(position, self._known) > SAME_PLACE
            if moved and not soon:
                self._last_target = None
            if self._last_target is None or soon:
                self._known, self._expecting = position, False

    def _find_rest_target(self, target: np.ndarray, measured: np.ndarray) -> np.ndarray | None:
        """The last target of a stop. None until the measured joints are confirmed."""
        position = self._standstill.position
        if position is None or self._standstill.duration < _SETTLING_TIME - _CONFIRMING_TIME:
            return target if self._lead(measured) <= _LEAD_WITHDRAWN else None
        # An arm that did follow may keep a small lead, with which a soft servo bears its load.
        least = SAMPLE_NOISE if self._tracking.unfollowed is None else SAME_PLACE
        return position if least < self._lead(position) <= 1 else target

    def _stop_sending(self) -> None:
        """Stop sending. The arm is expected to rest near the last target."""
        self._known = self._last_target = self._target
        self._target, self._expecting = None, True

    def _follow(self, measured: np.ndarray) -> np.ndarray:
        """The target to continue from. Raises FaultError if the arm does not follow it.

        After a stop this is the last target, under which a soft servo still sags. If the arm has
        been moved since, it is the measured standstill.
        """
        if self._target is None:
            start = self._standstill.position if self._last_target is None else self._last_target
            self._target = measured if start is None else start
            self._tracking = Tracking(self._leads, self._period, self._target)
        if self._standstill.position is not None:
            self._standstill.reset()
        self._time_at_rest, self._rest_target = 0.0, None
        self._tracking.update(measured, self._target)
        if (lead := self._lead(measured)) > _LEAD_FAULT or self._tracking.failed:
            joint = self._worst_joint(np.abs(self._target - measured), ".2f")
            if lead > 1:
                raise FaultError(f"the joint state has jumped: {joint} from its target")
            raise FaultError(f"the robot is not following: {joint} behind")
        return self._target

    def _can_back_out(self, joints: np.ndarray) -> bool:
        retreat = self._retreat
        return (
            retreat is not None and self._distance(joints, retreat.nearest(joints)) <= SAMPLE_NOISE
        )

    def _distance(self, first: np.ndarray, second: np.ndarray) -> float:
        """The distance between two joint positions, as a share of max_lead."""
        return largest((first - second) / self._leads)

    def _worst_joint(self, distances: np.ndarray, form: str) -> str:
        """Text that names the joint with the largest of `distances`, and that distance."""
        index = (distances / self._arm.scales).argmax()
        unit = "m" if self._arm.prismatic[index] else "rad"
        return f"{self._arm.description.joints[index]} is {distances[index]:{form}} {unit}"

    def _lead(self, joints: np.ndarray) -> float:
        """The distance from `joints` to the target, as a share of max_lead."""
        return 0.0 if self._target is None else self._distance(self._target, joints)

    def _step(
        self,
        target: np.ndarray,
        measured: np.ndarray,
        velocity: np.ndarray,
        metric: np.ndarray | None,
    ) -> np.ndarray:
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
        speeds = np.abs(plan)
        if (
            self._is_slow(plan, speeds, jacobian)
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
            room = max(most_lead - (lead if speed > 0 else -lead), 1e-12)
            excess = max(excess, abs(speed) / min(math.sqrt(braking * room), scale * most_speed))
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
        travel = np.add.accumulate(speeds.dot(self._ones))
        stretches = (travel * (self._period / _PATH_SPACING)).astype(int)
        ends = (stretches[1:] != stretches[:-1]).nonzero()[0].tolist()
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
