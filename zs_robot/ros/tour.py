"""The demo's tour: a list of tasks, played until anyone else commands the robot."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from numpy.typing import ArrayLike
from std_msgs.msg import Empty, UInt8MultiArray

from zs_robot.errors import InputError
from zs_robot.kinds import registry
from zs_robot.robots.robot import Robot
from zs_robot.ros import topics
from zs_robot.ros.client import Client
from zs_robot.ros.command_server import Command
from zs_robot.ros.commands import values_of
from zs_robot.ros.outcome import Outcome
from zs_robot.ros.sender import named
from zs_robot.schema import Schema
from zs_robot.tasks.task_file import TaskFile

_SOURCE = "tour"
_LONG_TIMEOUT = 5.0  # s
_MEASURED_TIME = 1.0  # s at the end of a continuous task, over which its features are averaged


class Stop(NamedTuple):
    """One task of a tour. Its obstacles last until the next stop."""

    title: str
    file: TaskFile
    seconds: float = 0.0
    """The time for which a continuous task is played."""
    expected: Mapping[str, tuple[float, float]] = {}
    """The range in which each of these features must then lie."""


class Tour(NamedTuple):
    """The result of the function `tour(robot)` in a kind's part `tour`."""

    stops: Sequence[Stop]
    overrides: Mapping[str, Mapping[str, Any]]
    """Values for sections of the robot's YAML, which allow for a simulation that lags."""
    example: str
    """The arguments of a command for the user to try."""
    world: str = "open"
    """The simulated world that the stops are laid out for."""


def tour_of(robot: Robot) -> Tour:
    """The tour of a robot, in proportion to its size."""
    tour: Tour = registry.part(robot.description.kind, "tour").tour(robot)
    return tour


def long_timeouts(timeouts: Schema) -> dict[str, float | None]:
    """A robot's timeouts, raised for a simulation that lags while a browser takes the CPU."""
    return {name: seconds and _LONG_TIMEOUT for name, seconds in timeouts}


def circle(radius: float) -> np.ndarray:
    """Points (61, 3) once round a level circle about the origin."""
    angles = np.linspace(0, 2 * np.pi, 61)
    return radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def hill(points: np.ndarray, top: ArrayLike, width: float) -> np.ndarray:
    """A Gaussian reward (n,) at points (n, 3), which is 1 at `top`."""
    return np.exp(-0.5 * ((points - np.asarray(top)) ** 2).sum(1) / width**2)


class _TakenOverError(Exception):
    """Someone else commands the robot now."""


class TourPlayer(Client):
    """Plays tours. Another's task, a stop, a cancel or any work in the console ends them."""

    def __init__(self, ending: threading.Event, namespace: str, timeout: float) -> None:
        super().__init__(ending, namespace, timeout, _SOURCE)
        self.taken_over = False
        self._touring, self._title_width = False, 0
        self._features: list[dict[str, str]] | None = None
        self.create_subscription(Empty, topics.ACTIVITY, self._give_way, topics.RELIABLE)
        self.create_subscription(UInt8MultiArray, topics.COMMAND, self._on_command, topics.RELIABLE)
        self.create_subscription(
            DiagnosticStatus, topics.SIM_FEATURES, self._on_features, topics.BEST_EFFORT
        )

    def play(self, stops: Sequence[Stop], tell: Callable[[str], None], pause: float = 0.0) -> bool:
        """`tell` how each task ends, wait `pause` seconds, and return whether all succeeded."""
        self.wait_until_ready()
        success, self._title_width = True, max(len(stop.title) for stop in stops)
        for stop in stops:
            if not self.taken_over:
                success &= self._visit(stop, tell, pause)
        return success and not self.taken_over

    def next_status(self) -> dict[str, str]:
        """The next status, which may show that someone has taken over."""
        status = super().next_status()
        foreign = status.get("source") != _SOURCE or status["message"] == "idle"
        if status["message"] == "stopped" or (foreign and status["task_id"] != "0"):
            self._give_way()
        if self.taken_over and self._touring:
            self._touring = False
            raise _TakenOverError
        return status

    def _visit(self, stop: Stop, tell: Callable[[str], None], pause: float) -> bool:
        """Play one stop, and leave nothing of it behind."""
        self._touring, outcome = True, Outcome(False, "")
        try:
            try:
                outcome = self.perform(stop.file)
                if outcome.success and stop.seconds:
                    outcome = self._measure(stop)
            except InputError as error:
                outcome = Outcome(False, str(error))
            tell(f"{stop.title:<{self._title_width}}  {outcome.text}")
            self._wait(0 if stop.seconds and outcome.success else pause)
        except _TakenOverError:
            pass
        self._touring = False
        if self.taken_over:
            self._retract()
        if obstacles := stop.file.obstacles:
            self.sender.rearrange(remove=[named(one, source=_SOURCE) for one in obstacles])
        return outcome.success

    def _measure(self, stop: Stop) -> Outcome:
        """Let a continuous task run, and compare the simulation's features with those expected."""
        self._wait(stop.seconds - _MEASURED_TIME)
        samples: list[dict[str, str]] = []
        self._features = samples
        self._wait(_MEASURED_TIME)
        self._features = None
        if (status := self.next_status())["message"] != "running":
            return Outcome(False, f"{status['message']}: {status['detail']}")
        if not samples:
            return Outcome(False, f"nothing has come on {topics.SIM_FEATURES}")
        means = {name: np.mean([float(one[name]) for one in samples]) for name in stop.expected}
        success = all(low <= means[name] <= high for name, (low, high) in stop.expected.items())
        figures = ", ".join(f"{name} {mean:.2f}" for name, mean in means.items())
        return Outcome(success, f"{'done' if success else 'missed'}: {figures}")

    def _wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.next_status()

    def _retract(self) -> None:
        """Have the runtime drop the task only if it is still the tour's, and not its successor."""
        replies: list[object] = []
        self.sender.retract(replies.append, self._timeout)
        while not replies:
            self.next_status()

    def _on_features(self, message: DiagnosticStatus) -> None:
        if self._features is not None:
            self._features.append(values_of(message))

    def _on_command(self, message: UInt8MultiArray) -> None:
        """Give way now, or the next stop could replace a task that is still being worked out."""
        if Command.read(message).source != _SOURCE:
            self._give_way()

    def _give_way(self, _: object = None) -> None:
        self.taken_over = True
