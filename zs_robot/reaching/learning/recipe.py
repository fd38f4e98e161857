"""The schema of a training recipe."""

from pathlib import Path

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from zs_robot.errors import InputError
from zs_robot.kinds.arm.config import Description
from zs_robot.kinds.diff_drive.config import MobileDescription
from zs_robot.reaching.model.networks import Architecture
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.resources import share_directory
from zs_robot.robots.robot import restore_robot
from zs_robot.schema import Schema, read_yaml

EVEN_TRANSITIONS = 65_536
"""Those that stand for ρ, and from which the references are drawn."""
_MAX_PERIOD = 2.0  # s; a larger number is probably in ms


class Recipe(Schema):
    """How to learn. The files in `config/training/` explain each setting."""

    architecture: Architecture
    max_transitions: PositiveInt
    references: int = Field(gt=0, le=EVEN_TRANSITIONS)
    dictionary_size: PositiveInt
    batch_size: PositiveInt
    rollout_length: PositiveInt
    action_noise: NonNegativeFloat
    keep_out_share: float = Field(ge=0, le=1)
    near_share: float = Field(0.0, ge=0, le=1)
    learning_rate: PositiveFloat
    backward_learning_rate: PositiveFloat
    target_rate: PositiveFloat
    orthonormality_weight: NonNegativeFloat
    value_weight: NonNegativeFloat
    value_clip: PositiveFloat = 1e6
    effort_weight: NonNegativeFloat

    @model_validator(mode="after")
    def _sizes_fit(self) -> "Recipe":
        if not self.architecture.dimension <= self.dictionary_size < self.references:
            raise ValueError("it needs dimension <= dictionary_size < references")
        return self


class RobotSetup(Schema):
    """A robot, and how to learn for it."""

    description: Description | MobileDescription = Field(discriminator="kind")
    mjcf: str
    recipe: Recipe

    @model_validator(mode="after")
    def _only_a_base_starts_near(self) -> "RobotSetup":
        if self.recipe.near_share and self.description.kind == "arm":
            raise ValueError("near_share is for a base: an arm would need inverse kinematics")
        return self

    @property
    def robot(self) -> ReachingRobot:
        """The robot itself."""
        return restore_robot(self.description, self.mjcf)


def load_recipe(robot: ReachingRobot, path: Path | None = None) -> Recipe:
    """The shipped recipe for that kind of robot, or the one in `path`."""
    shipped = share_directory() / "config" / "training" / f"{robot.description.kind}.yaml"
    recipe = read_yaml(Recipe, path or shipped)
    if (period := recipe.architecture.period) > _MAX_PERIOD:
        raise InputError(
            f"{path}: architecture.period is {period:g}: give seconds, {_MAX_PERIOD:g} at most"
        )
    return recipe
