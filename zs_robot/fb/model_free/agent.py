"""A model of a Gymnasium environment: rewards to task vectors, and task vectors to actions."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from zs_robot.arrays import NUMPY, norm
from zs_robot.errors import InputError
from zs_robot.fb.gpi import improved_values, von_mises_fisher
from zs_robot.fb.job import ON_POLICY
from zs_robot.fb.model_folder import EnvironmentModel, read_manifest
from zs_robot.fb.model_free.networks import AgentArchitecture, AgentNetworks
from zs_robot.resources import find_model

_CONCENTRATION = 5.0  # κ of GPI's draws at d = 5. It grows with d, to keep them as close.
_CHUNK = 512  # rows at a time, which bounds the memory that images take


class Agent(EnvironmentModel[AgentArchitecture]):
    """Trained weights, with the spaces that they are for.

    Besides the networks, `weights` holds `inference` (d, d), which takes E[rB] to z: the
    identity for FB, and E[φφᵀ]⁻¹ for successor features.
    """

    architecture_schema: ClassVar[type[Any]] = AgentArchitecture
    public_name = "Agent"

    @classmethod
    def load(cls, path: str | Path) -> "Agent":
        """Read and check a model folder, of any method."""
        from zs_robot.fb.on_policy.agent import OnPolicyAgent  # which is a subclass

        if cls is Agent and read_manifest(find_model(path)).training.get("method") == ON_POLICY:
            return OnPolicyAgent.load(path)
        return super().load(path)

    @cached_property
    def networks(self) -> AgentNetworks:
        """The networks, on NumPy."""
        return AgentNetworks(self.spaces, self.architecture, self.weights, NUMPY)

    def features(self, observations: Sequence[Any]) -> np.ndarray:
        """B or φ of each observation, (n, d)."""
        return self.features_of(self.spaces.outcome.encode(observations))

    def features_of(self, outcomes: np.ndarray) -> np.ndarray:
        """B or φ (n, d) of outcomes that are encoded already."""
        chunks = np.split(outcomes, range(_CHUNK, len(outcomes), _CHUNK))
        return np.concatenate([self.networks.features(chunk) for chunk in chunks])

    def task_from_goal(self, observation: Any) -> np.ndarray:
        """The task vector for arriving at this observation, and staying."""
        return self.task_from_rewards([observation], [1.0])

    def task_from_rewards(self, observations: Sequence[Any], rewards: Any) -> np.ndarray:
        """The task vector for the rewards of arriving at observations like those of training."""
        rewards = np.asarray(rewards, np.float32)
        if rewards.shape != (len(observations),):
            raise InputError(f"{len(observations)} observations need as many rewards")
        if not np.isfinite(rewards).all() or not rewards.any():
            raise InputError("rewards must be finite, and not all zero")
        return self.infer(self.features(observations), rewards)

    def infer(self, features: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """Task vectors (..., d) for rewards (..., n) at states with features (n, d)."""
        rewards = rewards / np.abs(rewards).max(-1, keepdims=True)
        vectors = rewards.astype(np.float32) @ features @ self.weights["inference"]
        return vectors / norm(vectors)

    def act(self, observation: Any, task_vector: np.ndarray, gpi: int = 0) -> Any:
        """The greedy action, as the environment takes it. GPI is over `gpi` more policies."""
        shape = (self.architecture.dimension,)
        if np.shape(task_vector) != shape or not np.isfinite(task_vector).all():
            raise InputError(f"a task vector of this model is {shape[0]} finite numbers")
        task_vectors = np.array([task_vector / norm(np.asarray(task_vector))], np.float32)
        states = self.spaces.state.encode([observation])
        return self.spaces.actions.decode(self.choose(states, task_vectors, gpi)[0])

    def choose(self, states: np.ndarray, task_vectors: np.ndarray, gpi: int = 0) -> np.ndarray:
        """Greedy actions for encoded states and task vectors (n, d)."""
        networks = self.networks
        if self.spaces.actions.discrete:
            return self.values(states, task_vectors, gpi).argmax(-1)
        codes, policies = self._gpi_policies(states, task_vectors, gpi)
        actions = networks.act(codes, policies)
        if not gpi:
            return actions
        tasks = task_vectors.repeat(1 + gpi, 0)
        forward = networks.pessimistic(networks.pair(codes, policies, actions), tasks)
        best = (forward * tasks).sum(-1).reshape(len(states), -1).argmax(-1)
        return actions[(1 + gpi) * np.arange(len(states)) + best]

    def values(self, states: np.ndarray, task_vectors: np.ndarray, gpi: int = 0) -> np.ndarray:
        """Q (n, actions) for encoded states and task vectors (n, d), where actions are discrete."""
        forward = self.networks.each_action(*self._gpi_policies(states, task_vectors, gpi))
        policies = forward.reshape(len(states), -1, 1, *forward.shape[1:])
        return improved_values(policies, task_vectors)

    def _gpi_policies(
        self, states: np.ndarray, tasks: np.ndarray, gpi: int
    ) -> tuple[Any, np.ndarray]:
        """Codes and task vectors, 1 + gpi rows a state: its own z, then draws near that z."""
        policies = tasks[:, None].repeat(1 + gpi, 1)
        if gpi:
            concentration = _CONCENTRATION * self.architecture.dimension / 5
            policies[:, 1:] = von_mises_fisher(policies[:, 1:], concentration, self._rng)
        return self.networks.encode(states).repeat(1 + gpi, 0), policies.reshape(-1, tasks.shape[1])

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(0)
