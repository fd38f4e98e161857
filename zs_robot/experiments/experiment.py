"""One run of an experiment: its size, its files, and its cached results."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from matplotlib.figure import Figure

from zs_robot.evaluation.statistics import Figures
from zs_robot.fb.job import Job, Progress
from zs_robot.fb.learner import Learner
from zs_robot.fb.model_folder import read_manifest
from zs_robot.fb.model_free.agent import Agent
from zs_robot.fb.model_free.collector import Source
from zs_robot.fb.model_free.learner import ModelFreeLearner
from zs_robot.fb.model_free.setup import EnvironmentSetup
from zs_robot.fb.pretrain import pretrain
from zs_robot.storage import atomic_path, exclusive, write_atomically

FORMAT_VERSION = 1
T = TypeVar("T")


@dataclass(frozen=True)
class Experiment:
    """A run of an experiment. An interrupted run resumes where it stopped.

    Only a run of the standard size and budget writes `NAME.json`.
    """

    name: str
    out: Path
    size: Literal["quick", "standard", "large"] = "standard"
    budget: float = 1.0
    """Scales the updates, and so the data that is collected along the way."""
    device: str = "auto"
    report: Callable[[str, Progress], None] = lambda part, progress: None

    @property
    def stem(self) -> str:
        """The name of the run's files, without a suffix."""
        size = "" if self.size == "standard" else f"-{self.size}"
        return self.name + size + ("" if self.budget == 1 else f"-x{self.budget:g}")

    @property
    def work(self) -> Path:
        """The folder of the run's models and checkpoints."""
        return self.out / "runs" / self.stem

    @property
    def seeds(self) -> range:
        """The seeds, for an experiment that is small enough to repeat."""
        return range(self.pick(quick=1, standard=3))

    def pick(self, quick: T, standard: T, large: T | None = None) -> T:
        """The setting for this size."""
        if self.size == "quick":
            return quick
        return large if self.size == "large" and large is not None else standard

    def updates(self, quick: int, standard: int, large: int | None = None) -> int:
        """The number of updates for this size and budget."""
        return max(2, round(self.budget * self.pick(quick, standard, large)))

    def job(self, part: str, **options: Any) -> Job:
        """A resumable pretraining job with these options."""
        return Job(out=self.work / part, device=self.device, resume=True, **options)

    def agent(
        self,
        part: str,
        environment: Source,
        recipe: Mapping[str, Any],
        learner: Callable[..., Learner] = ModelFreeLearner,
        **options: Any,
    ) -> Agent:
        """Pretrain in an environment, by a job with these options."""
        job = self.job(part, **options)
        setup = EnvironmentSetup(job, environment, recipe, learner)
        pretrain(job, partial(self.report, part), setup)
        return Agent.load(job.out)

    def transitions(self, part: str) -> int:
        """The number of transitions that a finished job had at its end."""
        return read_manifest(self.work / part).training["transitions"]

    def cached(self, part: str, measure: Callable[[], Any]) -> Any:
        """The result of `measure`, stored as JSON so that a resumed run need not measure again."""
        path = self.work / f"{part}.json"
        if not path.exists():
            _write_json(path, measure())
        return json.loads(path.read_bytes())

    @contextmanager
    def figure(self, width: float, height: float) -> Iterator[Figure]:
        """The experiment's plot, with its size in inches."""
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        with atomic_path(self.out / f"{self.stem}.png") as draft:
            figure.savefig(draft, dpi=70)

    def run_and_save(self, experiment: Callable[["Experiment"], Figures]) -> Path:
        """Run an experiment and write its figures. A run after a finished one starts afresh."""
        spent, finished = self.work / "cpu_seconds.json", self.work / "finished"
        self.work.mkdir(parents=True, exist_ok=True)
        with exclusive(self.work.with_name(f"{self.stem}.lock"), self.work):
            if finished.exists():
                # The mark goes last, or a kill would leave old parts to be resumed as new ones.
                for part in set(self.work.iterdir()) - {finished}:
                    if part.is_dir():
                        shutil.rmtree(part)
                    else:
                        part.unlink()
                finished.unlink()
            began = _cpu_seconds() - self.cached(spent.stem, lambda: 0.0)
            try:
                figures = experiment(self)
            finally:
                seconds = round(_cpu_seconds() - began, 1)
                _write_json(spent, seconds)
            head = {"format_version": FORMAT_VERSION, "experiment": self.name, "size": self.size}
            path = self.out / f"{self.stem}.json"
            _write_json(path, head | {"budget": self.budget, "cpu_seconds": seconds} | figures)
            finished.touch()
        return path


def over_seeds(runs: list[Figures]) -> Figures:
    """Each figure's mean, with its value for each seed as `NAME_by_seed`."""
    figures: Figures = {}
    for name, first in runs[0].items():
        values = [run[name] for run in runs]
        if isinstance(first, dict):
            figures[name] = over_seeds(values)
        else:
            figures |= {name: float(np.mean(values)), f"{name}_by_seed": values}
    return figures


def _write_json(path: Path, values: Any) -> None:
    text = json.dumps(values, default=lambda array: array.tolist())
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.5g}"))
    write_atomically(path, f"{json.dumps(rounded, indent=2)}\n".encode())


def _cpu_seconds() -> float:
    return sum(os.times()[:4])
