"""The safety filter: the state machine between a policy and a robot's driver."""

import math
from collections.abc import Iterator
from enum import Enum

import numpy as np

from zs_robot.kinds.mujoco.driver import DAMPING, Command, State
from zs_robot.kinds.mujoco.policy import Policy, Senses
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.state_monitor import StateError, StateMonitor
from zs_robot.kinds.mujoco.statics import Statics
from zs_robot.kinds.mujoco.tasks import TaskEncoder

_MAX_START_TILT = 0.5  # rad
_LYING_HEIGHT = 0.45  # of the standing height: below it, the legs are taken to bear no weight
_COLLAPSED_HEIGHT, _COLLAPSE_TIME = 0.4, 0.5  # of the standing height; s
_HEIGHT_CHECKS = 10  # ticks from one check of the height to the next
_SPRAWLED = 0.3  # rad from `rest`: such legs are drawn in first, since loaded feet do not slide
_RAMP_SPEED = 1.2  # rad/s at most, while standing up and lying down
_RAMP_PAUSE = 0.3  # s at the end of a ramp, for the body to catch up
_CALM_SPEED, _CALM_TIME = 1.5, 0.4  # rad/s under which all joints stay for so many s, at a stand
_MAX_STOPPING_TIME = 4.0  # s: a policy that does not come to a stand is not waited for
_MAX_OFFSET = 50.0  # rad from `home`, over all joints: an output beyond this is nonsense


class Phase(Enum):
    """What the robot is doing."""

    IDLE = "idle"
    """Nothing has been sent yet."""
    STANDING_UP = "standing up"
    ACTIVE = "active"
    """The policy follows the task, or the neutral task."""
    STOPPING = "coming to a stand"
    LYING_DOWN = "lying down"
    DAMPED = "damped"
    HOLDING = "holding"
    """A robot without legs keeps still."""


_AT_REST = (Phase.IDLE, Phase.DAMPED, Phase.HOLDING)


