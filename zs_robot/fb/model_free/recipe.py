"""The training settings for a Gymnasium environment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from zs_robot.fb.model_free.networks import AgentArchitecture
from zs_robot.schema import Schema, load_yaml, validate


class AgentRecipe(Schema):
    """The model-free learner's settings. A recipe needs only those that differ from these."""

    architecture: AgentArchitecture = AgentArchitecture()

    warm_up: PositiveInt = 5000
    """Steps with random actions, before the first update."""
    cycle: PositiveInt = 200
    """Updates from one set of episodes to the next."""
    episodes: int = Field(8, ge=1, le=1024)
    """Episodes in each set, collected in parallel."""
    episode_length: PositiveInt = 200
    """The most steps in an episode."""
    epsilon: float = Field(0.2, ge=0, le=1)
    """The share of actions that are random. The others follow a z drawn for the episode."""
    gpi: NonNegativeInt = 0
    """Further task vectors over which greedy actions apply GPI."""
    capacity: int = Field(1_000_000, ge=100)
    """The size of the replay buffer, in steps."""
    memory_gb: PositiveFloat = 1.0
    """A limit on the replay buffer's memory, which may reduce `capacity`."""

    batch_size: int = Field(128, ge=16)
    goal_share: float = Field(0.8, ge=0, le=1)
    """The share of task vectors that stand for a goal. The rest are uniform on the sphere."""
    goals: Literal["states", "rewards"] = "states"
    """A goal is a state of the replay, or a random reward that is smooth in the state."""
    own_share: float = Field(0.4, ge=0, le=1)
    """The share of a batch that keeps the z of its episode, once the features are frozen."""
    learning_rate: PositiveFloat = 2e-3
    """The learning rate of F and the actor. It falls to zero as the budget runs out."""
    feature_learning_rate: PositiveFloat = 3e-4
    feature_share: float = Field(0.4, gt=0, le=1)
    """The share of the budget after which the features are frozen, so that F can converge."""
    target_rate: float = Field(0.1, gt=0, le=1)
    """The Polyak averaging rate of the target networks."""
    temperature: NonNegativeFloat = 0.1
    """The temperature of the softmax over next discrete actions, in units of √d."""
    action_noise: NonNegativeFloat = 0.2
    """The standard deviation of the noise on continuous actions, in targets and collection."""
    orthonormality_weight: NonNegativeFloat = 100.0
    """λ, for `fb`."""
    value_weight: NonNegativeFloat = 10.0
    """The weight of the Bellman error along z, relative to that of the whole vector F."""


def compose_recipe(defaults: Mapping[str, Any], changes: Mapping[str, Any] | Path) -> AgentRecipe:
    """A method's defaults under a user's changes, which may be in a YAML file."""
    source, values = (
        (changes, load_yaml(changes)) if isinstance(changes, Path) else ("recipe", changes)
    )
    changed = validate(AgentRecipe, values or {}, source).model_dump(exclude_unset=True)
    architecture = defaults.get("architecture", {}) | changed.get("architecture", {})
    return AgentRecipe(**{**defaults, **changed, "architecture": architecture})
