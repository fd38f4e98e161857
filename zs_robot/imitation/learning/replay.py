"""What the ΨΦ learner learns from: its subject, and the replay buffers of its steps."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from zs_robot.arrays import Array, Backend
from zs_robot.environments.spaces import Spaces
from zs_robot.fb.model_free.collector import Environment
from zs_robot.fb.model_free.episodes import Watcher, play
from zs_robot.fb.model_free.replay import Columns, Replay
from zs_robot.imitation.learning.recipe import PsiPhiRecipe
from zs_robot.imitation.networks import PsiPhiNetworks

Weights = dict[str, np.ndarray]


def digest(arrays: Iterable[np.ndarray]) -> str:
    """The SHA-256 of the arrays' bytes."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


class Actor(Protocol):
    """The ego between two updates. It reads its preferences from its weights at each step."""

    def choose(self, states: np.ndarray, at_random: np.ndarray, agent: int | None) -> np.ndarray:
        """An action for each state: one agent's, or by GPI. Random where the mask says so."""

    def cumulants(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Φ (n, d) of steps."""

    def rows(self, episode: Columns) -> Columns:
        """An episode that was played, with `state` and `action` as the networks read them."""


class TrainingEnv(Protocol):
    """Episodes are as `Replay` takes them, with the columns `state`, `action` and `terminal`."""

    recipe: PsiPhiRecipe
    """Its architecture names the demonstrators."""
    source: dict[str, Any]
    """What tells its robot or environment, and its demonstrations, from any others, as JSON."""
    shown: list[list[Columns]]
    """The episodes of each."""
    spare: Columns
    """Steps that have no reward and no owner, as a replay exports them. There may be none."""
    environments: list[Environment]
    """Where the ego plays, if it does."""
    given: Weights
    """The weights that training does not begin at random."""

    def networks(self, weights: Mapping[str, Array], backend: Backend) -> PsiPhiNetworks:
        """The networks with these weights."""

    def player(self, weights: Weights) -> Actor:
        """The ego with these weights."""

    def save(
        self,
        out: Path,
        weights: Weights,
        steps: Columns,
        training: dict[str, Any],
        scores: dict[str, Any],
    ) -> None:
        """Write the model folder. `steps` are the ego's."""


_OWN, _RETURNS = "memory/own/", "memory/returns"


class Steps(NamedTuple):
    """A batch. The demonstrated steps come first, and then the ego's."""

    states: Tensor
    actions: Tensor
    next_states: Tensor
    alive: Tensor
    """(n,) 0 where the next state is terminal."""
    owners: Tensor
    """The demonstrator of each demonstrated step."""
    next_actions: Tensor
    """What it did next, or −1 if that was not seen."""
    rewards: Tensor
    """Of the ego's steps."""

    @property
    def shown(self) -> slice:
        """The rows of the demonstrated steps."""
        return slice(len(self.owners))

    @property
    def own(self) -> slice:
        """Those of the ego's."""
        return slice(len(self.owners), len(self.owners) + len(self.rewards))


class ReplayBuffers:
    """Keeps the steps, plays episodes, and draws batches."""

    def __init__(self, training_env: TrainingEnv, rng: np.random.Generator) -> None:
        self.training_env, self.rng = training_env, rng
        self.returns: list[float] = []
        """Of each episode so far."""
        self.rewarded = False
        """Whether any of their rewards has been other than zero."""
        self.own = Replay(training_env.recipe.capacity)
        self._shown = [Replay.of(episodes) for episodes in training_env.shown]
        self._spare = Replay(len(training_env.spare.get("left", ())))
        if training_env.spare:
            self._spare.extend(training_env.spare)

    def play(
        self, player: Actor, count: int, watch: Watcher | None = None, agent: int | None = None
    ) -> None:
        """Play up to that many episodes side by side, by GPI or as one agent."""
        recipe, environments = self.training_env.recipe, self.training_env.environments[:count]

        def policy(states: np.ndarray) -> np.ndarray:
            return player.choose(states, self.rng.random(len(states)) < recipe.epsilon, agent)

        spaces = Spaces.of(environments[0])
        for episode in play(environments, spaces, policy, recipe.episode_length, self.rng, watch):
            self.own.add(player.rows(episode))
            self.rewarded |= bool(episode["reward"].any())
            self.returns.append(float(episode["reward"].sum()))

    def draw(self, size: int, device: torch.device, repeats: bool = True) -> Steps | None:
        """About `size` steps of each kind that there is. Each demonstrator has an equal share.

        Without `repeats`, none of the ego's comes twice, so there may be fewer.
        """
        rng, each = self.rng, math.ceil(size / max(len(self._shown), 1))
        shown = [_steps(replay, replay.draw(each, rng)) for replay in self._shown]
        spare = [_steps(self._spare, self._spare.draw(size, rng))] if len(self._spare) else []
        own = []
        if len(self.own) and repeats:
            own = [_steps(self.own, self.own.draw(size, rng))]
        elif len(self.own):
            own = [_steps(self.own, rng.permutation(np.flatnonzero(self.own["left"]))[:size])]

        def joined(parts: list[Columns], name: str, kind: torch.dtype = torch.float32) -> Tensor:
            rows = np.concatenate([part[name] for part in parts] or [np.zeros(0)])
            return torch.from_numpy(rows).to(device, kind)

        if not (every := shown + own + spare):
            return None
        return Steps(
            states=joined(every, "state"),
            actions=joined(every, "action", torch.long),
            next_states=joined(every, "next_state"),
            alive=1 - joined(every, "terminal"),
            owners=torch.arange(len(shown), device=device).repeat_interleave(each),
            next_actions=joined(shown, "next_action", torch.long),
            rewards=joined(own, "reward"),
        )

    def memory(self) -> dict[str, np.ndarray]:
        """What a checkpoint must keep."""
        own = {_OWN + name: rows for name, rows in self.own.export().items()}
        return own | {_RETURNS: np.array(self.returns)}

    def recall(self, stored: Mapping[str, np.ndarray]) -> None:
        """Take that back."""
        self.returns = stored[_RETURNS].tolist()
        if own := {n.removeprefix(_OWN): a for n, a in stored.items() if n.startswith(_OWN)}:
            self.own.extend(own)
            self.rewarded = bool(own["reward"].any())


def _steps(replay: Replay, rows: np.ndarray) -> Columns:
    after = replay.ahead(rows)
    return {
        "state": replay["state"][rows],
        "action": replay["action"][rows],
        "next_state": replay["state"][after],
        "next_action": np.where(replay["left"][after], replay["action"][after], -1),
        **{name: replay[name][after] for name in ("terminal", "reward") if name in replay},
    }
