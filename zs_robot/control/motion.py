"""Joint velocities from tick to tick, within limits of acceleration and jerk."""

import math
from typing import NamedTuple

import numpy as np

from zs_robot.robots.description import Limits


class Motion(NamedTuple):
    """The velocity and acceleration (j,) of the targets during one tick."""

    velocity: np.ndarray
    acceleration: np.ndarray


class Smoother:
    """All joints keep to the same time, so the direction of a change is kept."""

    def __init__(self, limits: Limits, period: float) -> None:
        self._period, self._acceleration, self._jerk = (
            period,
            limits.joint_acceleration,
            limits.joint_jerk,
        )
        self._scales = np.array(limits.joint_scales or 1.0)
        ticks = math.ceil(limits.joint_acceleration / (limits.joint_jerk * period))
        self._rise = np.linspace(0, 1, 2 * ticks + 1)[1:]  # time enough from full ahead to astern
        self._fall = np.linspace(1, 0, ticks + 1)[1:]

    def towards(self, now: Motion, velocity: np.ndarray) -> Motion:
        """The next tick on the way to `velocity`, which is taken as it is if the limits allow."""
        wanted = (velocity - now.velocity) / self._period
        size, step = self._size(wanted), self._jerk * self._period
        if size <= self._acceleration and self._size(wanted - now.acceleration) <= step:
            return Motion(velocity, wanted)
        # Ease off in time to arrive with no acceleration left.
        wanted = self._within(wanted, min(self._acceleration, math.sqrt(step * size)))
        acceleration = now.acceleration + self._within(wanted - now.acceleration, step)
        return Motion(now.velocity + acceleration * self._period, acceleration)

    def braking(self, now: Motion) -> np.ndarray:
        """The velocities (n, j) of the ticks from `now` to rest.

        The acceleration blends from what it is into a constant one, and later falls to zero.
        """
        fading = 1 - self._rise
        to_lose = now.velocity / self._period + fading.sum() * now.acceleration
        ramps = self._rise.sum() + self._fall.sum()
        steady = max(0, math.ceil(self._size(to_lose) / self._acceleration - ramps))
        shape = np.concatenate([self._rise, np.ones(steady), self._fall])
        accelerations = shape[:, None] * (-to_lose / (ramps + steady))
        accelerations[: len(fading)] += fading[:, None] * now.acceleration
        velocities = now.velocity + self._period * accelerations.cumsum(0)
        velocities[-2:] = 0  # which they are, but for rounding
        return velocities

    def _size(self, vector: np.ndarray) -> float:
        return np.abs(vector / self._scales).max()

    def _within(self, vector: np.ndarray, bound: float) -> np.ndarray:
        size = self._size(vector)
        return vector if size <= bound else vector * (bound / size)
