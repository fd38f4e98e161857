"""From what users give to a base's errands."""

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.robots.mobile.poses import level_heading
from zs_robot.tasks.kinds import Goal, Overlay, Path, RewardFunction, RewardSamples, not_a_task
from zs_robot.tasks.mobile.errands import Destination, Errand
from zs_robot.tasks.mobile.patches import Patches, on_floor, thinned
from zs_robot.tasks.mobile.paths import PathErrand
from zs_robot.tasks.mobile.samples import destination_of
from zs_robot.tasks.mobile.survey import survey


class MobileInterpreter:
    """Heights are ignored. Refusals raise InputError."""

    def __init__(self) -> None:
        self.centre = np.zeros(3)
        """Around which a reward function is sampled."""

    def objective(self, task: object) -> Errand:
        """Find where the task is done, unless that has been done already."""
        if isinstance(task, Errand):
            return task
        if isinstance(task, RewardFunction):
            return Errand(survey(task, self.centre))
        if isinstance(task, RewardSamples):
            return Errand(destination_of(task))
        if isinstance(task, Goal):
            point = on_floor(task.position, "the goal")
            return Errand(Destination(point[None], point, _heading(task.orientation)))
        if isinstance(task, Path):
            return PathErrand(task)
        raise not_a_task(task)

    def overlay(self, overlay: Overlay) -> Patches | None:
        """The rewards to add to every task. None if there are none."""
        points = on_floor(overlay.positions, "a sample")
        rows = thinned(points, np.abs(overlay.rewards))
        return Patches(points[rows], overlay.rewards[rows]) if overlay.rewards.any() else None


def _heading(quaternion: np.ndarray | None) -> float | None:
    if quaternion is None:
        return None
    return level_heading(Rotation.from_quat(quaternion).as_matrix(), "the goal")
