"""Goals, samples and reward functions, to aims."""

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.arrays import norm
from zs_robot.robots.workspace import Workspace
from zs_robot.tasks.best_points import best_points
from zs_robot.tasks.inference import Inference, goal_reward, latent_at
from zs_robot.tasks.kinds import Goal, RewardFunction, RewardSamples
from zs_robot.tasks.objective import Aim
from zs_robot.tasks.reward_field import task_field

_GOOD_ENOUGH = 0.9  # of the best reward's gain over the mean
_SPARSE = 0.01  # of the range of the rewards
_FUNCTION_SAMPLES = 20_000
_ZOOMS = (0.05, 0.015, 0.004)  # m


def aim_at_point(point: np.ndarray, inference: Inference, turn: np.ndarray | None = None) -> Aim:
    """The aim of bringing the tool to `point`, with the axes `turn` (3, 3) if those are given."""

    def reward(points: np.ndarray) -> np.ndarray:
        return goal_reward(norm(points - point)[..., 0], np)

    peak = point[None].astype(np.float32)
    vector = inference.from_goals(peak, None if turn is None else turn[None].astype(np.float32))
    latent = latent_at(peak, vector / norm(vector), inference.backward)
    return Aim(vector, latent, reward, reward(inference.references), point[None], point, turn)


def aim_at_goal(goal: Goal, inference: Inference, workspace: Workspace) -> Aim:
    """The aim of a goal, which must be in the workspace."""
    workspace.require(goal.position, "the goal")
    turn = None if goal.orientation is None else Rotation.from_quat(goal.orientation).as_matrix()
    return aim_at_point(goal.position, inference, turn)


def aim_at_samples(samples: RewardSamples, inference: Inference, workspace: Workspace) -> Aim:
    """Carry the samples onto the reference states, and regress them on B there."""
    field = task_field(samples, workspace)
    light = field.light()
    rewards = light(inference.references)
    inside = workspace.contains(inference.references)  # a small box may hold none
    mean = (rewards[inside] if inside.any() else field.rewards).mean()
    points = best_points(field, workspace, mean)
    if rewards.std() < _SPARSE:
        # The reward lies between the reference states, where regression would see nothing.
        vector = aim_at_point(points[0], inference).vector
    else:
        vector = inference.from_rewards(rewards[None].astype(np.float32))
    good_reward = mean + _GOOD_ENOUGH * (light(points).max() - mean)
    return Aim(vector, inference.latent(vector), light, rewards, points, good_reward=good_reward)


def sample_function(task: RewardFunction, workspace: Workspace) -> RewardSamples:
    """Samples over the whole workspace, and ever more closely around the best."""
    rng = np.random.default_rng(0)
    positions = workspace.sample(_FUNCTION_SAMPLES, rng)
    rewards = task.at(positions)
    for zoom in _ZOOMS:
        best = positions[np.argsort(-rewards)[:20]].repeat(50, axis=0)
        closer = workspace.pull_in(rng.normal(best, zoom))
        positions, rewards = np.vstack([positions, closer]), np.append(rewards, task.at(closer))
    return RewardSamples(positions, rewards)
