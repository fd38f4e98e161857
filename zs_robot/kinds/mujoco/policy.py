"""The actor at run time: from the observation and z_R to joint targets."""

from typing import NamedTuple, Protocol

import numpy as np

from zs_robot.fb.single_mlp import SingleMLP
from zs_robot.kinds.mujoco.networks import Networks
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, observation_size
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.single_observer import SingleObserver, unscaled_layer


class Senses(NamedTuple):
    """A checked state, as the actor reads it. It has no heading.

    For a dozen joints, lists are quicker to work on than arrays.
    """

    positions: list[float]
    velocities: list[float]
    up: list[float]
    """The world's z axis in the base's frame."""
    gyro: list[float]


class Policy(Protocol):
    """A source of joint targets, called once in each control period."""

    def reset(self) -> None:
        """Forget the history of observations."""

    def __call__(self, senses: Senses, targets: list[float], task_vector: np.ndarray) -> np.ndarray:
        """The joint targets to follow `targets`, which are the last that were sent."""


class ActorPolicy:
    """The trained actor, on NumPy. A change of task keeps the history of observations.

    A task vector is read when it first arrives, so pass a new array for a new task.
    """

    def __init__(self, robot: MujocoRobot, networks: Networks) -> None:
        # The task's inputs are folded into the first bias, and `home` into the last layer.
        size, joints = observation_size(robot), len(robot.home)
        (first, first_bias), *middle, (last, bias) = networks.actor_layers
        targets = ACTION_SCALE * last[:joints], robot.home + ACTION_SCALE * bias[:joints]
        on_senses, first_bias = unscaled_layer(robot, first[:, :size], first_bias)
        self._actor = SingleMLP([(on_senses, first_bias), *middle, targets])
        self._bias = first_bias.astype(np.float32)
        self._backward, self._on_task = networks.backward, first[:, size:].copy()
        self._observer = SingleObserver(robot, self._actor.inputs)
        self._task_vector: np.ndarray | None = None
        self._prepared: np.ndarray | None = None
        """The task vector that `_pace` and `_task_bias` belong to."""

    def reset(self) -> None:
        """Forget the history of observations."""
        self._observer.reset()

    def prepare(self, task_vector: np.ndarray) -> None:
        """Read a task vector now, so that the first tick under it need not."""
        if task_vector is not self._prepared:
            peak, inputs = self._backward.describe_one(task_vector)
            self._task_bias = self._bias + self._on_task.dot(inputs)
            self._prepared, self._pace = task_vector, self._observer.pace_for(peak)

    def __call__(self, senses: Senses, targets: list[float], task_vector: np.ndarray) -> np.ndarray:
        """The joint targets that the actor wants, before any limit. The array is reused."""
        if task_vector is not self._task_vector:
            self.prepare(task_vector)
            self._task_vector, self._observer.pace = task_vector, self._pace
            self._actor.set_first_bias(self._task_bias)
        self._observer.update(*senses, targets)
        return self._actor()
