"""The networks, compiled for the control tick: one task at a time, at fixed batch sizes."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from zs_robot.arrays import Array
from zs_robot.fb.tracing import TracedFunction
from zs_robot.reaching.model.backward import ORIENTATION_FEATURES
from zs_robot.reaching.model.networks import Latent, Networks
from zs_robot.reaching.tasks.inference import latent_at


class Program(Protocol):
    """A function of arrays of fixed shapes: some inputs, and then settings that seldom change."""

    def set(self, *settings: np.ndarray) -> None:
        """Replace the settings. A single row is broadcast to the batch."""

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        """The result for these inputs."""


ProgramFactory = Callable[
    [Callable[..., Array], Sequence[np.ndarray], Sequence[np.ndarray]], Program
]


class Runtime:
    """The actor, the dynamics model and Q, compiled for each batch size at first use.

    A runtime is not thread-safe. `make_program` must suit the backend of `networks`.
    """

    def __init__(self, networks: Networks, make_program: ProgramFactory = TracedFunction) -> None:
        self.networks, self._make_program = networks, make_program
        features = np.zeros((1, networks.backward.dimension + ORIENTATION_FEATURES))
        self.blank = Latent(features, np.zeros((1, 3)), features)
        """A task that asks for nothing."""
        self._programs: dict[tuple[str, int], Program] = {}
        self._latents: dict[Program, Latent] = {}

    def prepare(self, states: np.ndarray) -> "Runtime":
        """Compile everything for batches like `states`, so that no tick need wait for that."""
        self.step(states, self.act(states, self.blank))
        self.value(states, self.blank)
        return self

    def act(self, states: np.ndarray, latent: Latent) -> np.ndarray:
        """The actor's actions at `states` (n, j), under a batch of one task."""
        return self._run(self._act, latent, states)

    def step(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The dynamics model's prediction of the next states."""
        return self._run(self._step, None, states, actions)

    def value(self, states: np.ndarray, latent: Latent) -> np.ndarray:
        """F·z (n,) of arriving at `states`."""
        return self._run(self._value, latent, states)

    def newton_step(self, guess: np.ndarray, task_vector: np.ndarray) -> Latent:
        """The latent of one z (1, d), with its peak one Newton step on from `guess` (1, 3)."""
        row = self._run(self._newton_step, None, guess, task_vector)
        return Latent(task_vector, row[:, :3], row[:, 3:])

    def _run(
        self, function: Callable[..., Array], latent: Latent | None, *inputs: np.ndarray
    ) -> np.ndarray:
        key = function.__name__, len(inputs[0])
        if key not in self._programs:
            settings = latent.select([0] * len(inputs[0])) if latent else ()
            self._programs[key] = self._make_program(function, inputs, settings)
        program = self._programs[key]
        if latent and latent is not self._latents.get(program):
            program.set(*latent)
            self._latents[program] = latent
        return program(*inputs)

    def _act(self, states: Array, *latent: Array) -> Array:
        return self.networks.act(self.networks.view(self.networks.observe(states), Latent(*latent)))

    def _step(self, states: Array, actions: Array) -> Array:
        return self.networks.step(self.networks.observe(states), actions)

    def _newton_step(self, guesses: Array, task_vectors: Array) -> Array:
        backward = self.networks.backward
        slope, curvature = backward.derivatives(guesses, backward.heights(task_vectors))
        peaks = backward.newton_step(guesses, slope, curvature)
        features = latent_at(peaks, task_vectors, backward).peak_features
        return backward.backend.xp.concatenate([peaks, features], -1)

    def _value(self, states: Array, *latent: Array) -> Array:
        view = self.networks.view(self.networks.observe(states), Latent(*latent))
        return self.networks.forward_and_value(view)[1]
