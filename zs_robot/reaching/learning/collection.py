"""The transitions of a run: read from files, simulated, or both."""

import dataclasses
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from zs_robot.errors import InputError
from zs_robot.fb import processes
from zs_robot.fb.job import Job, Progress, Report
from zs_robot.fb.model_folder import Model
from zs_robot.fb.run_folder import RunFolder
from zs_robot.kinds import registry
from zs_robot.reaching.learning.recipe import Recipe
from zs_robot.reaching.learning.transitions import Coverage, Transitions
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.robots.robot import Robot

if TYPE_CHECKING:
    from zs_robot.fb.checkpoint import Run

_COLLECTION_SHARE = 0.08  # of the wall time
_MIN_TRANSITIONS = 4096
_COVERAGE_ROWS = 100_000  # at most, from which coverage is measured
_MIN_COVERAGE = 0.25  # with less, B cannot be learned


class DataSource(Protocol):
    """The functions in the `training` part of an arm or a base. Periods are in seconds."""

    def explore(
        self, robot: Any, period: float, rng: np.random.Generator, enough: Callable[[int], bool]
    ) -> Transitions:
        """Simulate task-free transitions until `enough(count)` is true."""

    def read_bag(
        self,
        path: Path,
        robot: Any,
        period: float,
        state_topic: str | None = None,
        command_topic: str | None = None,
    ) -> Transitions:
        """Read a rosbag2 recording. Topics that are not given are found by their usual names."""

    def read_dataset(self, path: Path, robot: Any) -> Transitions:
        """Read a stored dataset, in the frame in which the model learns."""

    def coverage(self, data: Transitions, robot: Any) -> Coverage:
        """Measure a dataset's coverage of the robot's states or actions."""

    def goal_errors(self, model: Model) -> np.ndarray:
        """The actor's final errors on fixed validation goals, in metres."""


def data_source(robot: Robot) -> DataSource:
    """The `training` part of a robot's kind."""
    source: DataSource = registry.part(robot.description.kind, "training")
    return source


def collect(
    job: Job, run: "Run", robot: ReachingRobot, recipe: Recipe, report: Report
) -> list[Transitions]:
    """Read the job's data, reporting what each file covers. Simulate with `mix` or with no data."""
    parts = []
    for path in job.data:
        parts.append(_read(path, job, robot, recipe.architecture.period))
        news = f"{path}: {_coverage(parts[-1:], robot)}"
        report(Progress("reading", 0.0, run.time_budget, news=news))
    if job.mix or not parts:
        share = partial(_simulate, run, robot, recipe)
        return [*parts, *processes.share_out(partial(share, report), share)]
    coverage = _coverage(parts, robot)
    if coverage.transitions < _MIN_TRANSITIONS or coverage.share < _MIN_COVERAGE:
        raise InputError(
            f"the data is too little to learn from alone ({coverage}): it needs {_MIN_TRANSITIONS} "
            f"transitions and {_MIN_COVERAGE:.0%} of {coverage.scope}, or pass mix"
        )
    return parts


def _coverage(parts: list[Transitions], robot: ReachingRobot) -> Coverage:
    count = sum(map(len, parts))
    rows = slice(None, None, 1 + count // _COVERAGE_ROWS)
    sample = Transitions.join([part.select(rows) for part in parts])
    return dataclasses.replace(data_source(robot).coverage(sample, robot), transitions=count)


def _read(path: Path, job: Job, robot: ReachingRobot, period: float) -> Transitions:
    source = data_source(robot)
    if RunFolder(path).dataset.is_file():
        path = RunFolder(path).dataset
    if path.suffix.lower() != ".safetensors":
        return source.read_bag(path, robot, period, job.state_topic, job.command_topic)
    data = source.read_dataset(path, robot)
    if data.period != period:
        raise InputError(f"{path} has a period of {data.period} s, and the recipe {period} s")
    return data


def _simulate(
    run: "Run", robot: ReachingRobot, recipe: Recipe, report: Report = lambda _: None
) -> Transitions:
    """This process's share of the transitions."""
    began, budget = time.monotonic(), run.time_budget

    def enough(count: int) -> bool:
        spent = time.monotonic() - began
        report(Progress("collecting", spent, budget))
        late = budget is not None and spent >= _COLLECTION_SHARE * budget
        full = count * processes.count() >= recipe.max_transitions
        return (late or full) and count >= _MIN_TRANSITIONS

    rng = np.random.default_rng([run.seed, processes.rank()])
    return data_source(robot).explore(robot, recipe.architecture.period, rng, enough)
