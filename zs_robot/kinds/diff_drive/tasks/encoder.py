"""A base's task encoder: from the user's tasks to objectives on the floor."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.control.pipeline import TaskEncoder
from zs_robot.kinds.diff_drive.tasks.objectives import Destination, DriveObjective
from zs_robot.kinds.diff_drive.tasks.paths import DrivePathObjective
from zs_robot.kinds.diff_drive.tasks.reward_map import RewardLayer, thinned
from zs_robot.kinds.diff_drive.tasks.rewards import function_destination, samples_destination
from zs_robot.robots.features import POSITION
from zs_robot.robots.poses import level_heading, point_at
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, Overlay, Path, RewardFunction, RewardSamples, not_a_task


class MobileTaskEncoder(TaskEncoder):
    """Encodes a base's tasks, without their heights. z_R is inferred later, in each tick."""

    def encode(self, task: Any, context: np.ndarray | None = None) -> DriveObjective:
        """Find where the task is done. `context` is the point around which to sample a reward."""
        if isinstance(task, DriveObjective):
            return task
        if isinstance(task, Formula):
            task = RewardFunction.of_formula(task, POSITION[:2])
        if isinstance(task, RewardFunction):
            return DriveObjective(
                function_destination(task, np.zeros(3) if context is None else context)
            )
        if isinstance(task, RewardSamples):
            task.require_position(POSITION[:2])
            return DriveObjective(samples_destination(task))
        if isinstance(task, Goal):
            point = point_at(task.position)
            return DriveObjective(Destination(point[None], point, _heading(task.orientation)))
        if isinstance(task, Path):
            return DrivePathObjective(task)
        raise not_a_task(task)

    def encode_overlay(self, overlay: Overlay) -> RewardLayer | None:
        """The rewards to add to every task. None if there are none."""
        points = point_at(overlay.positions)
        rows = thinned(points, np.abs(overlay.rewards))
        return RewardLayer(points[rows], overlay.rewards[rows]) if overlay.rewards.any() else None


def _heading(quaternion: np.ndarray | None) -> float | None:
    if quaternion is None:
        return None
    return level_heading(Rotation.from_quat(quaternion).as_matrix(), "the goal")
