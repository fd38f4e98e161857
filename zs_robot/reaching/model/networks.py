"""F and the actor, written once for every array backend and kind of robot."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pydantic

from zs_robot.arrays import Array, Backend
from zs_robot.fb.mlp import MLP
from zs_robot.kinds import registry
from zs_robot.reaching.model.backward import (
    ORIENTATION_FEATURES,
    TURN_WEIGHT,
    Backward,
    orientation_features,
)
from zs_robot.reaching.robot import Observation, ReachingRobot
from zs_robot.schema import Schema


class Architecture(Schema):
    """The settings that give the weights their shapes and meaning."""

    dimension: pydantic.PositiveInt
    """The number of B's features of position. With nine of orientation, d is their sum."""
    hidden: tuple[pydantic.PositiveInt, ...]
    """Hidden layers of W and of the actor."""
    step_hidden: tuple[pydantic.PositiveInt, ...]
    """Hidden layers of the dynamics model."""
    period: pydantic.PositiveFloat
    """Seconds from one decision to the next, in training."""
    discount: float = pydantic.Field(gt=0, lt=1)
    """γ, for each period."""


class Latent(NamedTuple):
    """A batch of task vectors, with the peak of each one's reward, which is computed once."""

    task_vector: Array
    """(n, d) z, of unit length."""
    peak: Array
    """(n, 3) where B(x)·z is highest."""
    peak_features: Array
    """(n, d) B at the peak. Where z ignores orientation, those features are zero."""

    def select(self, rows: Array) -> "Latent":
        """The tasks at the indices `rows`."""
        return Latent(*(part[rows] for part in self))


class TaskTerms(NamedTuple):
    """The terms of the networks' inputs that depend on the task alone."""

    latent: Latent
    heights: Array
    """(n, k) the coefficient of each RBF in B·z."""
    peak_reward: Array
    """(n, 1) B·z at the peak."""
    axes: Array
    """(n, 3, 3) the tool's best axes, as columns. Those that z leaves free are zero."""
    asked: Array
    """(n, 1, 3) 1 for each axis that z asks for, and 0 for the others."""
    reward_map: Array
    """B·z at fixed places, in the form in which the kind's networks read it."""


class TaskState(NamedTuple):
    """A batch of states paired with tasks, and the networks' inputs for them."""

    state: Observation
    task: TaskTerms
    rbfs: Array
    """(n, k) B's dictionary at the tool."""
    reward: Array
    """(n, 1) B·z of the state."""
    inputs: Array
    """The inputs of W and of the actor."""
    peak_gap: Array
    """(n, 1) the softened distance from the peak: 0 there, and nearly 1 far away."""
    overruns: Array = None
    """(n, j) on an arm, ±1 where a joint's short way to the peak passes that limit, or 0."""


