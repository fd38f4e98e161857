"""Cumulants Φ and each agent's successor features Ψ, on any array backend."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
import pydantic

from zs_robot.arrays import Array, Backend
from zs_robot.environments.spaces import Layout
from zs_robot.errors import InputError
from zs_robot.fb.encoder import Encoder
from zs_robot.fb.mlp import MLP
from zs_robot.schema import Schema

MAX_DEMONSTRATORS = 16
MOVES = 8
"""The number of a robot's candidate positions that are moves. The rest are negative samples."""
_NAME = re.compile(r"\w[\w.-]{0,39}")
_INPUT_SCALE = 4.0  # the largest input that a position inside the region gives


class PsiPhiArchitecture(Schema):
    """The shapes of the networks, the discount, and the agents."""

    dimension: pydantic.PositiveInt = 8
    """d, the number of cumulants. The last is always 1, for rewards that are not centred."""
    hidden: tuple[pydantic.PositiveInt, ...] = (256,)
    """The widths of the hidden layers that all Ψ share."""
    head: pydantic.PositiveInt = 64
    """The width of the layer that each Ψ has to itself."""
    feature_hidden: tuple[pydantic.PositiveInt, ...] = (128,)
    """The widths of the hidden layers of Φ."""
    tallies: pydantic.NonNegativeInt = 0
    """If above 0, Φ reads only the change in this many features, summed over a grid's cells."""
    discount: float = pydantic.Field(0.9, gt=0, lt=1)
    """The discount factor γ."""
    demonstrators: tuple[str, ...] = ()
    """The names of the demonstrators, which are the first agents."""
    ego: bool = True
    """Whether there is a last agent, the ego, which learns from rewards of its own."""

    @pydantic.field_validator("demonstrators")
    @classmethod
    def _check_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) > MAX_DEMONSTRATORS:
            raise ValueError(f"there are {len(names)}, and the limit is {MAX_DEMONSTRATORS}")
        for name in names:
            if not _NAME.fullmatch(name):
                raise ValueError(f"{name!r} is not 1 to 40 letters, digits, '_', '-' and '.'")
            if sum(name.casefold() == other.casefold() for other in names) > 1:
                raise ValueError(f"'{name}' differs from another name only in letter case")
        return names

    @property
    def agents(self) -> int:
        """The number of agents, each of which has a Ψ and a w."""
        return len(self.demonstrators) + self.ego


def index_of(name: str, demonstrators: Sequence[str]) -> int:
    """The index of a demonstrator's name. Letter case and surrounding spaces do not matter."""
    for index, known in enumerate(demonstrators):
        if known.casefold() == name.strip().casefold():
            return index
    names = ", ".join(demonstrators) or "none (see zs-robot learn-demos)"
    raise InputError(f"no demonstrator {name[:60]!r}: the model knows {names}")


class PsiPhiNetworks(ABC):
    """The shared cumulants Φ, and each agent's successor features Ψ.

    An agent with preferences w has the reward Φ·w and the value Ψ·w. Each Ψ is a pair, as in
    clipped double Q-learning. Besides the layers, the weights hold `preferences` (agents, d).
    """

    def __init__(
        self,
        architecture: PsiPhiArchitecture,
        weights: Mapping[str, Array],
        backend: Backend,
        sizes: tuple[int, int, int],
    ) -> None:
        self.architecture, self.weights, self._backend = architecture, weights, backend
        (cumulant_inputs, inputs, outputs), d = sizes, architecture.dimension
        self._heads = 2 * architecture.agents
        self.layer_sizes = {
            "cumulants": (cumulant_inputs, *architecture.feature_hidden, d),
            "successors": (inputs, *architecture.hidden, self._heads * architecture.head),
            "heads": (architecture.head, self._heads * outputs * d),
        }
        """The width of every layer of each network, inputs first."""
        self._learned = backend.asarray(np.arange(d) < d - 1)

    @abstractmethod
    def encode(self, states: Array) -> Array:
        """The encoded states, `codes`, that the other methods take."""

    @abstractmethod
    def cumulants(self, codes: Array, actions: Array, next_codes: Array) -> Array:
        """Φ (n, d) of transitions, each within ±1. `actions` (n,) are whole numbers."""

    @abstractmethod
    def successors(self, codes: Array) -> Array:
        """Ψ (n, agents, 2, actions, d)."""

    def successors_and_taken(self, codes: Array, actions: Array, count: int) -> tuple[Array, Array]:
        """Ψ of every action in the first `count` states; and Ψ (n, agents, 2, d) of `actions`."""
        all_actions = self.successors(codes)
        return all_actions[:count], all_actions[np.arange(len(codes)), :, :, actions]

    def _cumulants(self, x: Array) -> Array:
        raw = self._mlp("cumulants")(x)
        return self._learned * self._backend.xp.tanh(raw) + (1 - self._learned)

    def _successors(self, x: Array) -> Array:
        """The outputs of all heads, as (n, agents, 2, outputs, d)."""
        architecture, (weight, bias) = self.architecture, self._mlp("heads").layers[0]
        x = self._mlp("successors").activated(x)
        own = x.reshape(len(x), self._heads, -1).swapaxes(0, 1)
        outputs = own @ weight.reshape(self._heads, -1, architecture.head).swapaxes(1, 2)
        outputs = (outputs + bias.reshape(self._heads, 1, -1)).swapaxes(0, 1)
        return outputs.reshape(len(x), architecture.agents, 2, -1, architecture.dimension)

    def _mlp(self, name: str) -> MLP:
        return MLP(name, self.weights, self._backend)


