"""A task, or a sequence of them, with keep-outs and obstacles, as a YAML file that people edit."""

import dataclasses
import pathlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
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
from zs_robot.tasks.types import Goal, Imitate, ObjectGoal, Overlay, Path, RewardSamples
from zs_robot.yaml_file import MAX_BYTES, load_yaml

FORMAT_VERSION = 2
"""A file is saved as version 1, which every release opens, unless it needs a newer key."""

Sendable = Goal | ObjectGoal | Path | RewardSamples | Formula | Imitate
"""The tasks that a message or a file can hold."""

_TASKS = ("goal", "object_goal", "path", "reward", "formula", "imitate")
_LIMITS = ("constraint", "speed", "time_limit")
_VERSION_1 = {"kind", "goal", "path", "reward", "overlay", "obstacles"}
_MAX_STEPS = 1000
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


class _Step(Schema):
    goal: _Goal | None = None
    object_goal: _Goal | None = None
    path: list[tuple[float, ...]] | None = None
    formula: str | None = None
    features: list[str] = pydantic.Field([*POSITION], min_length=1)
    """The columns of `reward`, but for its last."""
    reward: list[tuple[float, ...]] | None = None
    imitate: str | None = None
    constraint: str | None = None
    speed: pydantic.PositiveFloat | None = None
    time_limit: pydantic.PositiveFloat | None = None


class _Contents(_Step):
    format_version: int = FORMAT_VERSION
    kind: str | None = None
    sequence: list[Any] = pydantic.Field([], min_length=1, max_length=_MAX_STEPS)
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
        if str(version := values.get("format_version", 1)) != "1":
            check_version(pathlib.Path("it"), version, FORMAT_VERSION)
        return {key: value for key, value in values.items() if value is not None}


