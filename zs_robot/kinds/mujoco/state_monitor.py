"""Checks on the driver's states: stale and malformed ones are faults, and outliers are skipped."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zs_robot.kinds.mujoco.driver import State
from zs_robot.kinds.mujoco.policy import Senses
from zs_robot.kinds.mujoco.robot import MujocoRobot, up_of

_UPRIGHT, _NOT_TURNING = (0.0, 0.0, 1.0), (0.0, 0.0, 0.0)
# The changes in one period, in rad and rad/s, that the measured velocities need not explain.
_POSITION_ERROR, _TILT_ERROR, _GYRO_CHANGE = 0.04, 0.06, 1.0
_BRISK = 1.0  # rad/s of the fastest joint, target or body, at which those double
_MAX_SLACK = 6.0  # for angles, whose changes the velocities do explain
_FADING = 0.7  # of the targets' speed in each period, since a command's effect is delayed
_BEYOND_RANGE = 0.5  # rad: a joint cannot be this far past its end stop


class StateError(Exception):
    """A state on which the robot cannot be controlled. The message names the cause."""


class _Sample(NamedTuple):
    """A state as plain numbers, which for a dozen joints are quicker to check than arrays."""

    stamp: float
    positions: Sequence[float]
    velocities: Sequence[float]
    up: Sequence[float]
    gyro: Sequence[float]


class StateMonitor:
    """Trusts a state that follows from the last trusted one, or from the one just before it.

    So one false state is skipped, a true jump costs one period, and the first state needs a second.
    The bounds widen with the robot's motion: skipping true states would upset its balance.
    """

    def __init__(self, robot: MujocoRobot) -> None:
        self._robot, self._timeout = robot, robot.description.safety.state_timeout
        self._ranges = np.c_[robot.lower - _BEYOND_RANGE, robot.upper + _BEYOND_RANGE].tolist()
        self._trusted: _Sample | None = None
        self._suspect: _Sample | None = None
        self._target_speed = 0.0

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
        latest, senses = self._read(state)
        trusted, suspect = self._trusted, self._suspect
        if trusted and abs(now - trusted.stamp) > 2 * self._timeout:
            trusted = None  # too old to tell what may have happened since
        confirmed = suspect and 0 < state.stamp - suspect.stamp <= self._timeout
        if (trusted and self._follows(trusted, latest)) or (
            suspect and confirmed and self._follows(suspect, latest)
        ):
            self._trusted, self._suspect = latest, None
            return senses
        self._suspect = latest
        if suspect and self._trusted and abs(now - self._trusted.stamp) > self._timeout:
            raise StateError("the states contradict each other, or the joints' ranges")
        return None

    def _read(self, state: State) -> tuple[_Sample, Senses]:
        positions, velocities = np.array(state.positions, float), np.array(state.velocities, float)
        if not positions.shape == velocities.shape == self._robot.home.shape:
            raise StateError("the state lacks a joint's position or velocity")
        angles, speeds = positions.tolist(), velocities.tolist()
        if not math.isfinite(sum(angles) + sum(speeds)):
            raise StateError("a joint's position or velocity is not finite")
        up, turning = _read_imu(state) if self._robot.floating else (_UPRIGHT, _NOT_TURNING)
        senses = Senses(positions, velocities, np.array(up), np.array(turning))
        return _Sample(state.stamp, angles, speeds, up, turning), senses

    def _follows(self, old: _Sample, new: _Sample) -> bool:
        """Whether the measured velocities explain the way from one state to the other."""
        elapsed, turning = abs(new.stamp - old.stamp), math.hypot(*old.gyro)
        speed = max(max(old.velocities), -min(old.velocities), turning, self._target_speed)
        slack = max(1, elapsed / self._robot.period) * (1 + speed / _BRISK)
        capped = min(slack, _MAX_SLACK)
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


def _read_imu(state: State) -> tuple[Sequence[float], Sequence[float]]:
    """The up vector and the gyro."""
    orientation, gyro = np.asarray(state.orientation, float), np.asarray(state.gyro, float)
    if orientation.shape != (4,) or gyro.shape != (3,):
        raise StateError("the state lacks the IMU's orientation or gyro")
    (x, y, z, w), turning = orientation.tolist(), gyro.tolist()
    if not math.isfinite(sum(turning)):
        raise StateError("the IMU's gyro is not finite")
    length = math.hypot(x, y, z, w)
    if not 0.9 <= length <= 1.1:
        raise StateError(f"the IMU's quaternion has length {length:.3g}, and not 1")
    return up_of(x / length, y / length, z / length, w / length), turning
