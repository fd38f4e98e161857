"""The kinds of robot, for code that serves them all."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeAlias

import pydantic

from zs_robot.arrays import Array, Backend
from zs_robot.kinds.arm.config import Description
from zs_robot.kinds.arm.observation import Observation, Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.config import MobileDescription
from zs_robot.kinds.diff_drive.poses import PoseObserver
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.resources import find_robot
from zs_robot.schema import Schema, read_yaml

Robot: TypeAlias = Arm | MobileBase


class _Kind(Schema):
    kind: Literal["arm", "differential_base"]

    @pydantic.model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: object) -> object:
        """The other keys are left to the schema of that kind."""
        if not isinstance(values, dict):
            raise ValueError("this is not a robot's YAML file: it needs keys such as name and kind")
        return {"kind": values.get("kind", "arm")}


def load_robot(name_or_path: str | Path) -> Robot:
    """Read a shipped robot, or a robot's YAML file."""
    path = find_robot(name_or_path)
    return Arm.load(path) if read_yaml(_Kind, path).kind == "arm" else MobileBase.load(path)


def load_stored_robot(path: Path) -> Robot:
    """Read the robot of a model folder. It passed the checks of the release that wrote it."""
    description: Description | MobileDescription = (
        read_yaml(Description, path)
        if read_yaml(_Kind, path).kind == "arm"
        else read_yaml(MobileDescription, path)
    )
    return robot_of(description, (path.parent / description.mjcf).read_text("utf-8"))


def robot_of(description: Description | MobileDescription, mjcf: str) -> Robot:
    """A robot that was loaded before, from its parts."""
    if isinstance(description, Description):
        return Arm(description, mjcf)
    return MobileBase(description, mjcf)


def observer_of(robot: Robot, backend: Backend) -> Callable[[Array], Observation]:
    """From a batch of states to what the networks see."""
    return (
        Observer(robot, backend) if isinstance(robot, Arm) else PoseObserver(robot.reach, backend)
    )
