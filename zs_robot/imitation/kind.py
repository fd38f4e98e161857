"""The registry's part `imitation`: what learning from demonstrations needs of a kind of robot."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds import registry
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.reaching.task_space import TaskSpace
from zs_robot.robots.robot import Robot

if TYPE_CHECKING:
    from zs_robot.control.settings import Settings
    from zs_robot.fb.model_folder import Model
    from zs_robot.reaching.control.policy import Policy

ARENA = 2.0
"""The distance from the origin within which a mobile robot starts, in metres along x and y."""
Projection = Callable[[np.ndarray], np.ndarray]
"""Moves the positions (..., 3) that are outside a region to its edge."""
PolicyFactory = Callable[[Any], "Policy"]
"""Makes a policy for a controller's pipeline, in place of the one that its mode stands for."""


class Imitation(Protocol):
    """The class `Imitation(robot)` of a kind's module `imitation`. Positions are in metres."""

    reward_width: float
    """σ of a scripted expert's Gaussian reward, in metres."""
    timeout: float
    """The time that a scripted expert has to arrive, in seconds."""

    @property
    def robot(self) -> ReachingRobot:
        """The robot."""

    def task_space(self, period: float) -> TaskSpace:
        """The task space for actions that last `period` seconds."""

    def read_states(self, bag: Path, topic: str | None) -> tuple[np.ndarray, np.ndarray]:
        """The times (n,) and states (n, j) in a rosbag2 recording, in order."""

    def region(
        self, visited: list[np.ndarray], count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, Projection]:
        """At least `count` positions over the region to learn in, and the projection onto it."""

    def reachable(self, positions: np.ndarray) -> np.ndarray:
        """Whether the robot can reach each of the positions (..., 3)."""

    def pull_in(self, position: np.ndarray) -> np.ndarray:
        """The position if the robot can reach it, and else a near one that it can."""

    def random_state(self, rng: np.random.Generator) -> np.ndarray:
        """A state in which an episode may start."""

    def random_position(self, rng: np.random.Generator) -> np.ndarray:
        """A position that an expert may have as its goal."""

    def servo(self, pipeline: Any) -> "Policy":
        """A scripted expert's policy: a plain servo to the goal, with no way out of a dead end."""

    def rollout(
        self, model: "Model", settings: "Settings", start: np.ndarray, policy: PolicyFactory | None
    ) -> tuple[Any, list[np.ndarray]]:
        """A rollout of the controller in MuJoCo, and the list to which it adds each state."""

    def commands(self, before: np.ndarray, after: np.ndarray, period: float) -> np.ndarray:
        """The velocity commands that lead from states to states (n, j) in `period` seconds."""

    def simulator(self, start: np.ndarray, period: float) -> Callable[[np.ndarray], np.ndarray]:
        """A simulation from `start`: it holds a command for `period` s, and gives the state."""


def imitation_of(robot: Robot) -> Imitation:
    """The part for a robot. A kind that has none is refused."""
    name, kind = robot.description.name, robot.description.kind
    if not registry.has_part(kind, "imitation"):
        raise InputError(
            f"'{name}' is a robot of the kind '{kind}', which cannot learn from demonstrations"
        )
    return registry.part(kind, "imitation").Imitation(robot)


def task_space_of(model: "Model") -> TaskSpace:
    """The task space of a model's robot, at the model's period."""
    return imitation_of(model.robot).task_space(model.architecture.period)
