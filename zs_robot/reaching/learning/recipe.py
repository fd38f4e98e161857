"""The training settings of an arm or a base."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from zs_robot.fb.job import shipped_recipe
from zs_robot.reaching.model.networks import Architecture
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.schema import Schema, read_yaml

RHO_TRANSITIONS = 65_536
"""The number of transitions that stand for ρ. The reference states are drawn from them."""
_MAX_PERIOD = 2.0  # s; a larger number is probably in ms


class Recipe(Schema):
    """The model-based learner's settings. The files in `config/training/` explain each."""

    architecture: Architecture
    max_transitions: PositiveInt
    references: int = Field(gt=0, le=RHO_TRANSITIONS)
    dictionary_size: PositiveInt
    batch_size: PositiveInt
    rollout_length: PositiveInt
    horizon: PositiveInt = 1
    action_noise: NonNegativeFloat
    slowdown: float = Field(0.0, ge=0, lt=1)
    keep_out_share: float = Field(ge=0, le=1)
    zone_share: float = Field(0.0, ge=0, le=1)
    axis_share: float = Field(0.0, ge=0, le=1)
    near_share: float = Field(0.0, ge=0, le=1)
    learning_rate: PositiveFloat
    backward_learning_rate: PositiveFloat
    target_rate: PositiveFloat
    orthonormality_weight: NonNegativeFloat
    value_weight: NonNegativeFloat
    value_clip: PositiveFloat = 1e6
    effort_weight: NonNegativeFloat
    unwinding_weight: NonNegativeFloat = 0.0

    @model_validator(mode="after")
    def _check_sizes_and_period(self) -> "Recipe":
        if not self.architecture.dimension <= self.dictionary_size < self.references:
            raise ValueError("it needs dimension <= dictionary_size < references")
        if (period := self.architecture.period) > _MAX_PERIOD:
            raise ValueError(
                f"architecture.period is {period:g}: give seconds, {_MAX_PERIOD:g} at most"
            )
        return self


def load_recipe(robot: ReachingRobot) -> Recipe:
    """The shipped recipe for a robot's kind."""
    return read_yaml(Recipe, shipped_recipe(robot.description.kind))
