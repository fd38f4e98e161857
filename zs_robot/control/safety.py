"""The safety filter: the one source of joint targets. It knows nothing of the learned model."""

import math

import numpy as np

from zs_robot.control.sliding import HORIZON, slide
from zs_robot.robots.arm import Arm
from zs_robot.robots.geometry import Geometry

_RANGE_SLACK = 1e-3  # rad
_PATH_SPACING = 0.04  # rad of summed joint travel between the poses checked on a braking path
_TOOL_SPEED_SHARE = 0.95  # leaves room for the Jacobian's change while the velocity catches up
_SETTLING_TIME, _WITHDRAWAL_TIME = 0.3, 3.0  # s
_WITHDRAWAL_GAIN = 4.0  # 1/s
# Shares of max_lead.
_LEAD_WITHDRAWN, _LEAD_AT_REST, _LEAD_FAULT, _LEAD_PLANNED = 0.01, 0.2, 0.8, 0.9


class FaultError(Exception):
    """The robot must stop. The message says why."""


class SafetyFilter:
    """Turns wanted velocities into joint targets, one for each `period` seconds.

    A step is taken only if the arm could brake from it without breaking a limit. Otherwise the
    arm brakes at once, along the path that the step before has checked.
    """

    def __init__(self, arm: Arm, period: float, speed_scale: float = 1.0) -> None:
        self._arm, self._limits = arm, arm.description.limits
        self._period, self._speed_scale = period, speed_scale
        self._wide = Geometry(arm, HORIZON)
        self._close = Geometry(arm, self._limits.standoff)
        self._target: np.ndarray | None = None
        self._velocity = np.zeros(len(arm.lower))
        self._time_at_rest = 0.0
        self._refuge: np.ndarray | None = None

    @property
    def moving(self) -> bool:
        """Whether the targets are still changing."""
        return bool(self._velocity.any())

    def objection(self, joints: np.ndarray) -> str | None:
        """Why no motion may start from `joints`, if so."""
        excess = np.maximum(self._arm.lower - joints, joints - self._arm.upper)
        if excess.max() > _RANGE_SLACK:
            name = self._arm.description.joints[excess.argmax()]
            return f"{name} is {excess.max():.3g} rad outside its range"
        if self._close.place(joints).clearance() <= 0:
            return f"{self._close.closest_pair()} are in collision"
        return None

    def move(
        self, measured: np.ndarray, velocity: np.ndarray, metric: np.ndarray | None = None
    ) -> np.ndarray:
        """The next target, as near to `velocity` (in the given metric) as is safe."""
        if not np.isfinite(velocity).all():
            raise FaultError("the policy's output is not finite")
        target = self._follow(measured)
        return self._step(target, measured, velocity, metric)

    def hold(self, measured: np.ndarray) -> np.ndarray:
        """The next target of an arm that should stay where it comes to rest."""
        return self._brake(self._follow(measured))

    def stop(self, measured: np.ndarray | None) -> np.ndarray | None:
        """The next target on the way to rest, and None from then on.

        An arm that was paused on its way would jump to the last target when it is released. So a
        target that is still well ahead is first taken back to where the arm is.
        """
        if self._target is None:
            return None
        if self._time_at_rest or not self.moving:
            self._time_at_rest += self._period
        if self._time_at_rest < _SETTLING_TIME:
            return self._brake(self._target)
        if self._refuge is None and measured is not None:
            self._refuge = measured if _LEAD_AT_REST < self._lead(measured) <= 1 else self._target
        in_time = self._time_at_rest < _WITHDRAWAL_TIME
        if self._refuge is not None and in_time and self._lead(self._refuge) > _LEAD_WITHDRAWN:
            velocity = _WITHDRAWAL_GAIN * (self._refuge - self._target)
            return self._step(self._target, self._refuge, velocity, None)
        if self.moving:
            return self._brake(self._target)
        self._target = None
        return None

    def release(self) -> list[np.ndarray]:
        """All the targets from here to rest. The next motion starts from the measured joints."""
        targets = []
        while self._target is not None and self.moving:
            targets.append(self._brake(self._target))
        self._target = None
        return targets

    def _follow(self, measured: np.ndarray) -> np.ndarray:
        """The target to go on from. After a stop, that is wherever the arm has been put."""
        displaced = self._time_at_rest and not self.moving and self._lead(measured) > _LEAD_AT_REST
        if self._target is None or displaced:
            self._target = measured
        self._time_at_rest, self._refuge = 0.0, None
        if self._lead(measured) > _LEAD_FAULT:
            lags = np.abs(self._target - measured)
            name = self._arm.description.joints[lags.argmax()]
            raise FaultError(f"the robot is not following: {name} is {lags.max():.2f} rad behind")
        return self._target

    def _lead(self, joints: np.ndarray) -> float:
        """How far the target is from `joints`, as a share of max_lead."""
        if self._target is None:
            return 0.0
        return float(np.abs(self._target - joints).max()) / self._limits.max_lead

    def _step(
        self,
        target: np.ndarray,
        measured: np.ndarray,
        velocity: np.ndarray,
        metric: np.ndarray | None,
    ) -> np.ndarray:
        posed = self._wide.place(target)
        jacobian, lead = posed.tool_jacobian(), target - measured
        velocity = slide(self._arm, posed, target, self._slowed(velocity, jacobian, lead), metric)
        velocity = self._accelerated(self._slowed(velocity, jacobian, lead))
        if not self._can_brake(target, velocity, measured, posed.clearance()):
            return self._brake(target)
        return self._advance(target, velocity)

    def _slowed(self, velocity: np.ndarray, jacobian: np.ndarray, lead: np.ndarray) -> np.ndarray:
        """`velocity` within the speed limits, and slow enough for a lagging arm to keep up."""
        limits = self._limits
        room = (_LEAD_PLANNED * limits.max_lead - lead * np.sign(velocity)).clip(min=1e-12)
        speeds = np.sqrt(1.6 * limits.joint_acceleration * room)
        speeds = speeds.clip(max=self._speed_scale * limits.joint_speed)
        tool_speed = _TOOL_SPEED_SHARE * self._speed_scale * limits.tool_speed
        excess = max(
            (np.abs(velocity) / speeds).max(), math.hypot(*jacobian @ velocity) / tool_speed
        )
        return velocity / max(1.0, float(excess))

    def _accelerated(self, velocity: np.ndarray) -> np.ndarray:
        """The velocity after one tick of changing straight towards `velocity`."""
        change = velocity - self._velocity
        excess = np.abs(change).max() / (self._limits.joint_acceleration * self._period)
        return velocity if excess <= 1 else self._velocity + change / excess

    def _can_brake(
        self, target: np.ndarray, velocity: np.ndarray, measured: np.ndarray, clearance: float
    ) -> bool:
        """Whether a tick at `velocity`, then braking, goes past no limit, or no further."""
        limits, arm = self._limits, self._arm
        travel = velocity * (
            self._period + np.abs(velocity).max() / (2 * limits.joint_acceleration)
        )
        lower = np.maximum(arm.lower, measured - limits.max_lead)
        upper = np.minimum(arm.upper, measured + limits.max_lead)
        end = target + travel
        if not ((np.minimum(lower, target) <= end) & (end <= np.maximum(upper, target))).all():
            return False
        poses = math.ceil(np.abs(travel).sum() / _PATH_SPACING)
        steps = [velocity * self._period, *(travel * (n + 1) / poses for n in range(poses))]
        least = min(limits.clearance, clearance)
        return all(self._close.place(target + step).clearance() >= least for step in steps)

    def _brake(self, target: np.ndarray) -> np.ndarray:
        return self._advance(target, self._accelerated(np.zeros_like(target)))

    def _advance(self, target: np.ndarray, velocity: np.ndarray) -> np.ndarray:
        self._target, self._velocity = target + velocity * self._period, velocity
        return self._target.copy()
