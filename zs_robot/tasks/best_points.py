"""Where in the workspace a sampled reward is highest, more finely than the samples are spaced."""

import numpy as np
from scipy.spatial import KDTree

from zs_robot.robots.workspace import Workspace
from zs_robot.tasks.local_fit import LocalFit
from zs_robot.tasks.reward_field import RewardField

_TIE = 0.01  # of the best reward's gain over the mean: rewards this close count as equal
_CONTENDERS = 3000
_MAX_SEEDS, _SEED_SPACING = 8, 0.15  # m
_NEIGHBOURS = 48
_SEARCH_RADII = (0.1, 0.05, 0.02, 0.008, 0.003)  # m
_PATTERN = np.stack(np.meshgrid(*3 * [[0, -1, -0.5, 0.5, 1]]), -1).reshape(-1, 3)


def best_points(field: RewardField, workspace: Workspace, mean: float) -> np.ndarray:
    """One or more equally good points (k, 3). `mean` is the field's over the workspace."""
    refined = [_refine(field, workspace, seed) for seed in _seeds(field, workspace, mean)]
    points, rewards = map(np.array, zip(*refined, strict=True))
    return np.array(points[rewards >= rewards.max() - _TIE * abs(rewards.max() - mean)])


def _seeds(field: RewardField, workspace: Workspace, mean: float) -> list[int]:
    """Rows of the best samples, well apart. On a plateau, those deepest inside it come first."""
    rewards, positions = field.rewards, field.positions
    best = rewards[workspace.contains(positions)].max(initial=0.0) or 1.0
    tied = rewards >= best - _TIE * abs(best - mean)
    tied[rewards.argmin()] = False
    depths = np.zeros(len(rewards))
    rows = np.flatnonzero(tied)[:: 1 + tied.sum() // _CONTENDERS]
    depths[rows] = KDTree(positions[~tied], balanced_tree=False).query(positions[rows])[0]
    strays = np.linalg.norm(workspace.pull_in(positions[rows]) - positions[rows], axis=1)
    depths[rows] -= strays
    promising = np.flatnonzero(rewards >= min(best, (best + mean) / 2))
    order = promising[np.lexsort((-rewards[promising], -depths[promising]))]
    seeds: list[int] = []
    while len(order) and len(seeds) < _MAX_SEEDS:
        seeds.append(order[0])
        order = order[
            np.linalg.norm(positions[order] - positions[order[0]], axis=1) > _SEED_SPACING
        ]
    return seeds


def _refine(field: RewardField, workspace: Workspace, seed: int) -> tuple[np.ndarray, float]:
    """Climb from a sample to where its neighbours make a higher reward likely."""
    point = field.positions[seed]
    rows = field.nearest(point[None], _NEIGHBOURS)[1][0]
    if len(np.unique(field.rewards[rows])) <= 2 and workspace.contains(point):
        return point, field.rewards[seed]  # steps say nothing of what lies between the samples
    fit = LocalFit(field.positions[rows], field.rewards[rows])
    lowest, highest = field.positions[rows].min(0), field.positions[rows].max(0)
    for radius in _SEARCH_RADII:
        candidates = workspace.pull_in((point + radius * _PATTERN).clip(lowest, highest))
        rewards = fit.cautious(candidates)
        point = candidates[rewards.argmax()]
    return point, rewards.max()
