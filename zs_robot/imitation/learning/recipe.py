"""How to learn from other agents."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from zs_robot.errors import InputError
from zs_robot.imitation.networks import PsiPhiArchitecture
from zs_robot.schema import Schema, validate

UPDATES = 5000
"""The usual budget."""


class PsiPhiRecipe(Schema):
    """Each setting has a default, so a recipe needs only those that it changes."""

    architecture: PsiPhiArchitecture = PsiPhiArchitecture()
    codebook: int = Field(16, ge=2, le=512)
    """The number of actions to choose from, in an environment whose own are continuous."""

    episodes: NonNegativeInt = 0
    """That the ego plays, spread over the budget. With none, this is ITD alone."""
    ramp: float = Field(1.0, ge=1)
    """They come as this power of the budget spent, so above 1 the first get more updates each."""
    copies: int = Field(4, ge=1, le=1024)
    """Episodes that are played side by side."""
    episode_length: PositiveInt = 200
    """Steps, at most."""
    epsilon: float = Field(0.1, ge=0, le=1)
    """The share of the ego's actions that are random."""
    watching_share: float = Field(0.25, ge=0, lt=1)
    """Of the budget, before the first episode."""
    capacity: int = Field(100_000, ge=100)
    """Of the ego's steps that are kept, the oldest making way."""

    batch_size: int = Field(64, ge=8)
    """Steps of each kind: demonstrated, the ego's, and those with no reward or owner."""
    learning_rate: PositiveFloat = 2e-3
    """It falls to zero as the budget runs out."""
    target_rate: float = Field(0.1, gt=0, le=1)
    """At which the target copies follow."""
    itd_weight: NonNegativeFloat = 10.0
    """Beside the cloning loss."""
    ego_weight: NonNegativeFloat = 10.0
    """Of the reward, Q and TD-Ψ losses."""
    liking: PositiveFloat = 3.0
    """Each agent's first w, for a cumulant of its own. If it is low, two may come to share one."""
    preference_l1: NonNegativeFloat = 0.05
    """On each demonstrator's w."""
    ridge: PositiveFloat = 0.3
    """How firmly the ego's w keeps to its first guess, in steps' worth of evidence."""
    shrinkage: NonNegativeFloat = 0.0
    """The same for its direction alone, which leaves the scale and offset of the reward free."""


def compose(changes: Mapping[str, Any], demonstrators: Iterable[str]) -> PsiPhiRecipe:
    """The defaults under `changes`, for these demonstrators, and an ego if there are episodes."""
    recipe = validate(PsiPhiRecipe, changes, "recipe")
    agents = {"demonstrators": tuple(demonstrators), "ego": recipe.episodes > 0}
    architecture = validate(PsiPhiArchitecture, recipe.architecture.model_dump() | agents, "")
    if not architecture.agents:
        raise InputError("there is nothing to learn from: no demonstrators, and no episodes")
    return recipe.model_copy(update={"architecture": architecture})
