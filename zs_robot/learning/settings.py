"""The schema of a training recipe."""

from pathlib import Path

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from zs_robot.errors import InputError
from zs_robot.model.networks import Architecture
from zs_robot.resources import share_directory
from zs_robot.schema import Schema, read_yaml


class Recipe(Schema):
    """How to learn. `config/training/fb.yaml` explains each setting."""

    architecture: Architecture
    max_transitions: PositiveInt
    references: PositiveInt
    dictionary_size: PositiveInt
    batch_size: PositiveInt
    rollout_length: PositiveInt
    action_noise: NonNegativeFloat
    learning_rate: PositiveFloat
    backward_learning_rate: PositiveFloat
    target_rate: PositiveFloat
    orthonormality_weight: NonNegativeFloat
    value_weight: NonNegativeFloat
    effort_weight: NonNegativeFloat


def load_recipe(method: str, path: Path | None = None) -> Recipe:
    """The shipped recipe of a method, or the one in `path`."""
    shipped = {file.stem: file for file in share_directory().glob("config/training/*.yaml")}
    if method not in shipped:
        raise InputError(f"no method '{method}': use one of: {', '.join(sorted(shipped))}")
    return read_yaml(Recipe, path or shipped[method])
