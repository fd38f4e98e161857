"""Scripted experts, which servo straight to their target, and the recording of their runs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.kind import PolicyFactory, imitation_of
from zs_robot.reaching.evaluation.suite import is_over
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.robots.robot import Robot
from zs_robot.tasks.types import Goal, Task

_PROJECTIONS = 200  # in turn onto a script's target and onto the workspace
_REST = 1.0  # s of standing still at the end of a demonstration
_ATTEMPTS = 10  # for each demonstration


@dataclass(frozen=True)
class Script:
    """An expert's target: a point, a line or a plane, in metres. A coordinate of None is free."""

    x: float | None = None
    y: float | None = None
    z: float | None = None

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The nearest point of the target to each of the points (..., 3)."""
        target = np.array([self.x, self.y, self.z], float)
        return np.where(np.isnan(target), points, target)

    def reward(self, robot: Robot, points: np.ndarray) -> np.ndarray:
        """The expert's true reward: a Gaussian of the distance from the target."""
        return np.exp(-0.5 * self.distance(robot, points) ** 2)

    def distance(self, robot: Robot, points: np.ndarray) -> np.ndarray:
        """The distance of each point from the target, in units of the reward's σ."""
        distances = np.linalg.norm(points - self.nearest(points), axis=-1)
        return distances / imitation_of(robot).reward_width

    def goal(self, robot: Robot, start: np.ndarray) -> Goal:
        """The reachable point of the target that the expert goes to from the state `start`."""
        kind = imitation_of(robot)
        point = self.nearest(kind.task_space(1.0).of(start[None])[0])
        for _ in range(_PROJECTIONS):
            point = self.nearest(kind.pull_in(point))
        return Goal(point)


def run_task(
    model: Model,
    settings: Settings,
    task: Task,
    start: np.ndarray,
    seconds: float,
    policy: PolicyFactory | None = None,
) -> tuple[np.ndarray, bool]:
    """Run a task in MuJoCo for at most `seconds`, and then rest for a second.

    Returns the state at each tick, and whether the task was reached.
    """
    rollout, states = imitation_of(model.robot).rollout(model, settings, start, policy)
    rollout.controller.set_task(task)
    rollout.run(seconds, is_over)
    rollout.run(_REST)
    return np.array([start, *states]), rollout.statuses[-1].message == "reached"


def record(
    model: Model, scripts: Callable[[], Script], count: int, rng: np.random.Generator
) -> Transitions:
    """`count` demonstrations from random starts. `scripts` gives the target of each.

    They run in MuJoCo, through the safety filter. Runs that do not arrive are left out.
    """
    robot, period, parts = model.robot, model.architecture.period, list[Transitions]()
    kind, settings = imitation_of(robot), Settings().for_robot(robot)
    for _ in range(_ATTEMPTS * count):
        start = kind.random_state(rng)
        goal = scripts().goal(robot, start)
        states, arrived = run_task(model, settings, goal, start, kind.timeout, kind.servo)
        if arrived:
            states = states[:: round(period * settings.rate)].astype(np.float32)
            before, after = states[:-1], states[1:]
            parts.append(Transitions(before, kind.commands(before, after, period), after, period))
        if len(parts) == count:
            return Transitions.join(parts)
    raise InputError(f"the robot got there in only {len(parts)} of {_ATTEMPTS * count} attempts")
