"""An arm's safety filter: the only source of joint targets. It does not use the model."""

import math

import numpy as np

from zs_robot.control.constraint import WAY_OUT
from zs_robot.control.pipeline import FaultError
from zs_robot.control.settings import Settings
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.jerk_limiter import largest
from zs_robot.kinds.arm.joint_monitors import (
    SAME_PLACE,
    SAMPLE_NOISE,
    Standstill,
    Tracking,
)
from zs_robot.kinds.arm.motion_limiter import MotionLimiter
from zs_robot.kinds.arm.retreat import Retreat

_RANGE_SLACK = 1e-3  # rad
_SETTLING_TIME, _WITHDRAWAL_TIME = 0.3, 3.0  # s
_WITHDRAWAL_GAIN = 4.0  # 1/s
# Seconds of standstill before a position is believed: an expected one, and any other.
_CONFIRMING_TIME, _CONFIRMING_TIME_ELSEWHERE = 0.105, 1.0
_RETREAT_SPEED = 0.1  # m/s
_LAG_POSES = 8  # checked between the measured joints and the target
_LEAD_WITHDRAWN, _LEAD_FAULT = 0.01, 0.8  # shares of max_lead


class SafetyFilter(MotionLimiter):
    """The filter from desired joint velocities to joint targets, one for each tick.

    It decides when a motion may start, watches that the arm follows, and brings it to rest. Each
    step on the way is kept within the limits by its base class.
    """

    def __init__(self, scene: Scene, settings: Settings) -> None:
        super().__init__(scene, settings)
        self._time_at_rest = 0.0
        self._rest_target: np.ndarray | None = None
        self._standstill = Standstill(self._leads, self._period)
        self._known: np.ndarray | None = None
        """The arm's assumed resting position: a confirmed standstill, or else the last target."""
        self._last_target: np.ndarray | None = None
        """The target that the driver still holds, if the arm has not been moved since."""
        self._expecting = True
        """Whether the next standstill is the first one, or the one that ends a motion."""
        self._retreat: Retreat | None = None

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
