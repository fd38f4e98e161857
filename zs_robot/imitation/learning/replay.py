"""The ΨΦ learner's interface to an environment or a robot, and its replay buffers."""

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
from zs_robot.fb.model_free.collector import Environment, StepCallback, play
from zs_robot.fb.model_free.replay import Columns, Replay
from zs_robot.imitation.learning.recipe import PsiPhiRecipe
from zs_robot.imitation.networks import PsiPhiNetworks

Weights = dict[str, np.ndarray]


def digest(arrays: Iterable[np.ndarray]) -> str:
    """The SHA-256 of the arrays' bytes."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


class Actor(Protocol):
    """The ego's policy between two updates. It reads w from its weights at each step."""

    def choose(self, states: np.ndarray, at_random: np.ndarray, agent: int | None) -> np.ndarray:
        """An action for each state: by one agent's Q, or by GPI; random where `at_random`."""

    def cumulants(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The cumulants Φ (n, d) of transitions."""

    def rows(self, episode: Columns) -> Columns:
        """A played episode, with `state` and `action` encoded for the networks."""


class TrainingEnv(Protocol):
    """An environment or a robot, with its demonstrations.

    Episodes have the columns `state`, `action` and `terminal` of a replay buffer.
    """

    recipe: PsiPhiRecipe
    """The hyperparameters. Their architecture names the demonstrators."""
    source: dict[str, Any]
    """JSON that identifies the robot or environment and the demonstrations, for resuming."""
    demos: list[list[Columns]]
    """The episodes of each demonstrator."""
    unlabelled: Columns
    """Steps with no reward and no demonstrator, as a replay buffer exports them. May be empty."""
    environments: list[Environment]
    """The environments in which the ego plays, if it does."""
    initial_weights: Weights
    """The weights that are not initialised at random."""

    def networks(self, weights: Mapping[str, Array], backend: Backend) -> PsiPhiNetworks:
        """The networks with these weights."""

    def actor(self, weights: Weights) -> Actor:
        """The ego's policy with these weights."""

    def save(
        self,
        out: Path,
        weights: Weights,
        steps: Columns,
        training: dict[str, Any],
        scores: dict[str, Any],
    ) -> None:
        """Write the model folder. `steps` is the ego's replay buffer."""


_OWN, _RETURNS = "memory/own/", "memory/returns"


class Batch(NamedTuple):
    """A batch of steps: the demonstrated ones, then the ego's, then the unlabelled ones."""

    states: Tensor
    actions: Tensor
    next_states: Tensor
    alive: Tensor
    """(n,) 0 where the next state is terminal."""
    demonstrators: Tensor
    """The demonstrator of each demonstrated step."""
    next_actions: Tensor
    """The next action after each demonstrated step, or −1 at the end of an episode."""
    rewards: Tensor
    """The reward of each of the ego's steps."""

    @property
    def demos(self) -> slice:
        """The rows of the demonstrated steps."""
        return slice(len(self.demonstrators))

    @property
    def own(self) -> slice:
        """The rows of the ego's steps."""
        return slice(len(self.demonstrators), len(self.demonstrators) + len(self.rewards))


class ReplayBuffers:
    """Replay buffers of the demonstrations, the ego's own steps and unlabelled steps."""

    def __init__(self, training_env: TrainingEnv, rng: np.random.Generator) -> None:
        self.training_env, self.rng = training_env, rng
        self.returns: list[float] = []
        """The return of each of the ego's episodes so far."""
        self.rewarded = False
        """Whether the ego has had a non-zero reward."""
        self.own = Replay(training_env.recipe.capacity)
        self._demos = [Replay.of(episodes) for episodes in training_env.demos]
        self._unlabelled = Replay(len(training_env.unlabelled.get("left", ())))
        if training_env.unlabelled:
            self._unlabelled.extend(training_env.unlabelled)

    def play(
        self,
        actor: Actor,
        count: int,
        on_step: StepCallback | None = None,
        agent: int | None = None,
    ) -> None:
        """Play up to `count` episodes in parallel, by GPI or by one agent's Q, and store them."""
        recipe, environments = self.training_env.recipe, self.training_env.environments[:count]

        def policy(states: np.ndarray) -> np.ndarray:
            return actor.choose(states, self.rng.random(len(states)) < recipe.epsilon, agent)

        spaces = Spaces.of(environments[0])
        for episode in play(environments, spaces, policy, recipe.episode_length, self.rng, on_step):
            self.own.add(actor.rows(episode))
            self.rewarded |= bool(episode["reward"].any())
            self.returns.append(float(episode["reward"].sum()))

    def draw(self, size: int, device: torch.device, repeats: bool = True) -> Batch | None:
        """A batch with about `size` steps of each buffer, shared equally among demonstrators.

        Without `repeats`, the ego's steps are drawn without replacement, so there may be fewer.
        None if all buffers are empty.
        """
        rng, each = self.rng, math.ceil(size / max(len(self._demos), 1))
        demos = [_steps(replay, replay.draw(each, rng)) for replay in self._demos]
        unlabelled = (
            [_steps(self._unlabelled, self._unlabelled.draw(size, rng))]
            if len(self._unlabelled)
            else []
        )
        own = []
        if len(self.own) and repeats:
            own = [_steps(self.own, self.own.draw(size, rng))]
        elif len(self.own):
            own = [_steps(self.own, rng.permutation(np.flatnonzero(self.own["left"]))[:size])]

        def joined(parts: list[Columns], name: str, kind: torch.dtype = torch.float32) -> Tensor:
            rows = np.concatenate([part[name] for part in parts] or [np.zeros(0)])
            return torch.from_numpy(rows).to(device, kind)

        if not (every := demos + own + unlabelled):
            return None
        return Batch(
            states=joined(every, "state"),
            actions=joined(every, "action", torch.long),
            next_states=joined(every, "next_state"),
            alive=1 - joined(every, "terminal"),
            demonstrators=torch.arange(len(demos), device=device).repeat_interleave(each),
            next_actions=joined(demos, "next_action", torch.long),
            rewards=joined(own, "reward"),
        )

    def memory(self) -> dict[str, np.ndarray]:
        """The ego's steps and returns, for a checkpoint."""
        own = {_OWN + name: rows for name, rows in self.own.export().items()}
        return own | {_RETURNS: np.array(self.returns)}

    def restore(self, stored: Mapping[str, np.ndarray]) -> None:
        """Load the arrays of `memory`."""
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
