"""Rewards over the whole workspace, from samples that may lie anywhere in it."""

import math

import numpy as np
from scipy.spatial import KDTree

from zs_robot.errors import InputError
from zs_robot.robots.workspace import Workspace
from zs_robot.tasks.kinds import Samples

_MARGIN = 0.1  # m; samples farther than this outside the workspace say nothing about it
_CELL = 0.01  # m
_BLENDED, _SPACING_RANK = 4, 7  # neighbours
_LIGHT = 25_000  # samples
_FADE = 0.6  # of a sample's spread: the distance beyond it over which its reward fades


class Field:
    """Blends the nearest samples by inverse distance, and is zero away from all of them.

    A sample speaks for as far as its neighbours are from it, within the bounds `spread`.
    """

    def __init__(
        self, positions: np.ndarray, rewards: np.ndarray, spread: tuple[float, float]
    ) -> None:
        self.positions, self.rewards, self._spread = positions, rewards, spread
        self._tree = KDTree(positions, balanced_tree=False)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The rewards (n,) at points (n, 3)."""
        distances, rows = self.nearest(points, _BLENDED)
        weights = 1 / (distances**4 + 1e-24)
        rewards = (weights * self.rewards[rows]).sum(1) / weights.sum(1)
        rewards[distances[:, 0] > (1 + _FADE) * self._spread[1]] = 0
        far = (distances[:, 0] > self._spread[0]) & (rewards != 0)
        if far.any():
            spacing = self.nearest(self.positions[rows[far, 0]], _SPACING_RANK)[0][:, -1]
            beyond = distances[far, 0] / spacing.clip(*self._spread) - 1
            rewards[far] *= (1 - beyond / _FADE).clip(0, 1)
        return rewards

    def light(self) -> "Field":
        """The best samples and an even share of the rest: few enough to hand to the tick."""
        kept = np.arange(len(self.rewards)) % math.ceil(len(self.rewards) / _LIGHT) == 0
        if kept.all():
            return self
        kept[np.argpartition(-self.rewards, _LIGHT // 100)[: _LIGHT // 100]] = True
        return Field(self.positions[kept], self.rewards[kept], self._spread)

    def nearest(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and rows (n, k) of up to `count` samples nearest to each of the points."""
        return self._tree.query(points, range(1, 1 + min(count, len(self.rewards))))


def task_field(samples: Samples, workspace: Workspace) -> Field:
    """Rewards scaled to run from 0 to 1, so that unsampled places count as the worst."""
    positions, rewards = _thinned(samples, workspace, samples.rewards)
    if len(rewards) == 0:
        raise InputError("the samples are unreachable: all are outside the workspace")
    halves = rewards / 2  # so that no difference overflows
    if halves.min() == halves.max():
        raise InputError("the rewards are equal everywhere that the tool can reach")
    return Field(positions, (halves - halves.min()) / np.ptp(halves), spread=(0.1, 0.5))


def overlay_field(samples: Samples, workspace: Workspace) -> Field | None:
    """Rewards as they are given, or None if none of them is near the workspace."""
    positions, rewards = _thinned(samples, workspace, np.abs(samples.rewards))
    return Field(positions, rewards, spread=(0.03, 0.15)) if len(rewards) else None


def _thinned(
    samples: Samples, workspace: Workspace, rank: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sample of highest rank in each cell, so that crowds and repeats carry no weight."""
    rows = np.flatnonzero(workspace.contains(samples.positions, _MARGIN))
    cells = np.round(samples.positions[rows] / _CELL).astype(np.int64) @ [1 << 40, 1 << 20, 1]
    order = np.lexsort((-rank[rows], cells))
    kept = rows[order[np.diff(cells[order], prepend=cells.min(initial=0) - 1) != 0]]
    return samples.positions[kept], samples.rewards[kept]