@dataclass(frozen=True)
class TaskFile:
    """A file's contents. Sending them adds the obstacles, sets any overlay and starts the task."""

    task: Sendable | None = None
    overlay: Overlay | None = None
    obstacles: tuple[Obstacle, ...] = ()
    kind: str | None = None
    """The kind of robot that the file is for, as in a robot's YAML file, if it says."""
    constraint: str | None = None
    """A condition for the file's own tasks. In a file without any, the standing constraint."""
    speed: float | None = None
    """The most that the tasks may move, and the speed along a path, in m/s."""
    time_limit: float | None = None
    """Seconds that the task may take."""
    sequence: tuple["TaskFile", ...] = ()
    """Tasks with their own limits, to be done in turn, in place of `task`."""

    def __post_init__(self) -> None:
        if self.task and self.sequence:
            raise InputError("it has both a task and a sequence: make that task a step")
        if self.time_limit and self.sequence:
            raise InputError("a sequence has no time_limit of its own: give one to each step")
        if self.task or self.sequence:
            if self.constraint and self.constraint.strip():
                with _naming("constraint"):
                    Formula(self.constraint)
            return
        if self.speed or self.time_limit:
            raise InputError("speed and time_limit belong to a task, and there is none")
        if not (self.overlay or self.obstacles) and self.constraint is None:
            raise InputError("there is no goal, path, reward, formula, overlay or obstacle")

    @classmethod
    def read(cls, path: pathlib.Path) -> "TaskFile":
        """Read and check a file."""
        values = load_yaml(path, may_be_blank=(*_TASKS, "overlay", "obstacles"))
        contents = validate(_Contents, values, path)
        with _naming(str(path)):
            overlay = None if contents.overlay is None else Overlay(*_columns(contents.overlay))
            obstacles = tuple(Obstacle(**solid.model_dump()) for solid in contents.obstacles)
            steps = tuple(_step(step, number) for number, step in enumerate(contents.sequence, 1))
            limits = contents.constraint, contents.speed, contents.time_limit
            return cls(_task(contents), overlay, obstacles, contents.kind, *limits, steps)

    def steps(self) -> list["TaskFile"]:
        """The commands that the file stands for, each with one task at most.

        The first has the overlay and the obstacles. A sequence's limits hold in every step.
        """
        steps = []
        for step in self.sequence:
            texts = [text for text in (self.constraint, step.constraint) if text and text.strip()]
            constraint = "({}) and ({})".format(*texts) if len(texts) > 1 else "".join(texts)
            speed = min(filter(None, (self.speed, step.speed)), default=None)
            steps.append(dataclasses.replace(step, constraint=constraint or None, speed=speed))
        if steps:
            steps[0] = dataclasses.replace(steps[0], overlay=self.overlay, obstacles=self.obstacles)
        return steps or [self]

    def require_kind(self, kind: str, features: Collection[str]) -> None:
        """Refuse a file for another robot than one of this kind, with these features.

        A file that names no kind is judged by its heights: a robot without z stays on the floor.
        The formulas of a sequence are checked here, so that no step is refused halfway for one.
        """
        if self.kind not in (None, kind):
            raise InputError(f"the file is for the kind '{self.kind}', and this robot is '{kind}'")
        for number, step in enumerate(self.sequence, 1):
            if isinstance(step.task, Formula):
                with _naming(f"step {number}"):
                    step.task.bind(features)
        if self.kind:
            return
        tasks = [step.task for step in self.steps()]
        if {"z", "object_z"} & set(features):
            wrong = "floor" in [_heights(one) for one in tasks if isinstance(one, RewardSamples)]
            reason = "is for a robot on the floor, as all of its samples are at z = 0"
        else:
            wrong = "raised" in [_heights(part) for part in (*tasks, self.overlay)]
            reason = "is for a robot with a tool, as it has positions off the floor"
        if wrong:
            raise InputError(f"the file {reason}: if it is for this robot, add `kind: {kind}`")

    def text(self) -> str:
        """The file's YAML. Lengths and features are rounded to six decimals, and rewards not."""
        values = self._values()
        values = {"format_version": 1 if values.keys() <= _VERSION_1 else FORMAT_VERSION} | values
        text = yaml.dump(values, None, _Dumper, default_flow_style=None, sort_keys=False, width=100)
        _check_size(len(text))
        return text

    def _values(self) -> dict[str, Any]:
        task = self.task
        values = {key: getattr(self, key) for key in ("kind", *_LIMITS)}
        if isinstance(task, Goal | ObjectGoal):
            turn = {} if task.orientation is None else {"orientation": _rounded(task.orientation)}
            key = "goal" if isinstance(task, Goal) else "object_goal"
            values[key] = {"position": _rounded(task.position)} | turn
        if isinstance(task, Formula):
            values["formula"] = task.text
        if isinstance(task, Imitate):
            values["imitate"] = task.name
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
        if self.sequence:
            values["sequence"] = [step._values() for step in self.sequence]
        if self.overlay:
            values["overlay"] = _rows(self.overlay.positions, self.overlay.rewards)
        return {key: value for key, value in values.items() if value is not None}


class _Dumper(yaml.CSafeDumper):
    """Writes each key on its own line, and each row of numbers on one."""

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> Any:
        return super().represent_mapping(tag, mapping, flow_style=False)


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _step(values: Any, number: int) -> TaskFile:
    with _naming(f"step {number}"):
        if not isinstance(values, dict):
            raise InputError("it needs a key, such as goal or formula")
        step = validate(_Step, values, "")
        if not (task := _task(step)):
            raise InputError(f"it has no task: give one of {', '.join(_TASKS)}")
        return TaskFile(task, **{key: getattr(step, key) for key in _LIMITS})


def _task(contents: _Step) -> Sendable | None:
    given = [key for key in _TASKS if getattr(contents, key) is not None]
    if len(given) > 1:
        raise InputError(f"it has both {given[0]} and {given[1]}: give one task, or a sequence")
    if goal := contents.goal or contents.object_goal:
        return (Goal if contents.goal else ObjectGoal)(goal.position, goal.orientation)
    if contents.path is not None:
        return _path(contents.path)
    if contents.formula is not None:
        return Formula(contents.formula)
    if contents.imitate is not None:
        return Imitate(contents.imitate)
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
    if part is None or isinstance(part, Formula | Imitate):
        return None
    points = part.position if isinstance(part, Goal | ObjectGoal) else part.positions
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
