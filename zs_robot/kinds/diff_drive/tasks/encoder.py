"""A base's task encoder: from the user's tasks to objectives on the floor."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.control.constraint import Constraint
from zs_robot.control.pipeline import TaskEncoder
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.kinds.diff_drive.tasks.named_rewards import named_objective
from zs_robot.kinds.diff_drive.tasks.objectives import Destination, DriveObjective
from zs_robot.kinds.diff_drive.tasks.paths import DrivePathObjective
from zs_robot.kinds.diff_drive.tasks.reward_map import RewardLayer, thinned
from zs_robot.kinds.diff_drive.tasks.rewards import function_destination, samples_destination
from zs_robot.reaching.tasks.named_reward import (
    NamedReward,
    Origin,
    Situation,
    of_position,
    reward_of,
)
from zs_robot.robots.poses import level_heading, point_at
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, Overlay, Path, RewardFunction, RewardSamples, not_a_task


class MobileTaskEncoder(TaskEncoder):
    """Encodes a base's tasks, without their heights. z_R is inferred later, in each tick."""

    def __init__(self, base: MobileBase) -> None:
        self._base = base

    def encode(self, task: Any, context: Situation | None = None) -> DriveObjective:
        """Find where the task is done. A reward is sampled round the pose in `context`."""
        if isinstance(task, DriveObjective):
            if not (context and task.origin and task.origin.conditions != context.conditions):
                return task
            task = task.origin.task
        if isinstance(task, Formula | RewardFunction | RewardSamples):
            situation = context or Situation()
            objective = self._encode_reward(task, situation)
            objective.origin = Origin.of(task, situation)
            return objective
        if isinstance(task, Goal):
            point = point_at(task.position)
            return DriveObjective(Destination(point[None], point, _heading(task.orientation)))
        if isinstance(task, Path):
            return DrivePathObjective(task)
        raise not_a_task(task)

    def _encode_reward(
        self, task: Formula | RewardFunction | RewardSamples, situation: Situation
    ) -> DriveObjective:
        features, conditions = self._base.features, situation.conditions
        pose = np.zeros(3) if situation.state is None else situation.state
        reward, known = reward_of(task, features, 2, bool(conditions)), None
        if not isinstance(reward, NamedReward):
            known = (
                function_destination(reward, point_at(pose))
                if isinstance(reward, RewardFunction)
                else samples_destination(reward)
            )
            if not conditions:
                return DriveObjective(known)
            reward = of_position(known.rewards, known.points, features[:2])
        constraint = Constraint(conditions, [one.name for one in features]) if conditions else None
        return named_objective(reward, self._base, pose, constraint, known)

    def encode_overlay(self, overlay: Overlay) -> RewardLayer | None:
        """The rewards to add to every task. None if there are none."""
        points = point_at(overlay.positions)
        rows = thinned(points, np.abs(overlay.rewards))
        return RewardLayer(points[rows], overlay.rewards[rows]) if overlay.rewards.any() else None


def _heading(quaternion: np.ndarray | None) -> float | None:
    if quaternion is None:
        return None
    return level_heading(Rotation.from_quat(quaternion).as_matrix(), "the goal")
