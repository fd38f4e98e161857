"""The model that the on-policy learner makes of an environment."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from zs_robot.arrays import NUMPY, Array, Backend, norm
from zs_robot.environments.spaces import Spaces
from zs_robot.errors import InputError
from zs_robot.fb.encoder import Encoder
from zs_robot.fb.model_free.agent import Agent
from zs_robot.fb.on_policy.cosines import (
    GRID,
    MIXING,
    MODES,
    CosineBackward,
    dimension_of,
    first_mixing,
    pairs_among,
)
from zs_robot.fb.on_policy.networks import ActorCritic, Architecture, initial_layers
from zs_robot.schema import Schema

MAX_FEATURES = 8
_TASK_GAIN = 3.0  # of z, beside inputs whose standard deviation is 1
_GOAL_WIDTH = 0.25  # of a range: a goal's reward falls to 1/e at this distance
_RIDGE = 1e-4  # for the slowest cosine. It grows with the square of the frequency.


class BoxFeature(Schema):
    """A number of the observation that rewards may depend on."""

    range: tuple[float, float]
    """The values that tasks may ask for."""
    neutral: float | None = None
    """The value that most training tasks ask for."""

    @model_validator(mode="after")
    def _in_order(self) -> "BoxFeature":
        lower, upper = self.range
        if not lower < upper or not (self.neutral is None or lower <= self.neutral <= upper):
            raise ValueError("a range is [lower, upper], and holds the neutral value")
        return self


class BoxArchitecture(Architecture):
    """The networks' sizes, and the box that is ρ."""

    hidden: tuple[PositiveInt, ...] = Field((256, 128, 128), min_length=1)
    discount: float = Field(0.96, gt=0, lt=1)
    features: dict[NonNegativeInt, BoxFeature] = Field({}, max_length=MAX_FEATURES)
    """By their indices in `achieved_goal`, or else in the flattened observation."""

    @property
    def pairs(self) -> np.ndarray:
        """(pairs, 2) the features that have joint features in B."""
        return pairs_among(range(len(self.features)))

    @property
    def dimension(self) -> int:
        """d, the length of B and of z."""
        return dimension_of(len(self.features), self.pairs)

    def quantiles(self, outcomes: np.ndarray) -> np.ndarray:
        """The features (n, features) of encoded outcomes, from 0 to 1 across their ranges."""
        indices = sorted(self.features)
        lower, upper = np.array([self.features[index].range for index in indices], np.float32).T
        return ((outcomes[:, indices] - lower) / (upper - lower)).clip(0, 1)


class BoxNetworks(ActorCritic[CosineBackward]):
    """The actor reads the standardised state and z. F also reads each feature's part of B·z."""

    def __init__(
        self,
        spaces: Spaces,
        architecture: BoxArchitecture,
        weights: Mapping[str, Array],
        backend: Backend,
    ) -> None:
        count, pairs = len(architecture.features), architecture.pairs
        backward = CosineBackward(count, pairs, weights[MIXING], backend)
        super().__init__(backward, spaces.actions.size, weights, backend)
        self._encoder, self._weights = Encoder("state", spaces.state), weights

    def actor_inputs(self, states: np.ndarray, task_vectors: np.ndarray) -> np.ndarray:
        """The actor's inputs for encoded states and task vectors (n, d)."""
        codes = self._encoder.standardise(states, self._weights)
        return np.hstack([codes, _TASK_GAIN * task_vectors], dtype=np.float32)


def initial_weights(
    spaces: Spaces, architecture: BoxArchitecture, states: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The weights before any training, which standardise states like these."""
    inputs = spaces.state.size + architecture.dimension
    forward = inputs + len(architecture.features), architecture.dimension
    return {
        MIXING: first_mixing(architecture.pairs),
        **Encoder("state", spaces.state).statistics(states),
        **initial_layers(architecture, (inputs, spaces.actions.size), forward, rng),
    }


class OnPolicyAgent(Agent):
    """An `Agent` of the method `fb-ppo`. `Agent.load` returns one for such a model."""

    architecture: Any
    architecture_schema: ClassVar[type[Any]] = BoxArchitecture

    @cached_property
    def actor_critic(self) -> BoxNetworks:
        """The networks, on NumPy."""
        return BoxNetworks(self.spaces, self.architecture, self.weights, NUMPY)

    def features_of(self, outcomes: np.ndarray) -> np.ndarray:
        """B (n, d) of outcomes that are encoded already."""
        return self.actor_critic.backward(self.architecture.quantiles(outcomes))

    def task_from_goal(self, observation: Any) -> np.ndarray:
        """The task vector of a cone around each feature's value in this observation."""
        goal = self.architecture.quantiles(self.spaces.outcome.encode([observation]))
        backward = self.actor_critic.backward
        single = np.exp(-np.abs(GRID - goal[..., None]) / _GOAL_WIDTH) @ backward.basis
        vector = backward.join(single, 0 * backward.joint(single))[0]
        return (vector / norm(vector)).astype(np.float32)

    def infer(self, features: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """Task vectors (..., d) for rewards (..., n) at states with features (n, d).

        The regression prefers slow cosines, so the states may be spread in any way.
        """
        if not np.ptp(rewards, axis=-1).all():
            raise InputError("the rewards are constant, so they ask for nothing")
        rewards = rewards / np.abs(rewards).max(-1, keepdims=True)
        backward, centred = self.actor_critic.backward, features - features.mean(0, dtype=float)
        single = np.tile(np.arange(1.0, 1 + MODES) ** 2, (1, backward.count, 1))
        ridge = _RIDGE * backward.join(single, 0 * backward.joint(single) + MODES)[0]
        gram = centred.T @ centred / len(centred) + np.diag(ridge)
        vectors = np.linalg.solve(gram, (rewards @ centred).T).T
        return (vectors / norm(vectors)).astype(np.float32)

    def choose(self, states: np.ndarray, task_vectors: np.ndarray, gpi: int = 0) -> np.ndarray:
        """The actor's actions for encoded states and task vectors (n, d)."""
        if gpi:
            raise InputError("a model of the method fb-ppo has no GPI: its F reads no action")
        networks = self.actor_critic
        return networks.actor(networks.actor_inputs(states, task_vectors))[0].clip(-1, 1)
