"""The actor and F of the on-policy learner, on any array backend."""

from collections.abc import Mapping
from typing import Generic, TypeVar

import numpy as np
from pydantic import Field, PositiveInt

from zs_robot.arrays import Array, Backend
from zs_robot.fb.mlp import MLP, initial_mlp
from zs_robot.fb.on_policy.cosines import CosineBackward
from zs_robot.schema import Schema

VALUE_SCALE = 20.0
"""A value, for a network's output of 1."""
BackwardT = TypeVar("BackwardT", bound=CosineBackward)


class Architecture(Schema):
    """What gives the weights their shapes and meaning."""

    hidden: tuple[PositiveInt, ...] = Field(min_length=1)
    """The hidden layers of the actor and of F."""
    discount: float = Field(gt=0, lt=1)
    """γ, for each step."""


class ActorCritic(Generic[BackwardT]):
    """π(observation, z), and F(state, z) = E Σₜ γᵗ B(sₜ₊₁) under that policy."""

    def __init__(
        self, backward: BackwardT, actions: int, weights: Mapping[str, Array], backend: Backend
    ) -> None:
        self.backward, self._backend, self._actions = backward, backend, actions
        self._actor, self._forward = (MLP(name, weights, backend) for name in ("actor", "forward"))
        self.actor_layers = self._actor.layers
        self._across = MLP("across", weights, backend)

    def actor(self, inputs: Array) -> tuple[Array, Array]:
        """Mean actions (n, actions), and any further outputs, which are for auxiliary losses."""
        outputs = self._actor(inputs)
        return outputs[:, : self._actions], outputs[:, self._actions :]

    def values(self, inputs: Array) -> Array:
        """(n, 2) F·z, and the discounted reward of style."""
        return VALUE_SCALE * self._forward(inputs)

    def forward(self, inputs: Array, task_vectors: Array) -> Array:
        """F (n, d). Its part along z, which decides actions, has an output of its own."""
        hidden = self._forward.hidden(inputs)
        along = self._backend.output_layer(hidden, *self._forward.layers[-1])[:, :1]
        return VALUE_SCALE * with_value(self._across(hidden), along, task_vectors)


def with_value(forward: Array, values: Array, task_vectors: Array) -> Array:
    """The vectors nearest to `forward` (n, d) whose products with z are `values` (n, 1)."""
    excess = values - (forward * task_vectors).sum(-1)[:, None]
    return forward + excess * task_vectors / (task_vectors**2).sum(-1)[:, None]


def initial_layers(
    architecture: Architecture,
    actor: tuple[int, int],
    forward: tuple[int, int],
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Untrained weights of an actor and an F, each with these numbers of inputs and outputs."""
    hidden = architecture.hidden
    return {
        **initial_mlp("actor", (actor[0], *hidden, actor[1]), rng, 0.05),
        **initial_mlp("forward", (forward[0], *hidden, 2), rng, 0.05),
        **initial_mlp("across", (hidden[-1], forward[1]), rng, 0.05),
    }
