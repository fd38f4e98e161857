"""What a film needs of an episode."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zs_robot.control.status import Status
from zs_robot.evaluation.trial import Trial
from zs_robot.robots.kinds import Robot
from zs_robot.robots.obstacles import Obstacle
from zs_robot.tasks.search import Reward


@dataclass(frozen=True)
class Clip:
    """The arrays and the statuses have a row for each tick."""

    title: str
    robot: Robot
    obstacles: tuple[Obstacle, ...]
    rate: float
    states: np.ndarray
    """MuJoCo's first positions, as many as matter."""
    points: np.ndarray
    """Of the tool or the base."""
    targets: np.ndarray
    """Where the task wanted that point."""
    statuses: list[Status]
    reward: Reward | None = None
    """From 0 to 1, if the task is a reward."""


def nearest(aims: Sequence[np.ndarray | None], points: Sequence[np.ndarray]) -> np.ndarray:
    """Of each tick's best points, the one nearest to where the episode ends."""
    return np.array(
        [
            point if best is None else best[np.linalg.norm(best - points[-1], axis=1).argmin()]
            for best, point in zip(aims, points, strict=True)
        ]
    )


def arm_clip(kind: str, trial: Trial) -> Clip:
    """The clip of an arm's episode."""
    controller, aim = trial.controller, trial.controller.agenda.aim
    return Clip(
        kind,
        controller.model.robot,
        controller.scene.obstacles,
        controller.settings.rate,
        np.array(trial.states),
        np.array(trial.tools),
        nearest(trial.aims, trial.tools),
        trial.statuses,
        aim.reward if aim and aim.goal is None else None,
    )
