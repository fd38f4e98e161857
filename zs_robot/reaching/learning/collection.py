"""The transitions of a run: given, simulated, or both."""

import dataclasses
import time
from pathlib import Path

import numpy as np

from zs_robot.errors import InputError
from zs_robot.fb.checkpoint import Run
from zs_robot.fb.job import Job, Progress, Report
from zs_robot.fb.run_folder import RunFolder
from zs_robot.kinds.arm.coverage import Coverage
from zs_robot.kinds.diff_drive.augmentation import scattered
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.reaching.learning.data_sources import coverage_of, recorded, simulated
from zs_robot.reaching.learning.recipe import RobotSetup
from zs_robot.reaching.learning.transitions import Transitions

_COLLECTION_SHARE = 0.08  # of the wall time
_MIN_TRANSITIONS, _SURVEYED = 4096, 100_000
_MIN_COVERAGE = 0.25  # with less, B has nothing to stand on


def gather(job: Job, run: Run, setup: RobotSetup, report: Report) -> list[Transitions]:
    """Read what the job names, saying what each covers, and simulate if that is wanted."""
    parts = []
    for path in job.data:
        parts.append(_read(path, job, setup))
        news = f"{path}: {_coverage(parts[-1:], setup)}"
        report(Progress("reading", 0.0, run.total_seconds, news=news))
    if job.mix or not parts:
        return [*parts, _collect(run, setup, report)]
    coverage = _coverage(parts, setup)
    if coverage.transitions < _MIN_TRANSITIONS or coverage.share < _MIN_COVERAGE:
        raise InputError(
            f"the data is too little to learn from alone ({coverage}): it needs {_MIN_TRANSITIONS} "
            f"transitions and {_MIN_COVERAGE:.0%} of {coverage.scope}, or pass mix"
        )
    return parts


def _coverage(parts: list[Transitions], setup: RobotSetup) -> Coverage:
    count = sum(map(len, parts))
    some = slice(None, None, 1 + count // _SURVEYED)
    coverage = coverage_of(Transitions.join([part.select(some) for part in parts]), setup.robot)
    return dataclasses.replace(coverage, transitions=count)


def _read(path: Path, job: Job, setup: RobotSetup) -> Transitions:
    period = setup.recipe.architecture.period
    if RunFolder(path).dataset.is_file():
        path = RunFolder(path).dataset
    if path.suffix.lower() != ".safetensors":
        return recorded(path, setup.robot, period, job.state_topic, job.command_topic)
    data = Transitions.load(path, setup.robot)
    if data.period != period:
        raise InputError(f"{path} has a period of {data.period} s, and the recipe {period} s")
    reach = setup.robot.reach
    if isinstance(setup.robot, MobileBase) and np.abs(data.joints[:, :2]).max() > reach:
        return scattered(data, reach, np.random.default_rng(0))  # demonstrations, in odom
    return data


def _collect(run: Run, setup: RobotSetup, report: Report) -> Transitions:
    began, total = time.monotonic(), run.total_seconds

    def enough(count: int) -> bool:
        spent = time.monotonic() - began
        report(Progress("collecting", spent, total))
        late = bool(run.minutes) and spent >= _COLLECTION_SHARE * total
        return (late or count >= setup.recipe.max_transitions) and count >= _MIN_TRANSITIONS

    return simulated(
        setup.robot, setup.recipe.architecture.period, np.random.default_rng(run.seed), enough
    )