class SafetyFilter:
    """Runs a policy within the robot's limits, and starts and stops the robot gently.

    Args:
        robot: Its YAML has the limits and the `safety` settings.
        policy: Called only on trusted states, and only while the robot is up.
        encoder: It gives the task vectors for braking and standing. Its `speed_scale` also limits
            the joints' speeds of a robot without legs. A gait needs them in full.
    """

    def __init__(self, robot: MujocoRobot, policy: Policy, encoder: TaskEncoder) -> None:
        self._robot, self._policy, self._encoder = robot, policy, encoder
        self._config, self._servo = robot.description.safety, robot.description.servo
        self._monitor, self._statics = StateMonitor(robot), Statics(robot)
        self._legged = robot.floating and bool(robot.description.feet)
        self._step = robot.speeds * robot.period * (1 if self._legged else encoder.speed_scale)
        self._reach = robot.torques / self._servo.kp
        self._standing = self._statics.holding_targets(robot.home)
        self._targets = self._origin = self._goal = robot.home
        self._ticks, self._duration, self._calm_time, self._low_time = 0, 0.0, 0.0, 0.0
        self._task_vector, self._moving_for = encoder.neutral, 0.0
        self._braking: Iterator[np.ndarray] | None = None
        self.phase = Phase.IDLE
        self.latched: str | None = None
        """The reason why tasks are ignored until `reset`: a stop or a fault."""
        self.state_problem: str | None = "no state has arrived"
        """What was wrong with the last state. At rest this is no fault, and a task waits."""

    @property
    def at_rest(self) -> bool:
        """Whether the robot needs no more ticks. After `stop`, tick until it is."""
        return self.phase in _AT_REST

    def stop(self, reason: str) -> None:
        """Latch, then over the next ticks stand, lie down and damp. For estop and shutdown."""
        self.latched = self.latched or reason
        if self.phase is Phase.STANDING_UP:
            self._lie_down()
        elif self.phase is Phase.ACTIVE and self._legged:
            self._enter(Phase.STOPPING)

    def fault(self, reason: str) -> None:
        """Latch, and damp from this tick on. A robot without legs keeps its targets."""
        if not self.at_rest:
            self.latched, self._goal = reason, self._targets
            self._enter(Phase.DAMPED if self._legged else Phase.HOLDING)
        self.latched = self.latched or reason

    def reset(self) -> None:
        """Clear the latch. A stop that has begun runs to its end before a task starts."""
        self.latched = None

    def tick(
        self, now: float, state: State | None, task_vector: np.ndarray | None
    ) -> Command | None:
        """The command for one control period, or None if nothing is to be sent.

        Args:
            now: The time in seconds, on the clock of the state's stamp.
            state: The latest, however old.
            task_vector: z_R, or None if there is no task. The first one stands the robot up.
        """
        try:
            senses = self._monitor.check(now, state)
            self.state_problem = None
        except StateError as error:
            senses, self.state_problem = None, str(error)
            if not self.at_rest:
                self.fault(str(error))
        if senses is not None:
            self._advance(senses, None if self.latched else task_vector)
        if self.phase is Phase.IDLE:
            return None
        return DAMPING if self.phase is Phase.DAMPED else Command(self._targets.copy())

    def _advance(self, senses: Senses, task_vector: np.ndarray | None) -> None:
        if task_vector is not None and self.at_rest:
            self._start(senses)
        self._ticks += 1
        if self._legged and not self.at_rest:
            self._check_for_a_fall(senses)
        elif self.phase is Phase.ACTIVE and task_vector is None:
            self._goal = self._statics.holding_targets(senses.positions)
            self._enter(Phase.HOLDING)

        if self.phase is Phase.ACTIVE:
            self._act(senses, task_vector)
        elif self.phase is Phase.STOPPING:
            self._come_to_a_stand(senses)
        elif self.phase in (Phase.STANDING_UP, Phase.LYING_DOWN):
            self._follow_ramp(senses)
        elif self.phase is Phase.HOLDING:
            self._move_towards(self._goal, senses)

    def _start(self, senses: Senses) -> None:
        """Take the robot over where it is, with the torques that already hold it there."""
        if self._legged and senses.up[2] < math.cos(_MAX_START_TILT):
            self.latched = "the robot cannot stand up: it is on its back or side, or on a slope"
            return
        lying = self._legged and self._statics.height(senses.positions, senses.up) < _LYING_HEIGHT
        targets = senses.positions if lying else self._statics.holding_targets(senses.positions)
        self._targets = _clamp(targets, self._robot.lower, self._robot.upper)
        self._policy.reset()
        self._task_vector, self._braking, self._moving_for = self._encoder.neutral, None, 0.0
        if lying and np.abs(self._targets - self._robot.rest).max() > _SPRAWLED:
            self._begin_ramp(Phase.STANDING_UP, self._robot.rest, 0.0)
        elif self._legged:
            self._begin_ramp(Phase.STANDING_UP, self._standing, self._config.stand_up_time * lying)
        else:
            self._enter(Phase.ACTIVE)

    def _check_for_a_fall(self, senses: Senses) -> None:
        if senses.up[2] < math.cos(self._config.fall_tilt):
            self.fault("the robot has fallen over")
        elif self.phase is Phase.ACTIVE and self._ticks % _HEIGHT_CHECKS == 0:
            low = self._statics.height(senses.positions, senses.up) < _COLLAPSED_HEIGHT
            self._low_time = low * (self._low_time + _HEIGHT_CHECKS * self._robot.period)
            if self._low_time > _COLLAPSE_TIME:
                self.fault("the robot has fallen: its legs have given way")

    def _with_braking(self, task_vector: np.ndarray | None) -> np.ndarray:
        """The task's vector or, for no task or the neutral one, the next on the way to a stand."""
        neutral = self._encoder.neutral
        if task_vector is not None and task_vector is not neutral:
            self._task_vector, self._braking = task_vector, None
        elif self._task_vector is not neutral:
            if self._braking is None:
                self._braking = self._encoder.braking(self._task_vector, self._moving_for)
            self._task_vector = next(self._braking, neutral)
        standing = self._task_vector is neutral
        self._moving_for = 0.0 if standing else self._moving_for + self._robot.period
        return self._task_vector

    def _act(self, senses: Senses, task_vector: np.ndarray | None) -> None:
        try:
            wanted = self._policy(senses, self._targets, self._with_braking(task_vector))
            offset = math.dist(wanted.tolist(), self._robot.home.tolist())
        except Exception as error:  # whatever it is, the last targets must not be left standing
            self.fault(f"the policy failed: {error!r}")
            return
        if offset < _MAX_OFFSET:
            self._move_towards(wanted, senses)
        else:
            self.fault("the policy's output is not finite, or is far outside the joints' ranges")

    def _come_to_a_stand(self, senses: Senses) -> None:
        period = self._robot.period
        calm = not self._moving_for and np.abs(senses.velocities).max() < _CALM_SPEED
        self._calm_time = calm * (self._calm_time + period)
        if self._calm_time > _CALM_TIME or self._ticks * period > _MAX_STOPPING_TIME:
            self._lie_down()
        else:
            self._act(senses, None)

    def _lie_down(self) -> None:
        self._begin_ramp(Phase.LYING_DOWN, self._robot.rest, self._config.lie_down_time)

    def _begin_ramp(self, phase: Phase, goal: np.ndarray, seconds: float) -> None:
        self._origin, self._goal = self._targets, goal
        at_top_speed = np.abs(goal - self._targets).max() * math.pi / 2 / _RAMP_SPEED
        self._duration = max(seconds, at_top_speed, _RAMP_PAUSE)
        self._enter(phase)

    def _follow_ramp(self, senses: Senses) -> None:
        elapsed = self._ticks * self._robot.period
        share = (1 - math.cos(math.pi * min(1, elapsed / self._duration))) / 2
        self._move_towards(self._origin + share * (self._goal - self._origin), senses)
        if elapsed < self._duration + _RAMP_PAUSE:
            return
        if self.phase is Phase.STANDING_UP and self._goal is not self._standing:
            self._begin_ramp(Phase.STANDING_UP, self._standing, self._config.stand_up_time)
        else:
            self._enter(Phase.ACTIVE if self.phase is Phase.STANDING_UP else Phase.DAMPED)

    def _move_towards(self, wanted: np.ndarray, senses: Senses) -> None:
        """Limit the targets by torque, then range, then speed: the later limit wins a conflict."""
        no_torque = senses.positions + self._servo.kd / self._servo.kp * senses.velocities
        wanted = _clamp(wanted, no_torque - self._reach, no_torque + self._reach)
        wanted = _clamp(wanted, self._robot.lower, self._robot.upper)
        self._targets = _clamp(wanted, self._targets - self._step, self._targets + self._step)

    def _enter(self, phase: Phase) -> None:
        self.phase, self._ticks, self._calm_time, self._low_time = phase, 0, 0.0, 0.0


def _clamp(values: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(values, lower), upper)  # quicker than np.clip on short arrays
