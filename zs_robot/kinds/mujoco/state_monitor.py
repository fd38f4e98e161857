"""Checks on the driver's states: stale and malformed ones are faults, and outliers are skipped."""

import math

import numpy as np

from zs_robot.kinds.mujoco.driver import State
from zs_robot.kinds.mujoco.policy import Senses
from zs_robot.kinds.mujoco.robot import MujocoRobot, up_of

_UPRIGHT, _NOT_TURNING = [0.0, 0.0, 1.0], [0.0, 0.0, 0.0]
# The changes in one period, in rad and rad/s, that the measured velocities need not explain.
_POSITION_ERROR, _TILT_ERROR, _GYRO_CHANGE = 0.04, 0.06, 1.0
_BRISK = 1.0  # rad/s of the fastest joint, target or body, at which those double
_MAX_SLACK = 6.0  # for angles, whose changes the velocities do explain
_FADING = 0.7  # of the targets' speed in each period, since a command's effect is delayed
_BEYOND_RANGE = 0.5  # rad: a joint cannot be this far past its end stop


class StateError(Exception):
    """A state on which the robot cannot be controlled. The message names the cause."""


class StateMonitor:
    """Trusts a state that follows from the last trusted one, or from the one just before it.

    So one false state is skipped, a true jump costs one period, and the first state needs a second.
    The bounds widen with the robot's motion: skipping true states would upset its balance.
    """

    def __init__(self, robot: MujocoRobot) -> None:
        self._robot, self._timeout = robot, robot.description.safety.state_timeout
        self._ranges = np.c_[robot.lower - _BEYOND_RANGE, robot.upper + _BEYOND_RANGE].tolist()
        self._shape = robot.home.shape
        self._trusted: Senses | None = None
        self._suspect: Senses | None = None
        self._trusted_at = self._suspect_at = self._target_speed = 0.0

    def check(self, now: float, state: State | None, target_speed: float = 0.0) -> Senses | None:
        """The state's senses, or None for one that is not trusted.

        `target_speed` is that of the fastest joint target in the last period, in rad/s.

        Raises:
            StateError: If it is stale or malformed, or none has been trusted for too long.
        """
        if state is None:
            raise StateError("no state has arrived")
        if not abs(now - state.stamp) <= self._timeout:
            raise StateError(f"the state is stale: it is {now - state.stamp:.2f} s old")
        self._target_speed = max(target_speed, _FADING * self._target_speed)
        senses, trusted, suspect = self._read(state), self._trusted, self._suspect
        age, since_suspect = abs(now - self._trusted_at), state.stamp - self._suspect_at
        if (
            trusted
            and age <= 2 * self._timeout  # or anything may have happened since
            and self._follows(trusted, senses, abs(state.stamp - self._trusted_at))
        ) or (
            suspect
            and 0 < since_suspect <= self._timeout
            and self._follows(suspect, senses, since_suspect)
        ):
            self._trusted, self._trusted_at, self._suspect = senses, state.stamp, None
            return senses
        self._suspect, self._suspect_at = senses, state.stamp
        if suspect and trusted and age > self._timeout:
            raise StateError("the states contradict each other, or the joints' ranges")
        return None

    def _read(self, state: State) -> Senses:
        _, positions, velocities, orientation, gyro = state
        positions, velocities = np.asarray(positions, float), np.asarray(velocities, float)
        if not positions.shape == velocities.shape == self._shape:
            raise StateError("the state lacks a joint's position or velocity")
        angles, speeds = positions.tolist(), velocities.tolist()
        if not math.isfinite(sum(angles) + sum(speeds)):
            raise StateError("a joint's position or velocity is not finite")
        if not self._robot.floating:
            return Senses(angles, speeds, _UPRIGHT, _NOT_TURNING)

        orientation, gyro = np.asarray(orientation, float), np.asarray(gyro, float)
        if orientation.shape != (4,) or gyro.shape != (3,):
            raise StateError("the state lacks the IMU's orientation or gyro")
        (x, y, z, w), turning = orientation.tolist(), gyro.tolist()
        if not math.isfinite(sum(turning)):
            raise StateError("the IMU's gyro is not finite")
        length = math.hypot(x, y, z, w)
        if not 0.9 <= length <= 1.1:
            raise StateError(f"the IMU's quaternion has length {length:.3g}, and not 1")
        up = up_of(x / length, y / length, z / length, w / length)
        return Senses(angles, speeds, [*up], turning)

    def _follows(self, old: Senses, new: Senses, elapsed: float) -> bool:
        """Whether the measured velocities explain the way from one state to the other."""
        turning = math.hypot(*old.gyro)
        speed = turning if turning > self._target_speed else self._target_speed
        for velocity in old.velocities:
            if not -speed <= velocity <= speed:
                speed = abs(velocity)
        periods = elapsed / self._robot.period
        slack = (periods if periods > 1 else 1.0) * (1 + speed / _BRISK)
        capped = slack if slack < _MAX_SLACK else _MAX_SLACK
        if math.dist(old.up, new.up) > capped * _TILT_ERROR + turning * elapsed:
            return False
        if math.dist(old.gyro, new.gyro) > slack * _GYRO_CHANGE:
            return False
        error, half = capped * _POSITION_ERROR, elapsed / 2
        joints = old.positions, new.positions, old.velocities, new.velocities, self._ranges
        for last, position, first, second, (lower, upper) in zip(*joints, strict=True):
            miss = position - last - half * (first + second)
            if not (lower < position < upper and -error < miss < error):
                return False
        return True
