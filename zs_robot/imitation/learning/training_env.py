"""What ΨΦ-learning needs to know of its subject: an environment, or a robot."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from zs_robot.arrays import Array, Backend
from zs_robot.fb.model_free.collector import Environment
from zs_robot.fb.model_free.replay import Columns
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
