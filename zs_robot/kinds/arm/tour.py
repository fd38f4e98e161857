"""The demo's tour for an arm, in proportion to its reach."""

import math
from typing import Any

import numpy as np

from zs_robot.kinds.arm.config import Description
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.robot import Arm
from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros.tour import Stop, Tour, circle, hill, long_timeouts
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Goal, Path, RewardSamples


def tour(arm: Arm) -> Tour:
    """Two goals, a path and two rewards."""
    workspace, reach, rng = arm.description.workspace, arm.reach, np.random.default_rng(0)
    generator = Generator(arm, rng)
    reachable = np.array([generator.goal() for _ in range(2000)])

    def place(*shares: float) -> np.ndarray:
        """A reachable point near these shares of the reach."""
        target = workspace.centre + reach * np.array(shares)
        return reachable[np.linalg.norm(reachable - target, axis=1).argmin()].round(3)

    right, left, ahead = place(0.45, -0.6, 0.1), place(0.45, 0.6, 0.1), place(0.6, 0, 0.35)
    ball = Obstacle("sphere", tuple((right + left) / 2 + [0.2 * reach, 0, 0]), (0.25 * reach,) * 3)
    points = workspace.sample(2000, rng)
    hills = 2 * hill(points, right, 0.2 * reach) + hill(points, left, 0.2 * reach)
    ridge = points[:, 2] - 2 * np.abs(points[:, 0] - ahead[0])
    stops = [
        Stop("A goal", TaskFile(Goal(right))),
        Stop("A goal, past an obstacle", TaskFile(Goal(left), obstacles=(ball,))),
        Stop("A circle", TaskFile(Path(workspace.pull_in(ahead + circle(0.13 * reach))))),
        Stop("A reward: the higher of two hills", TaskFile(RewardSamples(points, hills))),
        Stop("A reward: high up along a ridge", TaskFile(RewardSamples(points, ridge))),
    ]
    return Tour(stops, lenient(arm.description), "goal {:.2f} {:.2f} {:.2f}".format(*ahead))


def lenient(description: Description) -> dict[str, dict[str, Any]]:
    """An arm's timeouts and `max_lead`, raised for a simulation that lags."""
    max_lead = min(4 * description.limits.max_lead, math.pi)
    return {"timeouts": long_timeouts(description.timeouts), "limits": {"max_lead": max_lead}}
