"""A task, worked out for one model: its task vector, and the places where it is done."""

from dataclasses import dataclass

import numpy as np

from zs_robot.errors import InputError
from zs_robot.model.networks import Latent
from zs_robot.robots.workspace import Workspace
from zs_robot.tasks.best_points import best_points
from zs_robot.tasks.inference import Inference
from zs_robot.tasks.kinds import Goal, RewardSamples, Task
from zs_robot.tasks.reward_field import RewardField

_GOOD_ENOUGH = 0.9  # of the best reward's gain over the mean
_SPARSE = 0.01  # of the range of the rewards


@dataclass(frozen=True)
class Objective:
    """What the controller needs of a task."""

    latent: Latent
    """z_R, as a batch of one."""
    best_points: np.ndarray
    """(k, 3) the goal, or the equally good places where the reward is highest."""
    field: RewardField | None = None
    good_reward: float = 1.0

    def is_rewarding(self, tool: np.ndarray) -> bool:
        """Whether a sampled reward is close to its best at `tool`. Never so for a goal."""
        return self.field is not None and bool(self.field(tool[None])[0] >= self.good_reward)

    def same_as(self, other: "Objective") -> bool:
        """Whether both ask for the same motion, rounding aside."""
        return (
            self.best_points.shape == other.best_points.shape
            and np.allclose(self.best_points, other.best_points, rtol=0, atol=1e-6)
            and np.allclose(self.latent.task_vector, other.latent.task_vector, rtol=0, atol=1e-4)
        )


def make_objective(task: Task, inference: Inference, workspace: Workspace) -> Objective:
    """Infer z_R. Raises InputError for a task that this robot cannot do."""
    if isinstance(task, Goal):
        return _from_goal(task, inference, workspace)
    if isinstance(task, RewardSamples):
        return _from_samples(task, inference, workspace)
    raise InputError(f"a task must be a Goal or RewardSamples, not {type(task).__name__}")


def _from_goal(goal: Goal, inference: Inference, workspace: Workspace) -> Objective:
    objection = workspace.objection(goal.position)
    if objection:
        place = ", ".join(f"{value:.4g}" for value in goal.position)
        raise InputError(f"the goal ({place}) is unreachable: it is {objection}")
    points = goal.position[None]
    return Objective(inference.latent(inference.from_goals(points.astype(np.float32))), points)


def _from_samples(samples: RewardSamples, inference: Inference, workspace: Workspace) -> Objective:
    field = RewardField(samples, workspace)
    rewards = field(inference.references)
    mean = rewards[workspace.contains(inference.references)].mean()
    points = best_points(field, workspace, mean)
    if rewards.std() < _SPARSE:
        # The reward lies between the reference states, so regression would see noise or nothing.
        task_vector = inference.from_goals(points[:1].astype(np.float32))
    else:
        task_vector = inference.from_rewards(rewards[None].astype(np.float32))
    good_reward = mean + _GOOD_ENOUGH * (field(points).max() - mean)
    return Objective(inference.latent(task_vector), points, field, good_reward)