class Networks(ABC):
    """The next-state form of FB: F(s, a, z) = B(s′) + γW(s′, z), with s′ = step(s, a).

    An action is a command, as shares of the robot's `speeds`. Each kind of robot has a subclass.
    """

    _TURN_WEIGHT = TURN_WEIGHT

    def __init__(
        self,
        robot: ReachingRobot,
        architecture: Architecture,
        weights: Mapping[str, Array],
        backend: Backend,
    ) -> None:
        self.architecture, self.speeds = architecture, robot.speeds
        self.backward = Backward(weights, backend, self._TURN_WEIGHT)
        self.observe = self.observer(robot, backend)
        self._backend, self._reach = backend, robot.reach
        self._dynamics, self._successor, self._actor = (
            MLP(name, weights, backend) for name in ("step", "onward", "actor")
        )
        self._mix = weights["backward.mix"]
        # New inputs go last. Weights of format version 1 lack their columns, which count as zero.
        self._input_count = self._actor.layers[0][0].shape[1]

    @classmethod
    def layer_sizes(
        cls, robot: ReachingRobot, architecture: Architecture
    ) -> dict[str, tuple[int, ...]]:
        """The width of every layer of each network, inputs first."""
        (step_inputs, inputs), actions = cls._input_sizes(robot, architecture), len(robot.speeds)
        features = architecture.dimension + ORIENTATION_FEATURES
        return {
            "step": (step_inputs, *architecture.step_hidden, actions),
            "onward": (inputs, *architecture.hidden, features + 1),
            "actor": (inputs, *architecture.hidden, actions),
        }

    @staticmethod
    @abstractmethod
    def observer(robot: Any, backend: Backend) -> Callable[[Array], Observation]:
        """The function from a batch of states to observations."""

    @staticmethod
    @abstractmethod
    def _input_sizes(robot: ReachingRobot, architecture: Architecture) -> tuple[int, int]:
        """How many inputs the dynamics model has, and how many W and the actor have."""

    @abstractmethod
    def _reward_map(self, heights: Array) -> Array:
        """`TaskTerms.reward_map`, from the RBFs' coefficients (n, k)."""

    @abstractmethod
    def _inputs(
        self, state: Observation, task: TaskTerms, rbfs: Array, reward_gap: Array
    ) -> tuple[list[Array], Array, Array]:
        """The columns of `TaskState.inputs`, its `peak_gap` and its `overruns`."""

    @abstractmethod
    def step(self, state: Observation, action: Array) -> Array:
        """The state one period later. This is the learned dynamics model."""

    def view(self, state: Observation, latent: Latent) -> TaskState:
        """The networks' inputs for these states and tasks."""
        return self.view_under(state, self.terms(latent))

    def terms(self, latent: Latent) -> TaskTerms:
        """The part of the networks' inputs that depends on the tasks alone."""
        heights = self.backward.heights(latent.task_vector)
        axes = latent.peak_features[:, -ORIENTATION_FEATURES:].reshape(-1, 3, 3) / 3**0.5
        asked = (axes * axes).sum(1, keepdims=True)
        best = _dot(latent.peak_features, latent.task_vector)
        return TaskTerms(latent, heights, best, axes, asked, self._reward_map(heights))

    def view_under(self, state: Observation, task: TaskTerms) -> TaskState:
        """`view`, from the tasks' `terms`."""
        rbfs, turn = self.backward.dictionary(state.tool), task.latent.task_vector
        turn = 3**0.5 * turn[:, -ORIENTATION_FEATURES:]
        reward = _dot(rbfs, task.heights) + _dot(state.orientation.reshape(-1, 9), turn)
        columns, *rest = self._inputs(state, task, rbfs, task.peak_reward - reward)
        inputs = self._backend.xp.concatenate(columns, -1)
        if inputs.shape[1] > self._input_count:
            inputs = inputs[:, : self._input_count]
        return TaskState(state, task, rbfs, reward, inputs, *rest)

    def features(self, view: TaskState) -> Array:
        """B of the state (n, d). The features of an axis that z leaves free are zero."""
        turn = orientation_features(view.task.asked * view.state.orientation)
        return self._backend.xp.concatenate([self._backend.product(view.rbfs, self._mix), turn], -1)

    def act(self, view: TaskState, pre_tanh: Array | None = None) -> Array:
        """The actor's estimate of argmax F·z, (n, j). At the peak, that is to stand still."""
        pre_tanh = self.pre_tanh(view) if pre_tanh is None else pre_tanh
        return self._backend.xp.tanh(pre_tanh) * view.peak_gap

    def pre_tanh(self, view: TaskState) -> Array:
        """The actor's output before the tanh."""
        return self._actor(view.inputs)

    def after(self, view: TaskState, action: Array) -> TaskState:
        """The same tasks, at the states one period later."""
        return self.view_under(self.observe(self.step(view.state, action)), view.task)

    def forward(self, arrival: TaskState) -> Array:
        """F (n, d) of any state and action that lead to `arrival`."""
        return self.forward_and_value(arrival)[0]

    def forward_and_value(
        self, arrival: TaskState, features: Array | None = None
    ) -> tuple[Array, Array]:
        """F (n, d), and Q = F·z (n,), which is computed without the part of F orthogonal to z.

        W is the successor features of resting at the peak for ever, plus a learned term that
        vanishes there. That term's part along z has its own output, which is never positive.
        `features` is B of `arrival`, if the caller has it.
        """
        discount, task = self.architecture.discount, arrival.task
        z, horizon = task.latent.task_vector, discount / (1 - discount)
        hidden, (weight, bias) = self._successor.hidden(arrival.inputs), self._successor.layers[-1]
        orthogonal = self._backend.bf16_output_layer(hidden, weight[:-1], bias[:-1])
        along = self._backend.output_layer(hidden, weight[-1:], bias[-1:])
        share, cost = discount * arrival.peak_gap**2, 10 * (along + (along**2 + 0.25) ** 0.5)
        features = self.features(arrival) if features is None else features
        resting = features + horizon * task.latent.peak_features
        forward = resting + share * orthogonal - share * (_dot(orthogonal, z) + cost) * z
        return forward, (arrival.reward + horizon * task.peak_reward - share * cost)[:, 0]

    def value(self, view: TaskState, action: Array) -> Array:
        """Q = F(s, a, z)·z, as (n,)."""
        return self.forward_and_value(self.after(view, action))[1]


def observer_of(robot: ReachingRobot, backend: Backend) -> Callable[[Array], Observation]:
    """The function from a batch of the robot's states to observations."""
    return _networks_class(robot).observer(robot, backend)


def layer_sizes(robot: ReachingRobot, architecture: Architecture) -> dict[str, tuple[int, ...]]:
    """The width of every layer of each of the robot's networks, inputs first."""
    return _networks_class(robot).layer_sizes(robot, architecture)


def _networks_class(robot: ReachingRobot) -> type[Networks]:
    return registry.part(robot.description.kind, "networks").make_networks


def _dot(first: Array, second: Array) -> Array:
    return (first * second).sum(-1, keepdims=True)
