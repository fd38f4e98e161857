"""Joint velocities from tick to tick, within limits of acceleration and jerk."""

import math
from typing import NamedTuple

import numpy as np

from zs_robot.kinds.arm.config import Limits


class Motion(NamedTuple):
    """The velocity and acceleration (j,) of the targets during one tick."""

    velocity: np.ndarray
    acceleration: np.ndarray


class JerkLimiter:
    """A limiter of acceleration and jerk that scales all joints alike, to keep the direction."""

    def __init__(self, limits: Limits, period: float) -> None:
        self._period = period
        self._acceleration = limits.joint_acceleration
        self._jerk = limits.joint_jerk
        self._scales = np.array(limits.joint_scales) if limits.joint_scales else None
        ticks = math.ceil(limits.joint_acceleration / (limits.joint_jerk * period))
        self._rise = np.linspace(0, 1, 2 * ticks + 1)[1:]  # time to reverse acceleration
        self._fall = np.linspace(1, 0, ticks + 1)[1:]
        self._fading = 1 - self._rise
        self._lingering = float(self._fading.sum())
        self._ramps = float(self._rise.sum() + self._fall.sum())
        self._profiles: dict[int, np.ndarray] = {}

    def towards(self, now: Motion, velocity: np.ndarray) -> Motion:
        """The next tick's motion on the way to `velocity`, or at it if the limits allow."""
        desired = (velocity - now.velocity) / self._period
        size, step = self._size(desired), self._jerk * self._period
        if size <= self._acceleration and self._size(desired - now.acceleration) <= step:
            return Motion(velocity, desired)
        # Ease off in time to arrive with no acceleration left.
        eased = min(self._acceleration, math.sqrt(step * size))
        change = (desired if size <= eased else desired * (eased / size)) - now.acceleration
        size = self._size(change)
        acceleration = now.acceleration + (change if size <= step else change * (step / size))
        return Motion(now.velocity + acceleration * self._period, acceleration)

    def short_of(self, now: Motion, velocity: np.ndarray) -> np.ndarray:
        """A velocity on the way to that one, from which `braking` does not overshoot it."""
        return now.velocity + (velocity - now.velocity) / (1 + self._lingering)

    def braking(self, now: Motion) -> np.ndarray:
        """The velocities (n, j) of this tick, and of those from it to rest.

        The acceleration blends from what it is into a constant one, and later falls to zero.
        """
        to_lose = self._size(now.velocity + self._period * self._lingering * now.acceleration)
        steady = max(0, math.ceil(to_lose / (self._period * self._acceleration) - self._ramps))
        if steady not in self._profiles:
            self._profiles[steady] = self._profile(steady)
        return self._profiles[steady].dot(now)

    def _profile(self, steady: int) -> np.ndarray:
        """The weights (n, 2) of the present velocity and acceleration in each braking tick."""
        shape = np.concatenate([[0], self._rise, np.ones(steady), self._fall])
        accelerations = np.outer(-shape / shape.sum(), [1 / self._period, self._lingering])
        accelerations[1 : 1 + len(self._fading), 1] += self._fading
        profile = [1, 0] + self._period * accelerations.cumsum(0)
        profile[-2:] = 0  # which they are, but for rounding
        return profile

    def _size(self, vector: np.ndarray) -> float:
        return largest(vector if self._scales is None else vector / self._scales)


def largest(vector: np.ndarray) -> float:
    """The infinity norm of a short, finite vector. This is quicker than NumPy's."""
    return max(map(abs, vector.tolist()))
