"""The safety filter: the state machine between a policy and a robot's driver."""

import math
from enum import Enum

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.kinds.mujoco.driver import DAMPING, Command, State
from zs_robot.kinds.mujoco.policy import Policy, Senses
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.state_monitor import StateError, StateMonitor
from zs_robot.kinds.mujoco.statics import Statics
from zs_robot.kinds.mujoco.tasks import Braking

_MAX_START_TILT = 0.5  # rad
_LYING_HEIGHT = 0.45  # of the standing height: below it, the legs are taken to bear no weight
_COLLAPSED_HEIGHT, _COLLAPSE_TIME = 0.4, 0.5  # of the standing height; s
_HEIGHT_CHECKS = 10  # ticks from one check of the height to the next
_SPRAWLED = 0.3  # rad from `rest`: such legs are drawn in first, since loaded feet do not slide
_RAMP_SPEED = 1.2  # rad/s at most, while standing up and lying down
_RAMP_PAUSE = 0.3  # s at the end of a ramp, for the body to catch up
_CALM_SPEED, _CALM_TIME = 1.5, 0.4  # rad/s under which all joints stay for so many s, at a stand
_HANDOVER = 0.5  # of the way up, the policy fades in: on soft servos alone the robot sags backwards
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
        braking: The source of the task vectors for slowing down and standing.
        settings: `speed_scale` limits the joints of a robot without legs. A gait needs full speed.
    """

    def __init__(
        self, robot: MujocoRobot, policy: Policy, braking: Braking, settings: Settings
    ) -> None:
        self._robot, self._policy, self._braking, self._settings = robot, policy, braking, settings
        self._config, servo = robot.description.safety, robot.description.servo
        self._lead, self._fallen_up = servo.kd / servo.kp, math.cos(self._config.fall_tilt)
        self._monitor, self._statics = StateMonitor(robot), Statics(robot)
        self._legged = robot.floating and bool(robot.description.feet)
        reach, step = robot.torques / servo.kp, robot.speeds * robot.period
        self._limits = np.column_stack([reach, robot.lower, robot.upper, step]).tolist()
        self._standing = self._statics.holding_targets(robot.home)
        self._origin = self._goal = robot.home
        self._targets = self._home = robot.home.tolist()
        self._ticks, self._duration, self._calm_time, self._low_time = 0, 0.0, 0.0, 0.0
        self._senses: Senses | None = None
        self._target_speed = 0.0
        self.phase, self.at_rest = Phase.IDLE, True
        """What the robot is doing, and whether it needs no more ticks. `park` leads to that."""
        self.failure: str | None = None
        """The cause of a fault. Tasks are ignored until the owner has cleared it."""

    @property
    def parking(self) -> bool:
        """Whether the robot is on its way to lie down."""
        return self.phase in (Phase.STOPPING, Phase.LYING_DOWN)

    @property
    def senses(self) -> Senses | None:
        """This tick's state from `observe` until `command`, if it is trusted."""
        return self._senses

    def park(self) -> None:
        """Over the next ticks, stand, lie down and damp. No task interrupts that."""
        if self.phase is Phase.STANDING_UP:
            self._lie_down()
        elif self.phase is Phase.ACTIVE and self._legged:
            self._enter(Phase.STOPPING)

    def let_go(self) -> None:
        """Damp from this tick on. A robot without legs keeps its targets."""
        if not self.at_rest:
            self._goal = np.array(self._targets)
            self._enter(Phase.DAMPED if self._legged else Phase.HOLDING)

    def observe(self, now: float, state: State | None) -> str:
        """Check this tick's state, and return what is wrong with it. At rest that is no fault.

        Args:
            now: The time in seconds, on the clock of the state's stamp.
            state: The latest state. With None the targets stay as they are for this tick.
        """
        self._senses, speed, self._target_speed = None, self._target_speed, 0.0
        try:
            self._senses = None if state is None else self._monitor.check(now, state, speed)
        except StateError as error:
            if not self.at_rest:
                self._fail(str(error))
            return str(error)
        if self._senses and self._legged and not self.at_rest:
            if self._senses.up[2] < self._fallen_up:
                self._fail("the robot has fallen over")
            elif self._ticks % _HEIGHT_CHECKS == 0 and self.phase is Phase.ACTIVE:
                self._check_height(self._senses)
        return ""

    def command(self, task_vector: np.ndarray | None) -> Command | None:
        """The command for the observed state, or None if nothing is to be sent.

        Args:
            task_vector: z_R, or None if there is no task. The first one stands the robot up.
        """
        senses, self._senses = self._senses, None
        if senses is not None:
            self._advance(senses, None if self.failure else task_vector)
        if not self.at_rest or self.phase is Phase.HOLDING:
            return Command(np.array(self._targets))
        return DAMPING if self.phase is Phase.DAMPED else None

    def _fail(self, reason: str) -> None:
        self.failure = reason
        self.let_go()

    def _advance(self, senses: Senses, task_vector: np.ndarray | None) -> None:
        if task_vector is not None and self.at_rest:
            self._start(senses)
        self._ticks += 1
        if not self._legged and self.phase is Phase.ACTIVE and task_vector is None:
            self._goal = self._statics.holding_targets(np.array(senses.positions))
            self._enter(Phase.HOLDING)

        if self.phase is Phase.ACTIVE:
            self._act(senses, task_vector)
        elif self.phase is Phase.STOPPING:
            self._come_to_a_stand(senses)
        elif self.phase in (Phase.STANDING_UP, Phase.LYING_DOWN):
            self._follow_ramp(senses)
        elif self.phase is Phase.HOLDING:
            self._move_towards(self._goal.tolist(), senses)

    def _start(self, senses: Senses) -> None:
        """Take the robot over where it is, with the torques that already hold it there."""
        if self._legged and senses.up[2] < math.cos(_MAX_START_TILT):
            self.failure = "the robot cannot stand up: it is on its back or side, or on a slope"
            return
        lying = self._legged and self._statics.height(senses.positions, senses.up) < _LYING_HEIGHT
        positions = np.array(senses.positions)
        targets = positions if lying else self._statics.holding_targets(positions)
        targets = targets.clip(self._robot.lower, self._robot.upper)
        self._targets = targets.tolist()
        self._policy.reset()
        self._braking.reset()
        if lying and np.abs(targets - self._robot.rest).max() > _SPRAWLED:
            self._begin_ramp(Phase.STANDING_UP, self._robot.rest, 0.0)
        elif self._legged:
            self._begin_ramp(Phase.STANDING_UP, self._standing, self._config.stand_up_time * lying)
        else:
            self._enter(Phase.ACTIVE)

    def _check_height(self, senses: Senses) -> None:
        low = self._statics.height(senses.positions, senses.up) < _COLLAPSED_HEIGHT
        self._low_time = low * (self._low_time + _HEIGHT_CHECKS * self._robot.period)
        if self._low_time > _COLLAPSE_TIME:
            self._fail("the robot has fallen: its legs have given way")

    def _act(
        self,
        senses: Senses,
        task_vector: np.ndarray | None,
        ramp: np.ndarray | None = None,
        share: float = 0.0,
    ) -> None:
        """Move towards the policy's targets, blended with that share of a ramp's."""
        try:
            wanted = self._policy(senses, self._targets, self._braking(task_vector)).tolist()
            offset = math.dist(wanted, self._home)
        except Exception as error:  # whatever it is, the last targets must not be left standing
            self._fail(f"the policy failed: {error!r}")
            return
        if offset < _MAX_OFFSET:
            if ramp is not None:
                wanted = (wanted + share * (ramp - wanted)).tolist()
            self._move_towards(wanted, senses)
        else:
            self._fail("the policy's output is not finite, or is far outside the joints' ranges")

    def _come_to_a_stand(self, senses: Senses) -> None:
        period = self._robot.period
        calm = self._braking.standing and max(map(abs, senses.velocities)) < _CALM_SPEED
        self._calm_time = calm * (self._calm_time + period)
        if self._calm_time > _CALM_TIME or self._ticks * period > _MAX_STOPPING_TIME:
            self._lie_down()
        else:
            self._act(senses, None)

    def _lie_down(self) -> None:
        self._begin_ramp(Phase.LYING_DOWN, self._robot.rest, self._config.lie_down_time)

    def _begin_ramp(self, phase: Phase, goal: np.ndarray, seconds: float) -> None:
        self._origin, self._goal = np.array(self._targets), goal
        at_top_speed = np.abs(goal - self._origin).max() * math.pi / 2 / _RAMP_SPEED
        self._duration = max(seconds, at_top_speed, _RAMP_PAUSE)
        self._enter(phase)

    def _follow_ramp(self, senses: Senses) -> None:
        elapsed = self._ticks * self._robot.period
        share = (1 - math.cos(math.pi * min(1, elapsed / self._duration))) / 2
        ramp = self._origin + share * (self._goal - self._origin)
        if self._goal is self._standing and share > _HANDOVER:
            self._act(senses, None, ramp, (1 - share) / (1 - _HANDOVER))
            if self.failure:
                return
        else:
            self._move_towards(ramp.tolist(), senses)
        if elapsed < self._duration + _RAMP_PAUSE:
            return
        if self.phase is Phase.STANDING_UP and self._goal is not self._standing:
            self._begin_ramp(Phase.STANDING_UP, self._standing, self._config.stand_up_time)
        else:
            self._enter(Phase.ACTIVE if self.phase is Phase.STANDING_UP else Phase.DAMPED)

    def _move_towards(self, wanted: list[float], senses: Senses) -> None:
        """Limit the targets by torque, then range, then speed: the later limit wins a conflict."""
        scale = 1.0 if self._legged else self._settings.speed_scale
        lead, targets, farthest = self._lead, [], 0.0
        # On lists and without calls of min and max, this takes half the time that arrays do.
        for target, last, position, velocity, (reach, lower, upper, step) in zip(
            wanted, self._targets, senses.positions, senses.velocities, self._limits, strict=True
        ):
            free = position + lead * velocity  # the target at which the servo gives no torque
            low, high = free - reach, free + reach
            target = low if target < low else high if target > high else target
            target = lower if target < lower else upper if target > upper else target
            move, most = target - last if target > last else last - target, scale * step
            if move > most:
                move, target = most, last + most if target > last else last - most
            farthest = move if move > farthest else farthest
            targets.append(target)
        self._targets, self._target_speed = targets, farthest / self._robot.period

    def _enter(self, phase: Phase) -> None:
        self.phase, self._ticks, self._calm_time, self._low_time = phase, 0, 0.0, 0.0
        self.at_rest = phase in _AT_REST
