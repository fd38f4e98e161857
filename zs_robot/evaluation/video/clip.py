"""What a film needs of an episode."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from zs_robot.control.status import Status
from zs_robot.errors import InputError
from zs_robot.evaluation.kinds import Suite
from zs_robot.kinds.arm.control import ArmPipeline
from zs_robot.kinds.arm.evaluation.generators import NoTaskError
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.diff_drive.control import BasePipeline
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout
from zs_robot.reaching.tasks.search import Reward
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.robot import Robot


@dataclass(frozen=True)
class Clip:
    """The arrays and the statuses have a row for each tick."""

    title: str
    robot: Robot
    obstacles: tuple[Obstacle, ...]
    rate: float
    states: np.ndarray
    """MuJoCo's positions."""
    points: np.ndarray
    """Of the tool or the base."""
    targets: np.ndarray
    """Where the task wanted that point."""
    statuses: list[Status]
    reward: Reward | None = None
    """From 0 to 1, if the task is a reward."""


def clip_of(kind: str, trial: Rollout | MobileRollout) -> Clip:
    """The clip of an episode."""
    if not trial.statuses:
        raise InputError(f"the task of the first {kind} episode was refused: try another seed")
    controller, points = trial.controller, np.array(trial.tools)
    targets = [
        point if best is None else best[np.linalg.norm(best - points[-1], axis=1).argmin()]
        for best, point in zip(trial.aims, points, strict=True)
    ]
    if isinstance(trial, Rollout):
        setpoint, obstacles = (
            ArmPipeline.of(trial.controller).task_manager.setpoint,
            ArmPipeline.of(trial.controller).scene.obstacles,
        )
        reward = setpoint.reward if setpoint and setpoint.goal is None else None
    else:
        destination, obstacles = (
            BasePipeline.of(trial.controller).task_manager.objective.destination,
            tuple(trial.obstacles),
        )
        reward = destination.reward if destination else None
    return Clip(
        kind,
        controller.model.robot,
        obstacles,
        controller.settings.rate,
        np.array(trial.states),
        points,
        np.array(targets),
        trial.statuses,
        reward,
    )


def first_clips(suite: Suite, kinds: Sequence[str]) -> Iterator[Clip]:
    """The first episode of each kind, if any task of that kind fits the robot."""
    trial = None
    for kind in kinds:
        with suppress(NoTaskError):
            trial = suite.play(kind, 0)[1]
            yield clip_of(kind, trial)
    if trial is None:
        raise InputError("there is nothing to film: no task of those kinds fits this robot")
