"""The base classes of the suites and rollouts of robots that move one point to a target."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.control.status import Status
from zs_robot.errors import InputError
from zs_robot.evaluation.statistics import Figures, bootstrapped
from zs_robot.evaluation.suite import Columns, NoTaskError, Outcome, Suite
from zs_robot.reaching.control.policy import Policy
from zs_robot.reaching.tasks.search import Reward

if TYPE_CHECKING:
    from zs_robot.evaluation.video import Clip

SUCCESS_GAIN = 0.9
"""The share of the best gain over the mean reward that counts as a success."""
_BESIDE_RETURN = ("reference", "other_z")


class _Simulation(Protocol):
    model: Any
    touched: bool

    @property
    def positions(self) -> np.ndarray: ...


class Viewpoint(NamedTuple):
    """A video's region and camera. Lengths are in metres, and angles in degrees."""

    centre: np.ndarray
    radius: float
    """The radius of the region that must be in view."""
    lookat: np.ndarray
    distance: float
    azimuth: float
    elevation: float


def is_over(status: Status) -> bool:
    """Whether the task has ended, well or badly."""
    return status.message in ("reached", "blocked", "fault")


class ReachingRollout(ABC):
    """A controller in closed loop with a simulation. The lists gain a row at each tick."""

    simulation: _Simulation

    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self.states: list[np.ndarray] = []
        """MuJoCo's `qpos`."""
        self.targets: list[np.ndarray | None] = []
        """The best points (k, 3) of the task, if there is a task."""
        self.statuses: list[Status] = []
        self.geom_positions: list[np.ndarray] = []
        """MuJoCo's `geom_pos`, for as long as an obstacle moves."""

    def run(self, seconds: float, until: Callable[[Status], bool] = lambda _: False) -> np.ndarray:
        """Go on for `seconds`, or `until` the status says so. Gives those ticks' `trajectory`."""
        first = len(self.statuses)
        for _ in range(round(seconds * self.controller.settings.rate)):
            self._tick()
            target = self.controller.target
            self.states.append(self.simulation.positions)
            self.targets.append(target.points if target else None)
            self.statuses.append(self.controller.status)
            if until(self.statuses[-1]):
                break
        return np.array(self.trajectory[first:])

    def start(self, task: Any) -> bool:
        """Set a task, and say whether it was accepted. A robot whose task is refused stays put."""
        try:
            self.controller.set_task(task)
        except InputError:
            return False
        return True

    def metrics(self) -> Outcome:
        """Whether the robot has touched anything, and whether it has taken a detour."""
        detour = any(status.detail == "taking a detour" for status in self.statuses)
        return {"contact": float(self.simulation.touched), "detour": float(detour)}

    @property
    @abstractmethod
    def trajectory(self) -> list[np.ndarray]:
        """The tool's position, or the base's pose, after each tick."""

    @property
    @abstractmethod
    def reward(self) -> Reward | None:
        """The reward that the controller maximises now, from 0 to 1, if its task is a reward."""

    @abstractmethod
    def _tick(self) -> None:
        """Step the controller and the simulation once, and extend the trajectory."""


RolloutT = TypeVar("RolloutT", bound=ReachingRollout)


@dataclass(frozen=True)
class ReachingSuite(Suite, Generic[RolloutT]):
    """A suite whose task `name` is its method `_name(rng, number)`.

    Each `return` episode is also run by a specialist (`reference`), and with the next episode's
    reward as its task (`other_z`).
    """

    policy: Callable[[Any], Policy] | None = None
    """The factory of a baseline that runs in place of the mode's own policy."""

    RETURN_FAMILIES: ClassVar[tuple[str, ...]]
    """The names of the families of rewards that take turns in the `return` episodes."""

    def plan(self, count: int, tasks: Sequence[str] = ()) -> dict[str, int]:
        """The number of episodes of each task. Every family of rewards has as many returns."""
        counts, families = super().plan(count, tasks), len(self.RETURN_FAMILIES)
        if "return" in counts:
            returns = families * math.ceil(counts["return"] / families)
            counts |= dict.fromkeys(("return", *_BESIDE_RETURN), returns)
        return counts

    def play(self, task: str, number: int) -> tuple[Outcome, RolloutT]:
        """Run one episode."""
        outcome, rollout = getattr(self, f"_{task}")(self.rng(task, number), number)
        return outcome | rollout.metrics(), rollout

    def outcome(self, task: str, number: int) -> Outcome:
        """The measurements of one episode."""
        if task == "reference":
            return self.reference(number)
        if task == "other_z":
            return self.return_episode(number, given=number + 1)[0]
        return self.play(task, number)[0]

    def score(self, measured: dict[str, Columns]) -> dict[str, Any]:
        """The result that `zs-robot eval --json` prints. Returns are scored under `reward`."""
        apart = ("return", *_BESIDE_RETURN)
        result = super().score({task: measured[task] for task in measured if task not in apart})
        if columns := measured.get("return"):
            counts = ReachingSuite.figures(self, "return", columns)
            figures = result.setdefault("reward", {})
            for name, task in (("score", "return"), ("score_other_z", "other_z")):
                if task in measured:
                    figures |= self._scores(name, measured[task]["return"], measured["reference"])
            figures |= {f"score_{name}": count for name, count in counts.items()}
        return result

    def figures(self, task: str, columns: Columns) -> Figures:
        """The number of episodes, the number with a contact, and the share with a detour."""
        return {
            "episodes": len(columns["contact"]),
            "contacts": int(columns["contact"].sum()),
            "detours": float(columns["detour"].mean()),
        }

    def clips(self, tasks: Sequence[str]) -> Iterator["Clip"]:
        """The first episode of each task that fits the robot."""
        rollout = None
        for task in tasks:
            with suppress(NoTaskError):
                rollout = self.play(task, 0)[1]
                yield self.clip(task, rollout)
        if rollout is None:
            raise InputError("there is nothing to film: none of those tasks fits this robot")

    @abstractmethod
    def clip(self, task: str, rollout: RolloutT) -> "Clip":
        """The clip of one episode."""

    @abstractmethod
    def return_episode(self, number: int, given: int) -> tuple[Outcome, RolloutT]:
        """The mean reward of a `return` episode whose task is the reward of episode `given`."""

    @abstractmethod
    def reference(self, number: int) -> Outcome:
        """The returns of standing `still` and of the `specialist`, and the reward's `range`."""

    def _return(self, _: np.random.Generator, number: int) -> tuple[Outcome, RolloutT]:
        return self.return_episode(number, given=number)

    def _scores(self, name: str, returns: np.ndarray, reference: Columns) -> Figures:
        """The returns, from standing still (0) to the specialist (1), as the mean over families.

        A family's score is a ratio of sums, as a single start may leave nothing to be gained.
        """
        families = self.RETURN_FAMILIES
        gained, possible = (
            ((values - reference["still"]) / reference["range"]).reshape(-1, len(families))
            for values in (returns, reference["specialist"])
        )

        def by_family(rounds: np.ndarray) -> np.ndarray:
            sums = gained[rounds].sum(0), possible[rounds].sum(0)
            return np.divide(*sums, out=np.ones(len(families)), where=sums[1] > 1e-3)

        rounds = np.arange(len(gained))
        return bootstrapped(name, lambda rows: by_family(rows).mean(), rounds) | {
            f"{name}_by_family": dict(zip(families, by_family(rounds).tolist(), strict=True))
        }
