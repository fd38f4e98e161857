"""The schema of a training recipe."""

from pathlib import Path

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from zs_robot.errors import InputError
from zs_robot.model.networks import Architecture
from zs_robot.resources import share_directory
from zs_robot.robots.kinds import Robot
from zs_robot.schema import Schema, read_yaml

METHODS = ("fb",)


class Recipe(Schema):
    """How to learn. `config/training/arm.yaml` explains each setting."""

    architecture: Architecture
    max_transitions: PositiveInt
    references: PositiveInt
    dictionary_size: PositiveInt
    batch_size: PositiveInt
    rollout_length: PositiveInt
    action_noise: NonNegativeFloat
    keep_out_share: float = Field(ge=0, le=1)
    learning_rate: PositiveFloat
    backward_learning_rate: PositiveFloat
    target_rate: PositiveFloat
    orthonormality_weight: NonNegativeFloat
    value_weight: NonNegativeFloat
    effort_weight: NonNegativeFloat


def load_recipe(method: str, robot: Robot, path: Path | None = None) -> Recipe:
    """The shipped recipe for that kind of robot, or the one in `path`."""
    if method not in METHODS:
        raise InputError(f"no method '{method}': use one of: {', '.join(METHODS)}")
    shipped = share_directory() / "config" / "training" / f"{robot.description.kind}.yaml"
    return read_yaml(Recipe, path or shipped)
