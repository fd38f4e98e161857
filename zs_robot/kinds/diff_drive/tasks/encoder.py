"""From what users give to a base's errands."""

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.kinds.diff_drive.poses import level_heading
from zs_robot.kinds.diff_drive.tasks.objectives import Destination, DriveObjective
from zs_robot.kinds.diff_drive.tasks.paths import DrivePathObjective
from zs_robot.kinds.diff_drive.tasks.reward_layer import RewardLayer, on_floor, thinned
from zs_robot.kinds.diff_drive.tasks.samples import destination_of
from zs_robot.kinds.diff_drive.tasks.survey import survey
from zs_robot.tasks.types import Goal, Overlay, Path, RewardFunction, RewardSamples, not_a_task


class MobileTaskEncoder:
    """Heights are ignored. Refusals raise InputError."""

    def __init__(self) -> None:
        self.centre = np.zeros(3)
        """Around which a reward function is sampled."""

    def objective(self, task: object) -> DriveObjective:
        """Find where the task is done, unless that has been done already."""
        if isinstance(task, DriveObjective):
            return task
        if isinstance(task, RewardFunction):
            return DriveObjective(survey(task, self.centre))
        if isinstance(task, RewardSamples):
            return DriveObjective(destination_of(task))
        if isinstance(task, Goal):
            point = on_floor(task.position, "the goal")
            return DriveObjective(Destination(point[None], point, _heading(task.orientation)))
        if isinstance(task, Path):
            return DrivePathObjective(task)
        raise not_a_task(task)

    def overlay(self, overlay: Overlay) -> RewardLayer | None:
        """The rewards to add to every task. None if there are none."""
        points = on_floor(overlay.positions, "a sample")
        rows = thinned(points, np.abs(overlay.rewards))
        return RewardLayer(points[rows], overlay.rewards[rows]) if overlay.rewards.any() else None


def _heading(quaternion: np.ndarray | None) -> float | None:
    if quaternion is None:
        return None
    return level_heading(Rotation.from_quat(quaternion).as_matrix(), "the goal")
