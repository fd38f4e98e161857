"""The demo's tour for a mobile base, among the pillars of a simulated world."""

import numpy as np

from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros.tour import Stop, Tour, circle, hill, long_timeouts
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Goal, Path, RewardSamples


def tour(base: MobileBase) -> Tour:
    """Two goals, a path and a reward."""
    crate = Obstacle("box", (0.45, 0.5, 0.1), (0.2, 0.2, 0.2))
    points = np.random.default_rng(0).uniform(-2.4, 2.4, (3000, 3)) * [1, 1, 0]
    hills = 2 * hill(points, [-0.55, 0.55, 0], 0.35) + hill(points, [0.6, -0.6, 0], 0.35)
    stops = [
        Stop("A goal, past a pillar", TaskFile(Goal([1.7, 0.4, 0]))),
        Stop("A goal, past an obstacle", TaskFile(Goal([-0.5, 0, 0]), obstacles=(crate,))),
        Stop("A half circle", TaskFile(Path(-circle(0.5)[:31]))),
        Stop("A reward: the higher of two hills", TaskFile(RewardSamples(points, hills))),
    ]
    overrides = {"timeouts": long_timeouts(base.description.timeouts)}
    return Tour(stops, overrides, "goal 1.7 0.4", world="pillars")
