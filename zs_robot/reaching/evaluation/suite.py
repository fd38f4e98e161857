"""The base classes of the suites and rollouts of robots that move one point to a target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.control.status import Status
from zs_robot.errors import InputError
from zs_robot.evaluation.statistics import Figures
from zs_robot.evaluation.suite import Columns, NoTaskError, Outcome, Suite
from zs_robot.reaching.control.policy import Policy
from zs_robot.reaching.tasks.search import Reward

if TYPE_CHECKING:
    from zs_robot.evaluation.video import Clip

SUCCESS_GAIN = 0.9
"""The share of the best gain over the mean reward that counts as a success."""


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
    """A suite whose task `name` is its method `_name(rng, number)`."""

    policy: Callable[[Any], Policy] | None = None
    """The factory of a baseline that runs in place of the mode's own policy."""

    def play(self, task: str, number: int) -> tuple[Outcome, RolloutT]:
        """Run one episode."""
        outcome, rollout = getattr(self, f"_{task}")(self.rng(task, number), number)
        return outcome | rollout.metrics(), rollout

    def outcome(self, task: str, number: int) -> Outcome:
        """The measurements of one episode."""
        return self.play(task, number)[0]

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
