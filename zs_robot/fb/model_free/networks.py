"""Features, successor features and an actor for an environment, on any array backend."""

from collections.abc import Mapping

import pydantic

from zs_robot.arrays import Array, Backend, norm
from zs_robot.environments.spaces import Spaces
from zs_robot.fb.encoder import Encoder
from zs_robot.fb.mlp import MLP
from zs_robot.schema import Schema

_INPUT_GAIN = 2.0  # of z and of actions, beside inputs whose standard deviation is 1


class AgentArchitecture(Schema):
    """The settings that give an agent's weights their shapes and meaning."""

    dimension: pydantic.PositiveInt = 50
    """d, the number of features."""
    hidden: tuple[pydantic.PositiveInt, ...] = (256, 128)
    """Hidden layers of F and of the actor."""
    feature_hidden: tuple[pydantic.PositiveInt, ...] = (256,)
    """Hidden layers of the features."""
    normalised: bool = True
    """Whether every feature vector has length √d. If not, rare states can stand out."""
    discount: float = pydantic.Field(0.95, gt=0, lt=1)
    """γ."""


class AgentNetworks:
    """B (or φ), F (or ψ) and π. A task vector z has unit length, and Q = F·z.

    Discrete actions have one F with an output for each, and no actor. Continuous actions have a
    pessimistic pair of F, which read the action.
    """

    def __init__(
        self,
        spaces: Spaces,
        architecture: AgentArchitecture,
        weights: Mapping[str, Array],
        backend: Backend,
    ) -> None:
        self._weights, self._backend = weights, backend
        self._dimension = d = architecture.dimension
        self._normalised = architecture.normalised
        self._gain = (1 - architecture.discount) ** -0.5
        self.state_encoder = Encoder("forward.torso", spaces.state)
        self.outcome_encoder = Encoder("features.torso", spaces.outcome)
        inputs, hidden, size = self.state_encoder.size + d, architecture.hidden, spaces.actions.size
        self.layer_sizes = {
            "features": (self.outcome_encoder.size, *architecture.feature_hidden, d)
        }
        """The width of every layer of each network, inputs first."""
        if spaces.actions.discrete:
            self.layer_sizes["forward"] = (inputs, *hidden, (1 + size) * (1 + d))
        else:
            critic = (inputs + size, *hidden, 1 + d)
            self.layer_sizes |= {"forward": critic, "forward.twin": critic}
            self.layer_sizes["actor"] = (inputs, *hidden, size)

    def features(self, outcomes: Array) -> Array:
        """B or φ (n, d)."""
        raw = self._run("features", self.outcome_encoder(outcomes, self._weights, self._backend))
        return raw * (self._dimension**0.5 / norm(raw)) if self._normalised else raw

    def encode(self, states: Array) -> Array:
        """The encoded states, `codes`, that F and the actor take."""
        return self.state_encoder(states, self._weights, self._backend)

    def act(self, codes: Array, task_vectors: Array) -> Array:
        """The actor's continuous actions (n, size)."""
        return self._backend.xp.tanh(self.pre_tanh(codes, task_vectors))

    def pre_tanh(self, codes: Array, task_vectors: Array) -> Array:
        """The actor's output before the tanh."""
        return self._run("actor", codes, task_vectors)

    def each_action(self, codes: Array, task_vectors: Array) -> Array:
        """F (n, actions, d) of every discrete action: a shared part, and each one's advantage."""
        outputs = self._run("forward", codes, task_vectors)
        outputs = outputs.reshape(len(codes), -1, 1 + self._dimension)
        shared, own = outputs[:, :1], outputs[:, 1:]
        return self._forward(own + (shared - own.mean(1)[:, None]), task_vectors[:, None])

    def pair(self, codes: Array, task_vectors: Array, actions: Array) -> Array:
        """Both estimates of F, (2, n, d), for continuous actions."""
        outputs = [
            self._run(name, codes, task_vectors, actions) for name in ("forward", "forward.twin")
        ]
        return self._forward(self._backend.xp.stack(outputs), task_vectors)

    def pessimistic(self, pair: Array, task_vectors: Array) -> Array:
        """F (n, d): of each pair of estimates, the one with the smaller F·z."""
        first, second = (pair * task_vectors).sum(-1)
        return self._backend.xp.where((first < second)[:, None], pair[0], pair[1])

    def _forward(self, outputs: Array, task_vectors: Array) -> Array:
        """F from a network's outputs. The first output adds to F along z, which decides actions."""
        return self._gain * (outputs[..., 1:] + outputs[..., :1] * task_vectors)

    def _run(self, name: str, x: Array, *others: Array) -> Array:
        if others:
            x = self._backend.xp.concatenate([x, *(_INPUT_GAIN * other for other in others)], -1)
        return MLP(name, self._weights, self._backend)(x)