class DiscreteActionNetworks(PsiPhiNetworks):
    """The networks for an environment with discrete actions. Ψ has an output for each action."""

    def __init__(
        self,
        layout: Layout,
        actions: int,
        architecture: PsiPhiArchitecture,
        weights: Mapping[str, Array],
        backend: Backend,
    ) -> None:
        self.encoder = encoder = Encoder("torso", layout)
        inputs = architecture.tallies or 2 * encoder.size + actions
        sizes = inputs, encoder.size, 1 + actions
        super().__init__(architecture, weights, backend, sizes)
        self.layer_sizes |= encoder.layer_sizes
        self._grid = layout.image or layout.parts[0].shape
        if architecture.tallies:
            if len(self._grid) != 3:
                raise InputError("tallies need an observation of (height, width, channels)")
            self.layer_sizes["cumulants.tally"] = (self._grid[2], architecture.tallies)
        self._one_hot = backend.asarray(np.eye(actions))

    def encode(self, states: Array) -> Array:
        """The encoder's output, followed by any tallies."""
        codes = self.encoder(states, self.weights, self._backend)
        if not self.architecture.tallies:
            return codes
        cells = states[:, : math.prod(self._grid)].reshape(len(states), -1, self._grid[2])
        tallies = self._mlp("cumulants.tally").activated(cells).sum(1)
        return self._backend.xp.concatenate([codes, tallies], -1)

    def cumulants(self, codes: Array, actions: Array, next_codes: Array) -> Array:
        """Φ of the change of state, the next state and the action; or of the tallies alone."""
        if self.architecture.tallies:
            return self._cumulants((next_codes - codes)[:, self.encoder.size :])
        parts = [next_codes - codes, next_codes, self._one_hot[actions]]
        return self._cumulants(self._backend.xp.concatenate(parts, -1))

    def successors(self, codes: Array) -> Array:
        """Ψ from a duelling head: a part that all actions share, plus each one's advantage."""
        outputs = self._successors(codes[:, : self.encoder.size])
        shared, own = outputs[..., :1, :], outputs[..., 1:, :]
        return own + (shared - own.mean(-2)[..., None, :])


class PositionNetworks(PsiPhiNetworks):
    """The networks for a robot, whose action counts only by the position that it leads to.

    A position is that of the tool or the base. A state is a set (actions, 3) of candidate next
    positions, of which the first was taken. The weights hold `region` (2, 3), the corners of a box.
    """

    def __init__(
        self,
        dimensions: int,
        architecture: PsiPhiArchitecture,
        weights: Mapping[str, Array],
        backend: Backend,
    ) -> None:
        self._axes = dimensions
        super().__init__(architecture, weights, backend, (self._axes + 1, self._axes + 1, 1))

    def encode(self, states: Array) -> Array:
        """The position, normalised to the region, and its squared norm."""
        xp, (lower, upper) = self._backend.xp, self.weights["region"][:, : self._axes]
        position = (2 * states[..., : self._axes] - lower - upper) / (upper - lower).max()
        parts = [position, (position**2).sum(-1)[..., None] - 0.5]
        return _INPUT_SCALE * xp.concatenate(parts, -1)

    def cumulants(self, codes: Array, actions: Array, next_codes: Array) -> Array:
        """Φ of the position arrived at."""
        return self._cumulants(codes[:, 0])

    def cumulants_at(self, positions: Array) -> Array:
        """Φ (n, d) of arriving at positions (n, 3)."""
        return self.cumulants(self.encode(positions[:, None]), None, None)

    def successors(self, codes: Array) -> Array:
        """Ψ of the first `MOVES` candidates."""
        return self._each(codes[:, :MOVES])

    def successors_and_taken(self, codes: Array, actions: Array, count: int) -> tuple[Array, Array]:
        """Ψ of the cloning loss's candidates in the first `count` states; and of moves taken."""
        taken = self._each(codes[:, :1])
        compared = self._backend.xp.concatenate([codes[:count, :2], codes[:count, MOVES:]], 1)
        return self._each(compared) if count else taken[:0], taken[..., 0, :]

    def at(self, positions: Array) -> Array:
        """Ψ (agents, 2, n, d) of arriving at positions (n, 3)."""
        return self._each(self.encode(positions[None]))[0]

    def _each(self, codes: Array) -> Array:
        count, actions, _ = codes.shape
        outputs = self._successors(codes.reshape(count * actions, -1))[..., 0, :]
        outputs = outputs.reshape(count, actions, *outputs.shape[1:])
        return self._backend.xp.moveaxis(outputs, 1, 3) * (1 - self.architecture.discount) ** -0.5
