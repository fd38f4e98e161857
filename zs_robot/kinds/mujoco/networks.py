"""The actor and F of a MuJoCo robot, on any array backend."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field, PositiveInt

from zs_robot.arrays import Array, Backend
from zs_robot.fb.mlp import MLP, initial_mlp
from zs_robot.kinds.mujoco.backward import (
    MIXING,
    Backward,
    FeatureSpace,
    backward_dimension,
    initial_mixing,
    task_input_size,
)
from zs_robot.kinds.mujoco.observation import frame_size, observation_size
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.schema import Schema

VALUE_SCALE = 20.0
"""A value, for a network's output of 1."""


class Architecture(Schema):
    """What gives the weights their shapes and meaning."""

    hidden: tuple[PositiveInt, ...] = Field(min_length=1)
    """The hidden layers of the actor and of F."""
    discount: float = Field(gt=0, lt=1)
    """γ, for each control period."""


class Networks:
    """π(observation, z), and F(state, z) = E Σₜ γᵗ B(sₜ₊₁) under that policy.

    Both read z through `Backward.describe`. F also sees the true features, and is for training.
    """

    def __init__(self, robot: MujocoRobot, weights: Mapping[str, Array], backend: Backend) -> None:
        self.backward = Backward(FeatureSpace(robot), weights, backend)
        self._backend, self._joints = backend, len(robot.home)
        self._actor, self._forward = (MLP(name, weights, backend) for name in ("actor", "forward"))
        self._across = MLP("across", weights, backend)

    def actor(self, inputs: Array) -> tuple[Array, Array]:
        """Mean actions (n, joints), and estimates (n, features) for an auxiliary loss."""
        outputs = self._actor(inputs)
        return outputs[:, : self._joints], outputs[:, self._joints :]

    def values(self, inputs: Array) -> Array:
        """(n, 2) F·z, and the discounted reward of style."""
        return VALUE_SCALE * self._forward(inputs)

    def forward(self, inputs: Array, task_vectors: Array) -> Array:
        """F (n, d). Its part along z, which decides actions, has an output of its own."""
        hidden = self._forward.hidden(inputs)
        along = self._backend.output_layer(hidden, *self._forward.layers[-1])[:, :1]
        across = self._across(hidden)
        excess = along - (across * task_vectors).sum(-1)[:, None]
        return VALUE_SCALE * (across + excess * task_vectors / (task_vectors**2).sum(-1)[:, None])


def make_networks(
    robot: MujocoRobot, architecture: Architecture, weights: Mapping[str, Array], backend: Backend
) -> Networks:
    """The networks of a stored model. The weights' shapes imply the architecture."""
    return Networks(robot, weights, backend)


def initial_weights(
    robot: MujocoRobot, architecture: Architecture, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The weights before any training."""
    space, hidden, joints = FeatureSpace(robot), architecture.hidden, len(robot.home)
    features, task, mixing = len(space.names), task_input_size(space), initial_mixing(space)
    privileged = frame_size(robot) + 2 + task + 2 * features + 1
    actor = (observation_size(robot) + task, *hidden, joints + features)
    return {
        MIXING: mixing,
        **initial_mlp("actor", actor, rng, 0.05),
        **initial_mlp("forward", (privileged, *hidden, 2), rng, 0.05),
        **initial_mlp("across", (hidden[-1], backward_dimension(space)), rng, 0.05),
    }
