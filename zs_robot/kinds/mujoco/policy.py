"""The actor at run time: from the observation and z_R to joint targets."""

from typing import NamedTuple, Protocol

import numpy as np

from zs_robot.arrays import NUMPY
from zs_robot.fb.mlp import MLP
from zs_robot.kinds.mujoco.networks import Networks
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer, observation_size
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
        self._backward, self._observer = networks.backward, Observer(robot, 1)
        # The task's inputs are folded into the first bias, and `home` into the last layer.
        self._actor, size, joints = (
            MLP("actor", {}, NUMPY),
            observation_size(robot),
            len(robot.home),
        )
        (first, self._bias), *middle, (last, bias) = networks.actor_layers
        self._on_task, self._folded = first[:, size:], self._bias.copy()
        targets = ACTION_SCALE * last[:joints], robot.home + ACTION_SCALE * bias[:joints]
        self._actor.layers = [(first[:, :size].copy(), self._folded), *middle, targets]
        self._task_vector: np.ndarray | None = None

    def reset(self) -> None:
        """Forget the history of observations."""
        self._observer.reset()

    def __call__(self, senses: Senses, targets: np.ndarray, task_vector: np.ndarray) -> np.ndarray:
        """The joint targets that the actor wants, before any limit."""
        if task_vector is not self._task_vector:
            peaks, task = self._backward.describe(task_vector[None])
            self._observer.set_peaks(peaks)
            self._folded[:], self._task_vector = self._bias + self._on_task @ task[0], task_vector
        positions, velocities, up, gyro = senses
        observations = self._observer(
            positions[None], velocities[None], up[None], gyro[None], targets[None]
        )
        return self._actor(observations[0])
