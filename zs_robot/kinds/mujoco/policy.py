"""The actor at run time: from the observation and z_R to joint targets."""

from typing import NamedTuple, Protocol

import numpy as np

from zs_robot.kinds.mujoco.networks import Networks
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer
from zs_robot.kinds.mujoco.robot import MujocoRobot


class Senses(NamedTuple):
    """A checked state, as the actor reads it. It has no heading."""

    positions: np.ndarray
    velocities: np.ndarray
    up: np.ndarray
    """The world's z axis in the base's frame."""
    gyro: np.ndarray


class Policy(Protocol):
    """A source of joint targets, called once in each control period."""

    def reset(self) -> None:
        """Forget the history of observations."""

    def __call__(self, senses: Senses, targets: np.ndarray, task_vector: np.ndarray) -> np.ndarray:
        """The joint targets to follow `targets`, which are the last that were sent."""


class ActorPolicy:
    """The trained actor, on NumPy. A change of task keeps the history of observations.

    A task vector is read when it first arrives, so pass a new array for a new task.
    """

    def __init__(self, robot: MujocoRobot, networks: Networks) -> None:
        self._home, self._networks, self._observer = robot.home, networks, Observer(robot, 1)
        self._task_vector: np.ndarray | None = None

    def reset(self) -> None:
        """Forget the history of observations."""
        self._observer.reset()

    def __call__(self, senses: Senses, targets: np.ndarray, task_vector: np.ndarray) -> np.ndarray:
        """The joint targets that the actor wants, before any limit."""
        if task_vector is not self._task_vector:
            self._peaks, self._task = self._networks.backward.describe(task_vector[None])
            self._task_vector = task_vector
        positions, velocities, up, gyro = senses
        observation = self._observer(
            positions[None], velocities[None], up[None], gyro[None], targets[None], self._peaks
        )
        actions, _ = self._networks.actor(np.concatenate((observation, self._task), 1))
        return self._home + ACTION_SCALE * actions[0]
