"""The tasks of the demo, in proportion to any robot."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.robot import Arm
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.robot import Robot
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Goal, Path, RewardSamples

WORLD = "pillars"
"""The simulated world that a base's tour is laid out for."""

Tour = Iterator[tuple[str, TaskFile]]


def tour_of(robot: Robot) -> Tour:
    """The title of each stop, and what to send. Its obstacles last until the next stop."""
    return _arm_tour(robot) if isinstance(robot, Arm) else _base_tour()


def _arm_tour(arm: Arm) -> Tour:
    workspace, reach, rng = arm.description.workspace, arm.reach, np.random.default_rng(0)
    draw = Generator(arm, rng)
    reachable = np.array([draw.goal() for _ in range(2000)])

    def place(*shares: float) -> np.ndarray:
        """Where the tool can be, near these shares of its reach."""
        wanted = workspace.centre + reach * np.array(shares)
        return reachable[np.linalg.norm(reachable - wanted, axis=1).argmin()].round(3)

    right, left, ahead = place(0.45, -0.6, 0.1), place(0.45, 0.6, 0.1), place(0.6, 0, 0.35)
    yield "A goal", TaskFile(Goal(right))
    ball = Obstacle("sphere", tuple((right + left) / 2 + [0.2 * reach, 0, 0]), (0.25 * reach,) * 3)
    yield "A goal, past an obstacle", TaskFile(Goal(left), obstacles=(ball,))
    yield "A circle", TaskFile(Path(workspace.pull_in(ahead + _ring(0.13 * reach))))
    points = workspace.sample(2000, rng)
    hills = 2 * _hill(points, right, 0.2 * reach) + _hill(points, left, 0.2 * reach)
    yield "A reward: the higher of two hills", TaskFile(RewardSamples(points, hills))
    ridge = points[:, 2] - 2 * np.abs(points[:, 0] - ahead[0])
    yield "A reward: high up along a ridge", TaskFile(RewardSamples(points, ridge))


def _base_tour() -> Tour:
    yield "A goal, past a pillar", TaskFile(Goal([1.7, 0.4, 0]))
    crate = Obstacle("box", (0.45, 0.5, 0.1), (0.2, 0.2, 0.2))
    yield "A goal, past an obstacle", TaskFile(Goal([-0.5, 0, 0]), obstacles=(crate,))
    yield "A half circle", TaskFile(Path(-_ring(0.5)[:31]))
    points = np.random.default_rng(0).uniform(-2.4, 2.4, (3000, 3)) * [1, 1, 0]
    hills = 2 * _hill(points, [-0.55, 0.55, 0], 0.35) + _hill(points, [0.6, -0.6, 0], 0.35)
    yield "A reward: the higher of two hills", TaskFile(RewardSamples(points, hills))


def _ring(radius: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 61)
    return radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def _hill(points: np.ndarray, top: ArrayLike, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((points - np.asarray(top)) ** 2).sum(1) / width**2)
