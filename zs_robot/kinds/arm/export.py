"""The part `export` of an arm."""

from typing import Any

import numpy as np

from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.export import common_metadata, samples_within
from zs_robot.reaching.export import graphs as graphs

METADATA_FILE = None


def samples(model: Model, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Random joint positions within their ranges, and random goals."""
    arm = model.robot_as(Arm)
    return samples_within(model, arm.lower, arm.upper, count, rng)


def metadata(model: Model) -> dict[str, Any]:
    """The arm's joints, their ranges and speeds, and its frames."""
    arm = model.robot_as(Arm)
    return common_metadata(arm) | {
        "velocity_names": arm.description.joints,
        "tool_frame": arm.description.tool_frame,
        "joint_lower": arm.lower.tolist(),
        "joint_upper": arm.upper.tolist(),
    }
