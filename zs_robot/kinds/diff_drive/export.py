"""The part `export` of a mobile base."""

from typing import Any

import numpy as np

from zs_robot.fb.model_folder import Model
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.reaching.export import common_metadata, samples_within
from zs_robot.reaching.export import graphs as graphs

METADATA_FILE = None


def samples(model: Model, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Random poses in the middle of the window, and random goals."""
    reach = model.robot_as(MobileBase).reach
    upper = np.array([reach / 2, reach / 2, np.pi])
    return samples_within(model, -upper, upper, count, rng)


def metadata(model: Model) -> dict[str, Any]:
    """The base's frame, window and speeds."""
    return common_metadata(model.robot_as(MobileBase)) | {"velocity_names": ("speed", "turn_speed")}
