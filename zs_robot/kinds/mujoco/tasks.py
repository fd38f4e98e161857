"""The tasks of a MuJoCo robot: rewards, reward samples and velocity commands, each as z_R."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.backward import Backward
from zs_robot.kinds.mujoco.inference import RewardInference
from zs_robot.kinds.mujoco.robot import VELOCITIES, MujocoRobot
from zs_robot.kinds.mujoco.samples import SampledReward
from zs_robot.tasks.features import FeatureReward

_STILL = 0.012  # m/s or rad/s: a peak that is slower along every axis does not travel
_BRAKING = 2.5  # m/s² or rad/s²: a gait that is stopped at once from a run trips
_ACCELERATION = 5.0  # m/s² or rad/s², more than a gait reaches


@dataclass(eq=False)
class Task:
    """A task vector with a time limit of its own, which so cannot end a later task."""

    task_vector: np.ndarray
    duration: float
    """In seconds. It is infinite for a task that runs until it is cancelled."""
    explained_variance: float | None = None
    started: float | None = None
    """The time from which `duration` counts. If it is not given, that of the first tick."""
    ended: bool = False

    def tick(self, now: float) -> np.ndarray | None:
        """z_R, or None once the task has ended. A clock that jumps back ends a timed task."""
        if self.started is None:
            self.started = now
        self.ended |= math.isfinite(self.duration) and not 0 <= now - self.started < self.duration
        return None if self.ended else self.task_vector


class TaskEncoder:
    """Makes a `Task` of what a user sends, with velocities within `speed_scale` of their ranges."""

    def __init__(self, robot: MujocoRobot, backward: Backward, speed_scale: float = 1.0) -> None:
        if not 0 < speed_scale <= 1:
            raise InputError(f"speed_scale must be above 0 and at most 1, not {speed_scale}")
        self._config, self._period = robot.description.safety, robot.period
        self.speed_scale = speed_scale
        self._backward, self._inference = backward, RewardInference(backward)
        space = backward.space
        self._velocity_limits = {
            space.names[row]: (speed_scale * space.lower[row], speed_scale * space.upper[row])
            for row in np.flatnonzero(space.is_velocity)
        }
        self.neutral = self._inference.neutral()
        """The task vector for standing still."""
        self._last_velocity: tuple[dict[str, float], np.ndarray] = {}, self.neutral

    def reward(self, reward: FeatureReward, names: Collection[str]) -> Task:
        """A reward of the named features. One that makes the robot travel ends after a time."""
        task_vector, explained_variance = self._inference.infer(reward, names, self.speed_scale)
        travels = (np.abs(self._peak_velocities(task_vector)) > _STILL).any()
        duration = self._config.travel_time if travels else math.inf
        return Task(task_vector, duration, explained_variance)

    def samples(self, features: Mapping[str, ArrayLike], rewards: ArrayLike) -> Task:
        """The reward that interpolates samples: values (n,) of some features, and rewards (n,)."""
        reward = SampledReward(self._backward.space, features, rewards)
        return self.reward(reward, reward.names)

    def velocity(self, vx: float, vy: float, wz: float, now: float) -> Task:
        """A velocity command in m/s and rad/s that arrived at `now`. Each message is a new task."""
        if not self._velocity_limits:
            raise InputError("a velocity command needs a floating base with vx, vy or wz")
        if not all(map(math.isfinite, (vx, vy, wz))):
            raise InputError(f"the velocity command is not finite: {vx}, {vy}, {wz}")
        asked = dict(zip(VELOCITIES, (vx, vy, wz), strict=True))
        goal = {
            name: min(max(asked[name], lower), upper)
            for name, (lower, upper) in self._velocity_limits.items()
        }
        if goal != self._last_velocity[0]:
            moves = any(goal.values())
            self._last_velocity = goal, self._inference.goal(goal) if moves else self.neutral
        return Task(self._last_velocity[1], self._config.cmd_vel_timeout, started=now)

    def braking(self, task_vector: np.ndarray, moving_for: float) -> Iterator[np.ndarray]:
        """The task vectors, one for each tick, that slow the robot from this task to a stand.

        They start no faster than the robot can have become in `moving_for` seconds.
        """
        velocities = self._peak_velocities(task_vector)
        top = np.abs(velocities).max(initial=0)
        step = _BRAKING * self._period
        for speed in np.arange(min(top, _ACCELERATION * moving_for) - step, 0, -step):
            goal = zip(self._velocity_limits, velocities * speed / top, strict=True)
            yield self._inference.goal(dict(goal))

    def _peak_velocities(self, task_vector: np.ndarray) -> np.ndarray:
        peaks, _ = self._backward.describe(task_vector[None])
        return peaks[0, self._backward.space.is_velocity]
