"""An arm's safety filter: the one source of joint targets. It knows nothing of the model."""

import math

import numpy as np

from zs_robot.control.motion import Motion, Smoother, largest
from zs_robot.control.safeguard import FaultError
from zs_robot.control.settings import Settings
from zs_robot.control.sliding import Slider
from zs_robot.robots.scene import Scene

_RANGE_SLACK = 1e-3  # rad
_PATH_SPACING = 0.04  # rad of summed joint travel between the poses checked on a braking path
_SAG = 5e-4  # m by which a gap may be narrower between two such poses
# Shares of the speed limits. They leave room to ease off, and for the Jacobian's change.
_JOINT_SPEED_SHARE, _TOOL_SPEED_SHARE, _TOOL_SPEED_CHECKED = 0.99, 0.95, 0.985
_BRAKING = 1.5  # v² / (a × distance), a little below the 2 of braking without a jerk limit
_SETTLING_TIME, _WITHDRAWAL_TIME = 0.3, 3.0  # s
_WITHDRAWAL_GAIN = 4.0  # 1/s
# Shares of max_lead.
_LEAD_WITHDRAWN, _LEAD_AT_REST, _LEAD_FAULT, _LEAD_PLANNED = 0.01, 0.2, 0.8, 0.9
_XYZ = np.ones(3)


class SafetyFilter:
    """Turns wanted velocities into joint targets, one for each tick.

    A step is taken only if the arm could brake from it without breaking a limit. Otherwise the
    arm brakes at once, as the step before had planned and checked.
    """

    def __init__(self, scene: Scene, settings: Settings) -> None:
        self.max_speed = math.inf
        """The task's limit on the tool's speed, in m/s."""
        self._scene, self._arm, self._limits = scene, scene.arm, scene.arm.description.limits
        self._settings, self._period = settings, 1 / settings.rate
        self._smoother = Smoother(self._limits, self._period)
        self._speeds, self._leads = self._arm.speeds, self._limits.max_lead * self._arm.scales
        self._slider, self._ones = Slider(self._arm), np.ones(len(self._speeds))
        # For each joint: its planned lead, its braking and its planned speed.
        braking = _BRAKING * self._limits.joint_acceleration * self._arm.scales
        self._paces = np.column_stack(
            [_LEAD_PLANNED * self._leads, braking, _JOINT_SPEED_SHARE * self._speeds]
        ).tolist()
        self._target: np.ndarray | None = None
        self._motion = Motion(0 * scene.arm.lower, 0 * scene.arm.lower)
        self._plan = np.empty((0, len(scene.arm.lower)))
        self._time_at_rest = 0.0
        self._refuge: np.ndarray | None = None

    @property
    def moving(self) -> bool:
        """Whether the targets are still changing."""
        return len(self._plan) > 0

    def objection(self, joints: np.ndarray) -> str | None:
        """Why no motion may start from `joints`, if so."""
        excess = np.maximum(self._arm.lower - joints, joints - self._arm.upper)
        if excess.max() > _RANGE_SLACK:
            return f"{self._offender(excess, '.3g')} outside its range"
        if self._scene.close.place(joints).clearance() <= 0:
            return f"{self._scene.close.closest_pair()} are in collision"
        return None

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
        target that is still well ahead is first taken back to where the arm is.
        """
        self.max_speed = math.inf
        if self._target is None:
            return None
        if self._time_at_rest or not self.moving:
            self._time_at_rest += self._period
        if self._time_at_rest < _SETTLING_TIME:
            return self._advance(self._target)
        if self._refuge is None and measured is not None:
            self._refuge = measured if _LEAD_AT_REST < self._lead(measured) <= 1 else self._target
        in_time = self._time_at_rest < _WITHDRAWAL_TIME
        if self._refuge is not None and in_time and self._lead(self._refuge) > _LEAD_WITHDRAWN:
            velocity = _WITHDRAWAL_GAIN * (self._refuge - self._target)
            return self._step(self._target, self._refuge, velocity, None)
        if self.moving:
            return self._advance(self._target)
        self._target = None
        return None

    def release(self) -> list[np.ndarray]:
        """All the targets from here to rest. The next motion starts from the measured joints."""
        targets = []
        while self._target is not None and self.moving:
            targets.append(self._advance(self._target))
        self._target = None
        return targets

    def _follow(self, measured: np.ndarray) -> np.ndarray:
        """The target to go on from. After a stop, that is wherever the arm has been put."""
        displaced = self._time_at_rest and not self.moving and self._lead(measured) > _LEAD_AT_REST
        if self._target is None or displaced:
            self._target = measured
        self._time_at_rest, self._refuge = 0.0, None
        if self._lead(measured) > _LEAD_FAULT:
            offender = self._offender(np.abs(self._target - measured), ".2f")
            raise FaultError(f"the robot is not following: {offender} behind")
        return self._target

    def _offender(self, distances: np.ndarray, form: str) -> str:
        """The name of the joint that is farthest, and how far."""
        index = (distances / self._arm.scales).argmax()
        unit = "m" if self._arm.slides[index] else "rad"
        return f"{self._arm.description.joints[index]} is {distances[index]:{form}} {unit}"

    def _lead(self, joints: np.ndarray) -> float:
        """How far the target is from `joints`, as a share of max_lead."""
        if self._target is None:
            return 0.0
        return largest((self._target - joints) / self._leads)

    def _step(
        self,
        target: np.ndarray,
        measured: np.ndarray,
        velocity: np.ndarray,
        metric: np.ndarray | None,
    ) -> np.ndarray:
        posed = self._scene.wide.place(target)
        jacobian, leads = posed.tool_jacobian()[:3], (target - measured).tolist()
        wanted = self._slowed(velocity, jacobian, leads)
        velocity = self._slider(posed, target, wanted, metric)
        if velocity is not wanted:
            velocity = self._slowed(velocity, jacobian, leads)
        plan = self._smoother.braking(self._smoother.towards(self._motion, velocity))
        path, speeds = target + self._period * np.add.accumulate(plan), np.abs(plan)
        if (
            self._is_slow(plan, speeds, jacobian)
            and self._is_in_range(path, target, measured)
            and self._is_clear(path, speeds, posed.clearance())
        ):
            self._plan = plan
        return self._advance(target)

    def _tool_speed(self) -> float:
        return min(self._settings.speed_scale * self._limits.tool_speed, self.max_speed)

    def _slowed(self, velocity: np.ndarray, jacobian: np.ndarray, leads: list[float]) -> np.ndarray:
        """`velocity` within the speed limits, and slow enough for a lagging arm to keep up."""
        scale = self._settings.speed_scale
        tool_speed = _TOOL_SPEED_SHARE * self._tool_speed()
        excess = math.hypot(*jacobian.dot(velocity).tolist()) / tool_speed
        for speed, lead, pace in zip(velocity.tolist(), leads, self._paces, strict=True):
            most_lead, braking, most_speed = pace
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
        least = min(self._limits.clearance + _SAG, clearance)
        return self._scene.close.keeps(least, poses)

    def _advance(self, target: np.ndarray) -> np.ndarray:
        """Take the next tick of the last plan that was found safe. Each plan ends at rest."""
        velocity = self._plan[0] if len(self._plan) else 0 * target
        self._motion = Motion(velocity, (velocity - self._motion.velocity) / self._period)
        self._target, self._plan = target + velocity * self._period, self._plan[1:]
        return self._target.copy()


def _all(truths: np.ndarray) -> bool:
    """Quicker than NumPy's own, for few."""
    return np.count_nonzero(truths) == truths.size
