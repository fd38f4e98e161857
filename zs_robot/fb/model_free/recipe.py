"""How to learn in a Gymnasium environment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from zs_robot.fb.model_free.networks import AgentArchitecture
from zs_robot.schema import Schema, load_yaml, validate


class AgentRecipe(Schema):
    """Each setting has a default, so a recipe needs only those that it changes."""

    architecture: AgentArchitecture = AgentArchitecture()

    warm_up: PositiveInt = 5000
    """Steps at random, before the first update."""
    cycle: PositiveInt = 200
    """Updates from one set of episodes to the next."""
    episodes: int = Field(8, ge=1, le=1024)
    """In each set. They are played side by side."""
    episode_length: PositiveInt = 200
    """Steps, at most."""
    epsilon: float = Field(0.2, ge=0, le=1)
    """The share of actions that are random. The others follow a z drawn for the episode."""
    gpi: NonNegativeInt = 0
    """Further policies that those actions consult."""
    capacity: int = Field(1_000_000, ge=100)
    """Steps kept, the oldest making way."""
    memory_gb: PositiveFloat = 1.0
    """Fewer are kept if their states would take more."""

    batch_size: int = Field(128, ge=16)
    goal_share: float = Field(0.8, ge=0, le=1)
    """Of the task vectors, those that stand for a goal. The rest are uniform on the sphere."""
    goals: Literal["states", "rewards"] = "states"
    """A goal is a state of the replay, or a made-up reward that is smooth in the state."""
    own_share: float = Field(0.4, ge=0, le=1)
    """Of a batch, once the features are fixed, the steps that keep the z they were played with."""
    learning_rate: PositiveFloat = 2e-3
    """Of F and the actor. It falls to zero as the budget runs out."""
    feature_learning_rate: PositiveFloat = 3e-4
    feature_share: float = Field(0.4, gt=0, le=1)
    """Of the budget, after which the features are fixed, and F can settle."""
    target_rate: float = Field(0.1, gt=0, le=1)
    """At which the target copies follow."""
    temperature: NonNegativeFloat = 0.1
    """Of the softmax over next discrete actions, in units of √d. At 0 it is the argmax."""
    action_noise: NonNegativeFloat = 0.2
    """Added to continuous actions, in targets and in play."""
    orthonormality_weight: NonNegativeFloat = 100.0
    """λ, for `fb`."""
    value_weight: NonNegativeFloat = 10.0
    """Of the Bellman error along z, beside that of the whole vector F."""


def compose_recipe(defaults: Mapping[str, Any], changes: Mapping[str, Any] | Path) -> AgentRecipe:
    """A method's defaults under a user's changes, which may be in a YAML file."""
    source, values = (
        (changes, load_yaml(changes)) if isinstance(changes, Path) else ("recipe", changes)
    )
    changed = validate(AgentRecipe, values or {}, source).model_dump(exclude_unset=True)
    architecture = defaults.get("architecture", {}) | changed.get("architecture", {})
    return AgentRecipe(**{**defaults, **changed, "architecture": architecture})
