"""The observations of one robot, for the control loop."""

import math
import struct
from typing import Any

import numpy as np

from zs_robot.kinds.mujoco.observation import Observer
from zs_robot.kinds.mujoco.robot import MujocoRobot


class SingleObserver:
    """What `Observer` gives for a batch of one, from its constants and with two NumPy calls.

    It leaves the senses in their own units: `unscaled_layer` moves the scaling into the actor.

    Args:
        robot: The robot.
        out: The float32 array (`observation_size`,) that `update` writes to.
    """

    def __init__(self, robot: MujocoRobot, out: np.ndarray) -> None:
        self._constants: dict[str, Any] = Observer(robot, 1).constants()
        self._weights = np.array(self._constants["clock_velocity_weights"], np.float32)
        rates = np.r_[1, self._constants["mean_rates"]].astype(np.float32)
        self._mixing = np.diag(1 - rates)
        self._mixing[:, 0] = rates
        self._frames = out[:-2].reshape(len(rates), -1)
        self._clock: Any = out[-2:].data  # a memoryview, which takes a number faster
        self._history = np.zeros_like(self._frames)
        """The new frame, and the running means of those before it."""
        self._pack = struct.Struct(f"{self._frames.shape[1]}f").pack_into
        self._bytes = self._history.data
        self._period, self._phase = robot.period, 0.0
        self.reset()
        self.pace = self.pace_for(np.zeros(len(self._weights)))
        """The gait clock's change of phase, in rad, and of amplitude in each tick."""

    def reset(self) -> None:
        """Forget the history."""
        self._fresh, self._amplitude = True, 0.0

    def pace_for(self, peak: np.ndarray) -> tuple[float, float]:
        """The `pace` for the features' values at which B·z is highest."""
        clock, speed = self._constants, math.hypot(*peak.dot(self._weights).tolist())
        frequency = clock["clock_frequency"] + clock["clock_frequency_gain"] * speed
        moving = speed > clock["clock_least_speed"]
        ramp_time = clock["clock_rise_time"] if moving else -clock["clock_fall_time"]
        return math.tau * frequency * self._period, self._period / ramp_time

    def update(
        self,
        positions: list[float],
        velocities: list[float],
        up: list[float],
        gyro: list[float],
        targets: list[float],
    ) -> None:
        """Take in one tick's senses, and the last targets that were sent."""
        history = self._history
        history[...] = self._frames
        self._pack(self._bytes, 0, *up, *gyro, *positions, *velocities, *targets)
        if self._fresh:
            history[1:], self._fresh = history[0], False
        self._mixing.dot(history, self._frames)
        self._phase, amplitude = self._phase + self.pace[0], self._amplitude + self.pace[1]
        self._amplitude = 0.0 if amplitude < 0 else 1.0 if amplitude > 1 else amplitude
        radius = self._constants["clock_scale"] * self._amplitude
        self._clock[0] = radius * math.sin(self._phase)
        self._clock[1] = radius * math.cos(self._phase)


def unscaled_layer(
    robot: MujocoRobot, weight: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A layer on observations, as the same layer on what `SingleObserver` writes."""
    constants: dict[str, Any] = Observer(robot, 1).constants()
    frames = 1 + len(constants["mean_rates"])
    weight = weight * [*constants["frame_scale"] * frames, 1, 1]
    return weight, bias - weight @ [*constants["frame_origin"] * frames, 0, 0]
