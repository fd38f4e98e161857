"""The interface that robots of every kind share, and how a robot is read from its YAML file."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from zs_robot.errors import InputError
from zs_robot.kinds import registry
from zs_robot.resources import find_robot
from zs_robot.robots.config import RobotConfig, check_units
from zs_robot.robots.features import Feature
from zs_robot.schema import Schema, load_yaml, read_yaml, validate

RobotT = TypeVar("RobotT", bound="Robot")


class Robot(ABC):
    """A robot's YAML description, with the text of its MJCF. A kind must supply only `features`."""

    config_schema: ClassVar[type[RobotConfig]] = RobotConfig
    noun: ClassVar[str] = "robot"
    """What users call a robot of this kind."""
    portable: ClassVar[bool] = False
    """Whether a model may run on a robot of another name, if `difference_from` allows it."""

    def __init__(self, description: Any, mjcf: str) -> None:
        self.description: RobotConfig = description
        self.mjcf = mjcf

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Robot):
            return NotImplemented
        return (self.description, self.mjcf) == (other.description, other.mjcf)

    def __hash__(self) -> int:
        return hash(self.mjcf)

    @classmethod
    def load(cls: type[RobotT], name_or_path: str | Path) -> RobotT:
        """Read and check a shipped robot, or a robot's YAML file."""
        path = find_robot(name_or_path)
        description = read_yaml(cls.config_schema, path)
        check_units(description, path)
        try:
            mjcf = (path.parent / description.mjcf).read_text("utf-8-sig")
            return cls(description, mjcf).checked(path.parent)
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {' '.join(str(error).split())}") from None

    @property
    @abstractmethod
    def features(self) -> tuple[Feature, ...]:
        """The named quantities that rewards may depend on."""

    def checked(self: RobotT, folder: Path) -> RobotT:
        """The robot, ready for use, after the checks on a user's YAML file in `folder`.

        A stored robot skips these checks, so that a stricter release still opens old models.
        """
        return self

    def difference_from(self: RobotT, trained: RobotT) -> str | None:
        """The difference that makes a model of the robot `trained` unfit for this one, or None."""
        settings = [robot.description.model_dump(exclude={"mjcf"}) for robot in (self, trained)]
        alike = settings[0] == settings[1] and self.mjcf == trained.mjcf
        return None if alike else "other settings or another MJCF"


class RobotPart(Protocol):
    """The part `robot` of a kind."""

    ROBOT: type[Robot]


def load_robot(name_or_path: str | Path) -> Robot:
    """Read and check a shipped robot, or a robot's YAML file, of any kind."""
    path = find_robot(name_or_path)
    return _class_for(load_yaml(path), path).load(path)


def restore_robot(description: Any, mjcf: str, source: str | Path = "") -> Robot:
    """A robot from the description, as a schema or a dict, that a model or checkpoint stored."""
    values = description.model_dump() if isinstance(description, Schema) else description
    robot_class = _class_for(values, source)
    return robot_class(validate(robot_class.config_schema, values, source), mjcf)


def _class_for(values: object, source: str | Path) -> type[Robot]:
    if not isinstance(values, dict):
        raise InputError(
            f"{source}: this is not a robot's YAML file: it needs keys such as name and kind"
        )
    try:
        part: RobotPart = registry.part(str(values.get("kind", registry.DEFAULT)), "robot")
    except InputError as error:
        raise InputError(f"{source}: kind: {error}") from None
    return part.ROBOT
