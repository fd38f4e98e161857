"""The actor and F of a tabletop robot, on any array backend."""

from collections.abc import Mapping

import numpy as np
from pydantic import PositiveFloat

from zs_robot.arrays import Array, Backend
from zs_robot.fb.mlp import MLP, random_layers
from zs_robot.fb.on_policy import networks
from zs_robot.kinds.tabletop.backward import Backward, Tasks, nearest_turn
from zs_robot.kinds.tabletop.observation import ACTIONS, INPUTS
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.namespaces import namespace_of

_VALUE_SCALE = 5.0
_ANCHORS = np.linspace(0, 1, 8)[:, None]  # shares of the way from the object to the peak


class Architecture(networks.Architecture):
    """What gives the weights their shapes and meaning."""

    period: PositiveFloat
    """The time between decisions, in seconds."""


class Networks:
    """π(observation, z), and F(observation, action, z) = E Σₜ γᵗ B(sₜ₊₁) under that policy."""

    def __init__(
        self,
        robot: TabletopRobot,
        architecture: Architecture,
        weights: Mapping[str, Array],
        backend: Backend,
    ) -> None:
        self.backward, self._backend = Backward(robot), backend
        self._horizon = 1 / (1 - architecture.discount)
        self.pre_tanh, self._forward = (MLP(x, weights, backend) for x in ("actor", "forward"))

    def actor(self, inputs: Array) -> Array:
        """Actions (n, 5), in the frames of the inputs."""
        return self._backend.xp.tanh(self.pre_tanh(inputs))

    def outputs(self, inputs: Array, actions: Array) -> Array:
        """F's network: two `compressed` costs (n, 2), and then the logits of its anchors.

        The costs are the shortfall of F·z from resting at the peak, and the cost of style.
        """
        return self._forward(self._backend.xp.concatenate([inputs, 2 * actions], -1))

    def costs(self, outputs: Array) -> Array:
        """The two discounted costs (n, 2)."""
        return _VALUE_SCALE * self._backend.xp.sinh(outputs[:, :2].clip(-6, 6))

    def compressed(self, costs: Array) -> Array:
        """Costs on a scale that is linear near 0 and logarithmic far from it."""
        return self._backend.xp.arcsinh(costs / _VALUE_SCALE)

    def forward(self, outputs: Array, poses: Array, tasks: Tasks, task_vectors: Array) -> Array:
        """F (n, d), for objects at poses (n, 4).

        It is the sum over anchors, which lie evenly from the object to the peak, of the time spent
        near each times its B. Its part along z, which decides actions, has an output of its own.
        """
        way = tasks.peaks - poses
        way[:, 3] = nearest_turn(way[:, 3], tasks.orders)
        places = poses[:, None] + namespace_of(way).constant(_ANCHORS) * way[:, None]
        embedded = self.backward(places.reshape(-1, 4))
        anchors = namespace_of(outputs).place(embedded.reshape(len(poses), len(_ANCHORS), -1))
        times = self._backend.xp.exp(outputs[:, 2:].clip(-20, 20))
        times = self._horizon * times / times.sum(-1)[:, None]
        across = (times[..., None] * anchors).sum(1)
        along = self._horizon * (anchors[:, -1] * task_vectors).sum(-1) - self.costs(outputs)[:, 0]
        return networks.with_value(across, along[:, None], task_vectors)


make_networks = Networks


def initial_weights(
    robot: TabletopRobot, architecture: Architecture, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The weights before any training. Their shapes do not depend on the robot."""
    sizes = {
        "actor": (INPUTS, *architecture.hidden, ACTIONS),
        "forward": (INPUTS + ACTIONS, *architecture.hidden, 2 + len(_ANCHORS)),
    }
    return random_layers(sizes, rng, near_zero=tuple(sizes))
