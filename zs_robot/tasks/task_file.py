"""A task with its keep-outs and obstacles, as a YAML file that people can read and edit."""

import pathlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pydantic
import yaml
from numpy.typing import ArrayLike

from zs_robot.errors import InputError
from zs_robot.kinds import registry
from zs_robot.robots.features import POSITION
from zs_robot.robots.obstacles import MAX_OBSTACLES, Obstacle
from zs_robot.schema import Schema, validate
from zs_robot.storage import check_version
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, Overlay, Path, RewardSamples
from zs_robot.yaml_file import MAX_BYTES, load_yaml

FORMAT_VERSION = 1

Sendable = Goal | Path | RewardSamples | Formula
"""The tasks that a message or a file can hold."""

_TASKS = ("goal", "path", "reward", "formula")
_PARTS = (*_TASKS, "overlay", "obstacles")
_ON_FLOOR = 0.01  # m

_Three = tuple[float, float, float]
_Four = tuple[float, float, float, float]


class _Goal(Schema):
    position: _Three
    orientation: _Four | None = None


class _Solid(Schema):
    shape: Literal["box", "sphere", "cylinder"]
    position: _Three
    size: _Three
    orientation: _Four = (0.0, 0.0, 0.0, 1.0)


class _Contents(Schema):
    format_version: int = FORMAT_VERSION
    kind: str | None = None
    goal: _Goal | None = None
    path: list[tuple[float, ...]] | None = None
    formula: str | None = None
    features: list[str] = pydantic.Field([*POSITION], min_length=1)
    """The columns of `reward`, but for its last."""
    reward: list[tuple[float, ...]] | None = None
    overlay: list[_Four] | None = None
    obstacles: list[_Solid] = pydantic.Field([], max_length=MAX_OBSTACLES)

    @pydantic.field_validator("kind")
    @classmethod
    def _known_kind(cls, kind: str) -> str:
        if kind not in registry.names():
            raise ValueError(f"use one of {', '.join(registry.names())}")
        return kind

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_format(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            raise ValueError("this is not a task file: it needs a key such as goal, path or reward")
        check_version(pathlib.Path("it"), values.get("format_version", 1), FORMAT_VERSION)
        return {key: value for key, value in values.items() if value is not None}


@dataclass(frozen=True)
class TaskFile:
    """A file's contents. Sending them adds the obstacles, sets any overlay and starts the task."""

    task: Sendable | None = None
    overlay: Overlay | None = None
    obstacles: tuple[Obstacle, ...] = ()
    kind: str | None = None
    """The kind of robot that the file is for, as in a robot's YAML file, if it says."""

    def __post_init__(self) -> None:
        if not (self.task or self.overlay or self.obstacles):
            raise InputError("there is no goal, path, reward, formula, overlay or obstacle")

    @classmethod
    def read(cls, path: pathlib.Path) -> "TaskFile":
        """Read and check a file."""
        contents = validate(_Contents, load_yaml(path, may_be_blank=_PARTS), path)
        try:
            overlay = None if contents.overlay is None else Overlay(*_columns(contents.overlay))
            obstacles = tuple(Obstacle(**solid.model_dump()) for solid in contents.obstacles)
            return cls(_task(contents), overlay, obstacles, contents.kind)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def require_kind(self, kind: str, features: Collection[str]) -> None:
        """Refuse a file for another kind than that of the robot with these features.

        A file that names no kind is judged by its heights: a robot without z stays on the floor.
        """
        if self.kind not in (None, kind):
            raise InputError(f"the file is for the kind '{self.kind}', and this robot is '{kind}'")
        if self.kind:
            return
        if "z" in features:
            wrong = isinstance(self.task, RewardSamples) and _heights(self.task) == "floor"
            reason = "is for a robot on the floor, as all of its samples are at z = 0"
        else:
            wrong = "raised" in (_heights(self.task), _heights(self.overlay))
            reason = "is for a robot with a tool, as it has positions off the floor"
        if wrong:
            raise InputError(f"the file {reason}: if it is for this robot, add `kind: {kind}`")

    def text(self) -> str:
        """The file's YAML. Lengths and features are rounded to six decimals, and rewards not."""
        task = self.task
        values: dict[str, object] = {"format_version": FORMAT_VERSION}
        if self.kind:
            values["kind"] = self.kind
        if isinstance(task, Goal):
            turn = {} if task.orientation is None else {"orientation": _rounded(task.orientation)}
            values["goal"] = {"position": _rounded(task.position)} | turn
        if isinstance(task, Formula):
            values["formula"] = task.text
        if self.obstacles:
            values["obstacles"] = [
                {"shape": solid.shape}
                | {
                    key: _rounded(getattr(solid, key))
                    for key in ("position", "size", "orientation")
                }
                for solid in self.obstacles
            ]
        if isinstance(task, Path):
            turns = [] if task.orientations is None else [task.orientations]
            values["path"] = _rounded(np.hstack([task.positions, *turns]))
        if isinstance(task, RewardSamples):
            if tuple(task.features) != POSITION:
                values["features"] = [*task.features]
            values["reward"] = _rows(np.column_stack([*task.features.values()]), task.rewards)
        if self.overlay:
            values["overlay"] = _rows(self.overlay.positions, self.overlay.rewards)
        text = yaml.safe_dump(values, default_flow_style=None, sort_keys=False, width=100)
        _check_size(len(text))
        return text


def _task(contents: _Contents) -> Sendable | None:
    given = [key for key in _TASKS if getattr(contents, key) is not None]
    if len(given) > 1:
        raise InputError(f"it has both {given[0]} and {given[1]}: a file holds one task")
    if contents.goal:
        return Goal(contents.goal.position, contents.goal.orientation)
    if contents.path is not None:
        return _path(contents.path)
    if contents.formula is not None:
        return Formula(contents.formula)
    return None if contents.reward is None else _samples(contents.features, contents.reward)


def _samples(names: list[str], rows: list[tuple[float, ...]]) -> RewardSamples:
    if len(set(names)) < len(names):
        raise InputError("features names a feature twice")
    for number, row in enumerate(rows, 1):
        if len(row) != len(names) + 1:
            raise InputError(
                f"sample {number} of the reward has {len(row)} values: "
                f"give {', '.join(names)} and the reward"
            )
    *columns, rewards = np.reshape(rows, (-1, len(names) + 1)).T
    return RewardSamples(dict(zip(names, columns, strict=True)), rewards)


def _path(rows: list[tuple[float, ...]]) -> Path:
    for number, row in enumerate(rows, 1):
        if len(row) not in (3, 7) or len(row) != len(rows[0]):
            raise InputError(
                f"point {number} of the path has {len(row)} values: give x, y and z for every "
                "point, or x, y, z, qx, qy, qz and qw for every point"
            )
    turned = bool(rows) and len(rows[0]) == 7
    orientations = [row[3:] for row in rows] if turned else None
    return Path([row[:3] for row in rows], orientations=orientations)


def _columns(rows: list[_Four]) -> tuple[np.ndarray, np.ndarray]:
    table = np.reshape(rows, (-1, 4))
    return table[:, :3], table[:, 3]


def _heights(part: Sendable | Overlay | None) -> Literal["floor", "raised", None]:
    """Whether all the positions of a task or an overlay are on the floor, if it has any."""
    if part is None or isinstance(part, Formula):
        return None
    points = part.position if isinstance(part, Goal) else part.positions
    if points is None:
        return None
    return "floor" if (np.abs(points[..., 2]) <= _ON_FLOOR).all() else "raised"


def _rows(columns: np.ndarray, rewards: np.ndarray) -> Any:
    _check_size(rewards.size * len("- [0.0]") + columns.size * len("0.0, "))
    return np.column_stack([columns.round(6), rewards]).tolist()


def _rounded(values: ArrayLike) -> Any:
    return np.round(np.asarray(values), 6).tolist()


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"the task has too many points for a file of {MAX_BYTES // 10**6} MB")
