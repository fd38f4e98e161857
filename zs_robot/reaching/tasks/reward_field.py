"""Reward samples, normalised and interpolated over the whole workspace."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from zs_robot.errors import InputError
from zs_robot.reaching.workspace import Workspace
from zs_robot.tasks.types import Samples

KEEP_OUT = -0.5
"""The scaled reward below which a place is deeply penalised."""
_FITTED, _CELLS = 4096, 16  # samples, at most; cells along the longest side of their box
_ROUNDING = 1e-12  # of the highest reward
# A drop is how far a reward is below the highest. Each pair has a quantile of the drops, and the
# multiple of it beyond which a drop is a deep penalty.
_OUTLIER_RULES = ((1 / 8, 80.0), (1 / 4, 20.0), (1 / 2, 5.0))
_STEEPEST = 32.0  # ratio of a quantile to that at a quarter of its share; more is a bump's tail
_STEP, _ENOUGH = 2.5, 100  # a ratio of successive drops that marks a penalty, among so many
_GAP = 100.0  # ratio of two successive drops that sets a small top tier apart

_MARGIN = 0.1  # m; samples farther than this outside the workspace say nothing about it
_CELL = 0.01  # m
_BLENDED, _SPACING_RANK = 4, 7  # neighbours
_SUBSAMPLES, _BEST = 25_000, 250  # samples
_SUBSAMPLE_CELLS = 40  # along the longest side of the samples' box
_FADE = 0.6  # of a sample's spread: the distance beyond it over which its reward fades


@dataclass(frozen=True)
class RewardScale:
    """Reward normalisation: ordinary rewards go to 0..1, and deep penalties to -1..0, in order.

    Rewards above the fitted maximum go to 1..2. The fields hold half of each reward, so that no
    difference overflows.
    """

    top: float
    span: float
    """The greatest ordinary drop from `top`."""
    tier: float = 0.0
    """The drop within a small group that stands far above the rest. It gets half of the scale."""

    @classmethod
    def fit(cls, positions: np.ndarray, rewards: np.ndarray) -> "RewardScale":
        """The scale of rewards (n,) at positions (n, 3). Equal rewards all go to 1."""
        top = rewards.max() / 2
        drops, rounding = top - rewards / 2, _ROUNDING * abs(top)
        typical = drops[_spread_evenly(positions)]
        threshold = _outlier_threshold(np.sort(typical[typical > rounding]))
        span = float(drops.max() if drops.max() <= threshold else drops[drops <= threshold].max())
        tier = float(drops[drops <= span / _GAP].max())
        apart = rounding < tier and not ((tier < drops) & (drops < _GAP * tier)).any()
        return cls(float(top), span or 1.0, tier if apart else 0.0)

    def __call__(self, rewards: np.ndarray) -> np.ndarray:
        """The scaled rewards (n,)."""
        drops = self.top - rewards / 2
        with np.errstate(over="ignore"):
            scaled = 1 - drops / self.span
            if self.tier:
                in_tier = (1 - drops / self.tier).clip(min=0)
                scaled = np.where(scaled > 0, scaled / 2 + in_tier / 2, scaled)
        low, high = scaled < 0, scaled > 1
        scaled[low], scaled[high] = 1 / (1 - scaled[low]) - 1, 2 - 1 / scaled[high]
        return scaled


def _spread_evenly(positions: np.ndarray) -> np.ndarray:
    """The row of one sample in each coarse cell, so that dense regions get no extra weight."""
    stride = 1 + len(positions) // _FITTED
    columns = positions[::stride].T.copy()
    offsets = columns - columns.min(1, keepdims=True)
    x, y, z = np.rint(offsets * (_CELLS / (offsets.max() or 1.0))).astype(np.int16)
    return stride * np.unique((x * (_CELLS + 1) + y) * (_CELLS + 1) + z, return_index=True)[1]


def _outlier_threshold(drops: np.ndarray) -> float:
    """The drop beyond which a penalty is deep, given the sorted positive drops."""
    thresholds = [np.inf]
    for share, multiple in _OUTLIER_RULES if len(drops) else ():
        inner, outer = (float(drops[int(part * (len(drops) - 1))]) for part in (share / 4, share))
        if outer <= _STEEPEST * inner:
            thresholds.append(multiple * outer)
    upper = drops[len(drops) // 2 :]
    if len(drops) >= _ENOUGH and drops[len(drops) // 2] <= _STEEPEST * drops[len(drops) // 8]:
        thresholds += [*_STEP / 2 * upper[:-1][upper[1:] > _STEP * upper[:-1]]]
    return min(thresholds)


class RewardField:
    """Inverse-distance interpolation of reward samples, which fades to zero far from them.

    A sample's radius of influence is its neighbours' spacing, within the bounds `spread` (m).
    """

    def __init__(
        self, positions: np.ndarray, rewards: np.ndarray, spread: tuple[float, float]
    ) -> None:
        self.positions, self.rewards, self._spread = positions, rewards, spread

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

    def is_penalised(self, points: np.ndarray) -> np.ndarray:
        """Whether each of points (n, 3) is under a deep penalty, on a `RewardScale`."""
        return self(points) < KEEP_OUT

    def subsampled(self) -> "RewardField":
        """The field of the best samples and one for each coarse cell, quick enough for a tick."""
        if len(self.rewards) <= _SUBSAMPLES:
            return self
        offsets = self._columns - self._columns.min(1, keepdims=True)
        x, y, z = (offsets * ((_SUBSAMPLE_CELLS - 1e-6) / offsets.max())).astype(np.int32)
        chosen = np.full(_SUBSAMPLE_CELLS**3, -1)
        np.maximum.at(chosen, (x * _SUBSAMPLE_CELLS + y) * _SUBSAMPLE_CELLS + z, np.arange(len(x)))
        kept = np.zeros(len(x), bool)
        kept[chosen[chosen >= 0]] = kept[np.argpartition(-self.rewards, _BEST)[:_BEST]] = True
        return RewardField(self.positions.compress(kept, 0), self.rewards[kept], self._spread)

    def nearest(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and rows (n, k) of up to `count` samples nearest to each of the points."""
        return self._tree.query(points, range(1, 1 + min(count, len(self.rewards))))

    def around(self, point: np.ndarray, count: int) -> np.ndarray:
        """The rows of the `count` samples nearest to one point, found without building the tree."""
        offsets = self._columns - point[:, None]
        squares, count = np.einsum("ij,ij->j", offsets, offsets), min(count, len(self.rewards))
        rows = np.flatnonzero(squares <= np.partition(squares, count - 1)[count - 1])
        return rows[squares[rows].argsort(kind="stable")[:count]]

    def within(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Whether each sample is in the box between two corners."""
        inside = (lower[:, None] <= self._columns) & (self._columns <= upper[:, None])
        return inside[0] & inside[1] & inside[2]

    @cached_property
    def _columns(self) -> np.ndarray:
        return self.positions.T.copy()

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.positions, 24, balanced_tree=False, compact_nodes=False)


def task_field(samples: Samples, workspace: Workspace) -> RewardField:
    """The field of a task's samples, on the scale that fits them."""
    return scaled_field(samples, workspace)[0]


def scaled_field(samples: Samples, workspace: Workspace) -> tuple[RewardField, RewardScale]:
    """A task's field and its scale. Unsampled places get the lowest ordinary reward."""
    positions, rewards = _thinned(samples, workspace, samples.rewards)
    if len(rewards) == 0:
        raise InputError("the samples are unreachable: all are outside the workspace")
    if rewards.min() / 2 == rewards.max() / 2:
        raise InputError("the rewards are equal everywhere that the tool can reach")
    fitted: slice | np.ndarray = slice(None)
    if not workspace.contains(positions[rewards.argmax()]):
        # A high reward that the tool cannot have must not flatten those that it can.
        inside = workspace.contains(positions)
        if inside.any() and rewards[inside].min() < (best := rewards[inside].max()):
            fitted = rewards <= best
    scale = RewardScale.fit(positions[fitted], rewards[fitted])
    return RewardField(positions, scale(rewards), spread=(0.1, 0.5)), scale


def overlay_field(samples: Samples, workspace: Workspace) -> RewardField | None:
    """An overlay's field, unscaled. None if no sample is near the workspace."""
    positions, rewards = _thinned(samples, workspace, np.abs(samples.rewards))
    return RewardField(positions, rewards, spread=(0.03, 0.15)) if len(rewards) else None


def _thinned(
    samples: Samples, workspace: Workspace, rank: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sample of highest rank in each 1 cm cell, so that dense regions get no extra weight."""
    rows = np.flatnonzero(workspace.contains(samples.positions, _MARGIN))
    positions = samples.positions.take(rows, 0)
    cells = np.rint(positions / _CELL).dot([2.0**32, 2.0**16, 1])
    kept = rows[best_in_cells(cells, rank[rows])]
    return samples.positions.take(kept, 0), samples.rewards[kept]


def best_in_cells(cells: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """The first row of highest `rank` (n,) for each number in `cells` (n,), in their order."""
    rows = cells.argsort()
    first = np.ones(len(rows), bool)
    first[1:] = np.diff(cells[rows]) != 0
    groups, rank = first.cumsum() - 1, rank[rows]
    highest = np.full(first.sum(), -np.inf)
    np.maximum.at(highest, groups, rank)
    kept = np.full(len(highest), len(rows))
    np.minimum.at(kept, groups, np.where(rank == highest[groups], rows, len(rows)))
    return kept
