"""Checks on the driver's states: stale and malformed ones are faults, and outliers are skipped."""

import math

import numpy as np

from zs_robot.kinds.mujoco.driver import State
from zs_robot.kinds.mujoco.policy import Senses
from zs_robot.kinds.mujoco.robot import MujocoRobot, up_in_frame

_UPRIGHT, _NOT_TURNING = np.array([0.0, 0, 1]), np.zeros(3)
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
        self._trusted: tuple[float, Senses] | None = None
        self._suspect: tuple[float, Senses] | None = None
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
        latest = state.stamp, self._senses(state)
        trusted, suspect = self._trusted, self._suspect
        if trusted and abs(now - trusted[0]) > 2 * self._timeout:
            trusted = None  # too old to tell what may have happened since
        confirmed = suspect and 0 < state.stamp - suspect[0] <= self._timeout
        if (trusted and self._follows(trusted, latest)) or (
            suspect and confirmed and self._follows(suspect, latest)
        ):
            self._trusted, self._suspect = latest, None
            return latest[1]
        self._suspect = latest
        if suspect and self._trusted and abs(now - self._trusted[0]) > self._timeout:
            raise StateError("the states contradict each other, or the joints' ranges")
        return None

    def _senses(self, state: State) -> Senses:
        positions, velocities = np.array(state.positions, float), np.array(state.velocities, float)
        if not positions.shape == velocities.shape == self._robot.home.shape:
            raise StateError("the state lacks a joint's position or velocity")
        if not math.isfinite(sum(positions.tolist()) + sum(velocities.tolist())):
            raise StateError("a joint's position or velocity is not finite")
        if not self._robot.floating:
            return Senses(positions, velocities, _UPRIGHT, _NOT_TURNING)

        orientation, gyro = np.array(state.orientation, float), np.array(state.gyro, float)
        if orientation.shape != (4,) or gyro.shape != (3,):
            raise StateError("the state lacks the IMU's orientation or gyro")
        if not math.isfinite(sum(gyro.tolist())):
            raise StateError("the IMU's gyro is not finite")
        length = math.hypot(*orientation.tolist())
        if not 0.9 <= length <= 1.1:
            raise StateError(f"the IMU's quaternion has length {length:.3g}, and not 1")
        return Senses(positions, velocities, up_in_frame(orientation / length), gyro)

    def _follows(self, earlier: tuple[float, Senses], later: tuple[float, Senses]) -> bool:
        """Whether the measured velocities explain the way from one stamped state to the other."""
        (start, old), (end, new) = earlier, later
        elapsed = abs(end - start)
        before, after = old.velocities.tolist(), new.velocities.tolist()
        turning = math.hypot(*old.gyro.tolist())
        speed = max(*map(abs, before), turning, self._target_speed)
        slack = max(1, elapsed / self._robot.period) * (1 + speed / _BRISK)
        tilt = min(slack, _MAX_SLACK) * _TILT_ERROR + turning * elapsed
        if math.dist(old.up.tolist(), new.up.tolist()) > tilt:
            return False
        if math.dist(old.gyro.tolist(), new.gyro.tolist()) > slack * _GYRO_CHANGE:
            return False
        error, half = min(slack, _MAX_SLACK) * _POSITION_ERROR, elapsed / 2
        joints = old.positions.tolist(), new.positions.tolist(), before, after, self._ranges
        return all(  # on lists, which for a dozen joints are quicker than arrays
            lower < position < upper and abs(position - last - half * (first + second)) < error
            for last, position, first, second, (lower, upper) in zip(*joints, strict=True)
        )
