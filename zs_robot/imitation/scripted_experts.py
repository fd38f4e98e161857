"""Scripted demonstrators, which head straight for what they want with a plain servo."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.kind import (
    PolicyFactory,
    imitation_of,
)
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.tasks.types import Goal, Task

_PROJECTIONS = 200  # in turn onto a script's target and onto the workspace
_REST = 1.0  # s
_ATTEMPTS = 10  # for each demonstration


@dataclass(frozen=True)
class Script:
    """Wants these coordinates, and does not mind the others: a point, a line or a plane."""

    x: float | None = None
    y: float | None = None
    z: float | None = None

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The nearest point that it wants, to each of points (..., 3)."""
        wanted = np.array([self.x, self.y, self.z], float)
        return np.where(np.isnan(wanted), points, wanted)

    def reward(self, robot: ReachingRobot, points: np.ndarray) -> np.ndarray:
        """Its true reward: a Gaussian of the distance from there."""
        return np.exp(-0.5 * self.miss(robot, points) ** 2)

    def miss(self, robot: ReachingRobot, points: np.ndarray) -> np.ndarray:
        """That distance, in units of σ."""
        distances = np.linalg.norm(points - self.nearest(points), axis=-1)
        return distances / imitation_of(robot).reward_width

    def goal(self, robot: ReachingRobot, start: np.ndarray) -> Goal:
        """Where it goes from a state."""
        kind = imitation_of(robot)
        point = self.nearest(kind.task_space(1.0).of(start[None])[0])
        for _ in range(_PROJECTIONS):
            point = self.nearest(kind.pull_in(point))
        return Goal(point)


def perform(
    model: Model,
    settings: Settings,
    task: Task,
    start: np.ndarray,
    seconds: float,
    policy: PolicyFactory | None = None,
) -> tuple[np.ndarray, bool]:
    """The states, a tick apart, until a second after the task's end; and whether it was reached."""
    rollout, states = imitation_of(model.robot).rollout(model, settings, start, policy)
    rollout.controller.set_task(task)
    rollout.run(seconds, lambda status: status.message in ("reached", "blocked", "fault"))
    rollout.run(_REST)
    return np.array([start, *states]), rollout.statuses[-1].message == "reached"


def record(
    model: Model, scripts: Callable[[], Script], count: int, rng: np.random.Generator
) -> Transitions:
    """That many demonstrations from random starts, each by the next of `scripts`.

    They go through the safety filter, in MuJoCo. Those that do not arrive are left out.
    """
    robot, period, parts = model.robot, model.architecture.period, list[Transitions]()
    kind, settings = imitation_of(robot), Settings().for_robot(robot)
    for _ in range(_ATTEMPTS * count):
        start = kind.random_state(rng)
        goal = scripts().goal(robot, start)
        states, arrived = perform(model, settings, goal, start, kind.timeout, kind.servo)
        if arrived:
            states = states[:: round(period * settings.rate)].astype(np.float32)
            before, after = states[:-1], states[1:]
            parts.append(Transitions(before, kind.commands(before, after, period), after, period))
        if len(parts) == count:
            return Transitions.join(parts)
    raise InputError(f"the robot got there in only {len(parts)} of {_ATTEMPTS * count} attempts")
