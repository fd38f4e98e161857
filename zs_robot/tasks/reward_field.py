"""A reward over the whole workspace, from samples that may lie anywhere in it."""

import numpy as np
from scipy.spatial import KDTree

from zs_robot.errors import InputError
from zs_robot.robots.workspace import Workspace
from zs_robot.tasks.kinds import RewardSamples

_MARGIN = 0.1  # m; samples farther than this outside the workspace say nothing about it
_CELL = 0.01  # m
_NEIGHBOURS = 4
_MIN_SPREAD = 0.1  # m; how far a sample speaks for, at least


class RewardField:
    """Rewards from 0 to 1. Far from every sample, the reward is the lowest that was given.

    Only the best sample in each centimetre cell is kept, so crowds and repeats carry no weight.
    """

    def __init__(self, samples: RewardSamples, workspace: Workspace) -> None:
        near = workspace.contains(samples.positions, _MARGIN)
        if not near.any():
            raise InputError("the samples are unreachable: all are outside the workspace")
        positions, rewards = samples.positions[near], samples.rewards[near]
        cells = np.round(positions / _CELL).astype(np.int64) @ [1 << 40, 1 << 20, 1]
        order = np.lexsort((-rewards, cells))
        kept = order[np.diff(cells[order], prepend=cells.min() - 1) != 0]
        halves = rewards[kept] / 2  # so that no difference overflows
        if halves.min() == halves.max():
            raise InputError("the rewards are equal everywhere that the tool can reach")
        self.positions = positions[kept]
        self.rewards = (halves - halves.min()) / np.ptp(halves)
        self._tree = KDTree(self.positions, balanced_tree=False)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The rewards (n,) at points (n, 3), by inverse distance from the nearest samples."""
        distances, rows = self.nearest(points, _NEIGHBOURS)
        weights = 1 / (distances**2 + 1e-12)
        blend = (weights * self.rewards[rows]).sum(1) / weights.sum(1)
        spacing = self.nearest(self.positions[rows[:, 0]], _NEIGHBOURS)[0][:, -1]
        beyond = (distances[:, 0] / np.maximum(spacing, _MIN_SPREAD) - 1).clip(min=0)
        return np.array(blend * np.exp(-(beyond**2)))

    def nearest(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and rows (n, k) of up to `count` samples nearest to each of the points."""
        distances, rows = self._tree.query(points, range(1, 1 + min(count, len(self.rewards))))
        return distances, rows
