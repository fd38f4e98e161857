"""The hyperparameters of ΨΦ-learning."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from zs_robot.errors import InputError
from zs_robot.imitation.networks import PsiPhiArchitecture
from zs_robot.schema import Schema, validate

UPDATES = 5000
"""The default budget, in gradient steps."""


class PsiPhiRecipe(Schema):
    """Hyperparameters, each with a default. The ego is the agent that learns from rewards."""

    architecture: PsiPhiArchitecture = PsiPhiArchitecture()
    codebook: int = Field(16, ge=2, le=512)
    """The number of discrete actions that a continuous action space is clustered into."""

    episodes: NonNegativeInt = 0
    """The number of episodes that the ego plays, spread over the budget. 0 means ITD alone."""
    ramp: float = Field(1.0, ge=1)
    """Episodes played grow as this power of the budget spent. Above 1, early ones come slower."""
    copies: int = Field(4, ge=1, le=1024)
    """The number of episodes that are played in parallel."""
    episode_length: PositiveInt = 200
    """The most steps in an episode."""
    epsilon: float = Field(0.1, ge=0, le=1)
    """The share of the ego's actions that are random."""
    watching_share: float = Field(0.25, ge=0, lt=1)
    """The share of the budget that is spent on the demonstrations before the first episode."""
    capacity: int = Field(100_000, ge=100)
    """The size of the ego's replay buffer, in steps."""

    batch_size: int = Field(64, ge=8)
    """Steps from each buffer in a batch: demonstrated, the ego's, and unlabelled."""
    learning_rate: PositiveFloat = 2e-3
    """The initial learning rate, which decays to zero over the budget."""
    target_rate: float = Field(0.1, gt=0, le=1)
    """The Polyak rate of the target networks."""
    itd_weight: NonNegativeFloat = 10.0
    """The weight of the ITD loss, relative to the cloning loss."""
    ego_weight: NonNegativeFloat = 10.0
    """The weight of the reward, Q and TD-Ψ losses."""
    liking: PositiveFloat = 3.0
    """Each agent's initial w for a cumulant of its own. If low, two agents may share one."""
    preference_l1: NonNegativeFloat = 0.05
    """The L1 penalty on each demonstrator's w."""
    ridge: PositiveFloat = 0.3
    """The strength of the prior that holds the ego's w at its first guess, in steps."""
    shrinkage: NonNegativeFloat = 0.0
    """A like prior on w's direction alone, which leaves the reward's scale and offset free."""


def compose(changes: Mapping[str, Any], demonstrators: Iterable[str]) -> PsiPhiRecipe:
    """The recipe: `changes` over the defaults, with these demonstrators and an ego if it plays."""
    recipe = validate(PsiPhiRecipe, changes, "recipe")
    agents = {"demonstrators": tuple(demonstrators), "ego": recipe.episodes > 0}
    architecture = validate(PsiPhiArchitecture, recipe.architecture.model_dump() | agents, "")
    if not architecture.agents:
        raise InputError("there is nothing to learn from: no demonstrators, and no episodes")
    return recipe.model_copy(update={"architecture": architecture})
