"""The evaluation runner: seeded episodes of a robot's tasks, run on all cores and scored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zs_robot.control.settings import Mode, Settings
from zs_robot.errors import InputError
from zs_robot.evaluation.statistics import Figures, bootstrapped
from zs_robot.fb.model_folder import Model
from zs_robot.kinds import registry
from zs_robot.workers import run_all

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from zs_robot.evaluation.video import Clip

Outcome = dict[str, float]
"""The measurements of one episode, by name."""
Columns = dict[str, np.ndarray]
"""The measurements of one task, by name, with a row for each episode."""


class Stream(IntEnum):
    """Independent seed streams, so that no test task is used in training, whatever the seed."""

    TEST = 0
    VALIDATION = 1


class NoTaskError(InputError):
    """No instance of a task was found that this robot can do."""

    def __init__(self, task: str) -> None:
        super().__init__(f"no {task} task that this robot can do was found")


@dataclass(frozen=True)
class Suite(ABC):
    """The tasks on which one kind of robot is scored. Its part `evaluation` has a subclass `Suite`.

    A subclass needs `TASKS` and `outcome`. An episode depends only on the stream, the seed, its
    task and its number, so episodes may run in any order and in any process.
    """

    model: Model
    settings: Settings
    stream: Stream = Stream.TEST
    seed: int = 0
    samples: int = 1000
    """The number of samples of a reward that is sent as samples."""
    even: bool = True
    """Whether those samples are spread evenly. If not, half of them crowd around one point."""

    TASKS: ClassVar[dict[str, int]]
    """The tasks, each with one episode per this many that are asked for. The order seeds them."""
    VALIDATION_TASKS: ClassVar[tuple[str, ...]] = ()
    """The tasks that are scored after pretraining. Empty means all."""

    @abstractmethod
    def outcome(self, task: str, number: int) -> Outcome:
        """The measurements of one episode, which draws from `rng`. May raise NoTaskError."""

    def figures(self, task: str, columns: Columns) -> Figures:
        """The scores of one task. By default, the mean of each measurement."""
        figures: Figures = {"episodes": len(next(iter(columns.values())))}
        for name, values in columns.items():
            figures |= bootstrapped(name, np.mean, values)
        return figures

    def draw_report(self, figure: "Figure", measured: dict[str, Columns]) -> None:
        """Fill the page of `--report`. By default, with the distribution of each measurement."""
        rows, width = len(measured), max(1, *map(len, measured.values()))
        figure.set_size_inches(3.2 * width + 2, 2.6 * rows + 0.5)
        for row, (task, columns) in enumerate(measured.items()):
            for column, (name, values) in enumerate(columns.items()):
                axes = figure.add_subplot(rows, width, row * width + column + 1)
                axes.hist(values.astype(float))
                axes.set(title=f"{task}: {name}", ylabel="episodes")

    def clips(self, tasks: Sequence[str]) -> Iterator["Clip"]:
        """The clips of `--video`, each simulated when it is asked for."""
        raise InputError(
            f"there is no video of a robot of the kind {self.model.robot.description.kind}"
        )

    @property
    def tasks(self) -> tuple[str, ...]:
        """The tasks that apply to this robot, in this mode."""
        return tuple(self.TASKS)

    def rng(self, task: str, number: int) -> np.random.Generator:
        """The source of all that is random in one episode."""
        key = (self.stream, list(self.TASKS).index(task), number)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def select(self, tasks: Sequence[str]) -> Sequence[str]:
        """These tasks, checked to apply to the robot. If none is given, all that apply."""
        for task in tasks:
            if task not in self.tasks:
                valid = ", ".join(self.tasks)
                raise InputError(f"no task '{task}' for this robot: use some of {valid}")
        return tasks or self.tasks

    def plan(self, count: int, tasks: Sequence[str] = ()) -> dict[str, int]:
        """The number of episodes of each task, if `count` are asked for."""
        return {task: math.ceil(count / self.TASKS[task]) for task in self.select(tasks)}

    def measure(
        self, counts: dict[str, int], advance: Callable[[], None] = lambda: None
    ) -> dict[str, Columns]:
        """Run that many episodes of each task on all cores, calling `advance` after each.

        A task of which no instance fits the robot has no columns.
        """
        jobs = [(task, number) for task, count in counts.items() for number in range(count)]
        outcomes: dict[str, list[Outcome]] = {task: [] for task in counts}
        for (task, _), outcome in zip(jobs, run_all(self._outcome_if_any, jobs), strict=True):
            outcomes[task] += [outcome] if outcome else []
            advance()
        return {
            task: {name: np.array([row[name] for row in rows]) for name in (rows or [{}])[0]}
            for task, rows in outcomes.items()
        }

    def score(self, measured: dict[str, Columns]) -> dict[str, Any]:
        """The result that `zs-robot eval --json` prints."""
        result: dict[str, Any] = {
            "model": self.model.identity,
            "mode": self.settings.mode,
            "seed": self.seed,
        }
        result |= {task: self.figures(task, rows) for task, rows in measured.items() if rows}
        if unfit := [task for task, columns in measured.items() if not columns]:
            result["no_task_fits"] = unfit
        return result

    def _outcome_if_any(self, task: str, number: int) -> Outcome:
        try:
            return self.outcome(task, number)
        except NoTaskError:
            return {}


def load_suite(model: Model, mode: Mode, **options: Any) -> Suite:
    """The suite of the model's kind of robot. `options` are further fields of that suite."""
    suite: type[Suite] = registry.part(model.robot.description.kind, "evaluation").Suite
    return suite(model, Settings(mode=mode).for_robot(model.robot), **options)


def validation_scores(
    model: Model, mode: Mode, count: int, advance: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """The scores on validation tasks that a model's manifest holds, from `count` episodes."""
    suite = load_suite(model, mode, stream=Stream.VALIDATION)
    tasks = [task for task in suite.VALIDATION_TASKS if task in suite.tasks]
    return suite.score(suite.measure(suite.plan(count, tasks), advance))
