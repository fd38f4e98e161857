"""The decisions of `zs_unitree`: when the motors follow commands, and when they damp."""

import math
from collections.abc import Sequence

import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.unitree.parameters import UnitreeParameters
from zs_robot.kinds.mujoco.unitree.wire import MOTORS, MotorCommand, RobotState

LISTENING_TIME = 2.0
"""Seconds after the first state in which the bridge only listens for other controllers."""
_FIRST_STEP = 0.5  # rad from a joint to its first target, which may have to bear the robot
_RESTART = 2.0  # s without targets, after which the next ones are taken for a new runtime's
_RANGE_TOLERANCE = 1e-3  # rad
_COOLING = 10.0  # °C below `stop_temperature`, before a hot motor may work again
_LAST_DAMPING = 0.2  # s for which damping is repeated before the end, in case some is lost


class Bridge:
    """The state machine between joint commands and the motors. Times are steady, in seconds.

    A fault damps the motors and latches, until the runtime sends a damping command or is
    restarted. So one that stalled in mid-stride cannot carry on with a robot that has sunk.
    """

    def __init__(self, robot: MujocoRobot, parameters: UnitreeParameters) -> None:
        if odd := set(robot.joint_names) ^ set(MOTORS):
            raise InputError(
                f"the joints of {robot.description.name} are not a Go2's: "
                f"they differ in {', '.join(sorted(odd))}"
            )
        order = [robot.joint_names.index(name) for name in MOTORS]
        self._lower, self._upper = robot.lower[order], robot.upper[order]
        self._speeds, self._torques = robot.speeds[order], robot.torques[order]
        self._period, self._servo, self._limits = robot.period, robot.description.servo, parameters
        zeros = np.zeros(len(MOTORS))
        self._damping = MotorCommand(zeros, zeros, 0.0, robot.description.safety.damping)
        self._state_timeout = robot.description.safety.state_timeout

        self.fault = ""
        """The cause of the latched damping, if there is one."""
        self.conflict = ""
        """The other controller because of which the bridge ends, if there is one."""
        self._output: MotorCommand | None = None
        self._positions = zeros
        self._overheating, self._shutting_down = "", False
        self._state_at = self._targets_at = -math.inf
        self._ready_at = self._lie_down_by = self._ends_at = math.inf

    @property
    def estop(self) -> str:
        """The reason for which the runtime should lie the robot down now, if there is one."""
        if not self._servoing:
            return ""
        return self._overheating or ("zs_unitree is shutting down" if self._shutting_down else "")

    def listening(self, now: float) -> bool:
        """Whether it has yet to make sure that no other controller drives the robot."""
        return now < self._ready_at

    def finished(self, now: float) -> bool:
        """Whether the process may end: the robot is damped, or was never sent anything."""
        return now >= self._ends_at

    def shares_state(self, now: float) -> bool:
        """Whether to publish states. A runtime whose targets are refused gets none, and stops."""
        refusing = self.fault and now - self._targets_at < self._limits.command_timeout
        return not (self.listening(now) or refusing)

    def status(self, now: float) -> str:
        """What it is doing and why, for people."""
        if self.conflict:
            return f"ending: {self.conflict}"
        if self.fault:
            return f"damping: {self.fault}"
        if self._ready_at == math.inf:
            return "waiting: no valid lowstate yet; check the cable, CYCLONEDDS_URI and the domain"
        if self.listening(now):
            return "waiting: listening for other controllers"
        if self.estop:
            return f"stopping: {self.estop}"
        return "active" if self._servoing else "ready"

    def on_state(self, state: RobotState, now: float) -> bool:
        """Take a state of the robot, and say if it is valid."""
        finite = np.isfinite(np.concatenate(state)).all()
        if not (finite and abs(np.linalg.norm(state.orientation) - 1) < 0.1):
            if self._servoing:
                self._trip("lowstate has a value that is not finite, or no unit quaternion")
            return False
        self._positions, self._state_at = state.positions, now
        self._ready_at = min(self._ready_at, now + LISTENING_TIME)

        hottest, limits = state.temperatures.argmax(), self._limits
        temperature, cool = state.temperatures[hottest], limits.stop_temperature - _COOLING
        if temperature <= cool:
            self._overheating = ""
        elif temperature >= limits.stop_temperature or self._overheating:
            self._overheating = (
                f"{MOTORS[hottest]} is at {temperature:g} °C, and must cool to {cool:g} °C"
            )
        if temperature >= limits.damp_temperature and self._servoing:
            self._trip(self._overheating)
        return True

    def on_command(
        self, names: Sequence[str], positions: Sequence[float], efforts: Sequence[float], now: float
    ) -> None:
        """Take the fields of a `joint_commands` message. No positions means damping."""
        if self.listening(now) or self._ends_at < math.inf:
            return
        self._watch(now)
        if not len(positions):
            self._output, self.fault = self._damping, self._overheating
            self._targets_at = -math.inf
            return
        if now - self._targets_at > _RESTART:
            self.fault = ""
        if not self.fault:
            try:
                self._output = self._checked(names, positions, efforts, now)
            except InputError as error:
                self._trip(f"joint_commands was refused: {error}")
        self._targets_at = now

    def on_conflict(self, cause: str, now: float) -> None:
        """Give way to another controller, and end."""
        self.conflict = self.conflict or cause
        self.abort(now)

    def shut_down(self) -> None:
        """End as soon as the runtime has laid the robot down, or has failed to."""
        self._shutting_down = True

    def abort(self, now: float) -> None:
        """End without lying down. A robot that has been sent anything is damped first."""
        if self._output is None:
            self._ends_at = now
        else:
            self._output, self._ends_at = self._damping, min(self._ends_at, now + _LAST_DAMPING)

    def tick(self, now: float) -> MotorCommand | None:
        """The command to send now, or None before the first. It is one object until it changes."""
        self._watch(now)
        if self._shutting_down and not self._servoing:
            self.abort(now)
        return self._output

    @property
    def _servoing(self) -> bool:
        return self._output is not None and self._output is not self._damping

    def _trip(self, cause: str) -> None:
        self._output, self.fault = self._damping, cause

    def _watch(self, now: float) -> None:
        """Damp if a timeout has passed."""
        limits = self._limits
        wait = limits.lie_down_timeout
        self._lie_down_by = min(self._lie_down_by, now + wait) if self.estop else math.inf
        if not self._servoing:
            return
        if now - self._state_at > self._state_timeout:
            self._trip(f"lowstate has been silent for over {self._state_timeout:g} s")
        elif now - self._targets_at > limits.command_timeout:
            self._trip(f"joint_commands has been silent for over {limits.command_timeout:g} s")
        elif now >= self._lie_down_by:
            self._trip(f"{self.estop}; the runtime did not lie down within {wait:g} s")

    def _checked(
        self, names: Sequence[str], positions: Sequence[float], efforts: Sequence[float], now: float
    ) -> MotorCommand:
        """The command in the motors' order. One that is unsafe raises an InputError."""
        if missing := [name for name in MOTORS if name not in names]:
            raise InputError(f"it lacks {', '.join(missing)}")
        if len(names) != len(MOTORS):
            raise InputError("it names a joint twice, or one that the robot lacks")
        if len(positions) != len(names) or len(efforts) not in (0, len(names)):
            raise InputError("it needs a position for each name, and an effort for each or none")
        order = [names.index(name) for name in MOTORS]
        targets = np.array(positions, float)[order]
        torques = np.array(efforts, float)[order] if len(efforts) else np.zeros(len(MOTORS))
        _require(np.isfinite(targets) & np.isfinite(torques), "has a value that is not finite")
        in_range = targets.clip(self._lower, self._upper)
        _require(abs(targets - in_range) <= _RANGE_TOLERANCE, "has a target outside its range")
        _require(abs(torques) <= self._torques, "has an effort over its torque limit")

        if self._output is not None and self._servoing:
            # One period is added, because a late message makes the next one seem early.
            elapsed = max(now - self._targets_at, self._period) + self._period
            steps = abs(in_range - self._output.positions)
            _require(steps <= self._speeds * elapsed, "has a target that jumps")
        elif self._overheating:
            raise InputError(self._overheating)
        elif now - self._state_at > self._state_timeout:
            raise InputError("lowstate is silent")
        else:
            steps = abs(in_range - self._positions.clip(self._lower, self._upper))
            _require(steps <= _FIRST_STEP, f"has a first target over {_FIRST_STEP:g} rad away")
        return MotorCommand(in_range, torques, self._servo.kp, self._servo.kd)


def _require(passed: np.ndarray, complaint: str) -> None:
    if not passed.all():
        raise InputError(f"{MOTORS[passed.argmin()]} {complaint}")
