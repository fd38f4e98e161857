"""From samples of a reward on the floor, to its best places and its pits."""

import itertools

import numpy as np
import scipy.ndimage

from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.tasks.objectives import Destination
from zs_robot.kinds.diff_drive.tasks.reward_layer import RewardLayer, on_floor, thinned
from zs_robot.reaching.tasks.local_fit import NEIGHBOURS, LocalFit
from zs_robot.reaching.tasks.reward_field import Field
from zs_robot.reaching.tasks.reward_scale import RewardScale
from zs_robot.reaching.tasks.search import well_apart
from zs_robot.tasks.types import RewardSamples

_SPREAD = (0.3, 1.0)  # m for which a sample speaks
_TIE = 0.04  # of the best reward's gain over the mean: of rewards this close, the nearest will do
_CONTENDERS, _PEAKS, _PEAK_SPACING = 4000, 24, 0.5  # m
_PEAK_NEIGHBOURS = 12
_ZOOMS = (1.0, 0.3, 0.1)
_PATTERN = np.stack(np.meshgrid(*2 * [np.linspace(-1, 1, 7)], [0]), -1).reshape(-1, 3)
_PIT_WIDTH, _PIT_DEPTH = 2.0, 0.1  # m, at most; of the range, at least
_CELLS, _MAX_PIT_SAMPLES = 160, 50_000


def destination_of(samples: RewardSamples) -> Destination:
    """Rewards are put on a `RewardScale`, where unsampled places are the worst ordinary ones."""
    points = on_floor(samples.positions, "a sample")
    rows = thinned(points, samples.rewards)
    rows = rows[np.lexsort(points[rows].T)]
    points, rewards = points[rows], samples.rewards[rows]
    if rewards.min() / 2 == rewards.max() / 2:
        raise InputError("the rewards are equal everywhere on the floor")
    field = Field(points, RewardScale.fit(points, rewards)(rewards), _SPREAD)
    return Destination(_best_points(field), reward=field.light(), penalties=_penalties(field))


def _best_points(field: Field) -> np.ndarray:
    """The peaks that are as good as the highest. On a plateau, places well inside it."""
    mean = field.rewards.clip(min=0).mean()
    rows = np.flatnonzero(field.rewards >= (1 + mean) / 2)
    rows = np.union1d(rows[:: 1 + len(rows) // _CONTENDERS], field.rewards.argmax())
    distances, neighbours = field.nearest(field.positions[rows], _PEAK_NEIGHBOURS)
    around = np.where(distances < _SPREAD[1], field.rewards[neighbours], 0)
    highest = field.rewards[rows] >= around.max(1)
    order = rows[highest][np.lexsort((-around[highest].mean(1), -field.rewards[rows[highest]]))]
    found = [
        _climb(field, row) for row in well_apart(field.positions, order, _PEAK_SPACING, _PEAKS)
    ]
    points, rewards = map(np.array, zip(*found, strict=True))
    return points[rewards >= rewards.max() - _TIE * abs(rewards.max() - mean)]


def _climb(field: Field, row: int) -> tuple[np.ndarray, float]:
    """From a sample to where its neighbours make a higher reward likely."""
    start = field.positions[row]
    distances, rows = (column[0] for column in field.nearest(start[None], NEIGHBOURS))
    offsets, rewards = field.positions[rows] - start, field.rewards[rows]
    if len(rows) < NEIGHBOURS or len(np.unique(rewards)) <= 3:  # which say nothing of in between
        level = offsets[(rewards == rewards[0]) & (distances < _PEAK_SPACING)]
        return start + level[np.linalg.norm(level - level.mean(0), axis=1).argmin()], rewards[0]
    fit, best = LocalFit(offsets, rewards), np.zeros(3)
    for zoom in _ZOOMS:
        candidates = (best + zoom * distances[4] * _PATTERN).clip(offsets.min(0), offsets.max(0))
        heights = fit.cautious(candidates)
        best = candidates[heights.argmax()]
    if fit.misleads(heights.max(), field.rewards[row]):
        return start, field.rewards[row]
    return start + best, float(heights.max())


def _penalties(field: Field) -> RewardLayer | None:
    """How far the reward is below its usual level, or below the rim of a hollow, if at all."""
    lower, usual = field.positions.min(0), max(0.0, np.median(field.rewards))
    cell = max(0.1, np.ptp(field.positions, axis=0).max() / _CELLS)
    places = np.round((field.positions - lower)[:, :2] / cell).astype(int)
    grid = np.full(places.max(0) + 1, -np.inf)
    np.maximum.at(grid, tuple(places.T), field.rewards)
    nearest = scipy.ndimage.distance_transform_edt(np.isinf(grid), return_indices=True)[1]
    grid = grid[tuple(nearest)]
    hollows = (_rims(grid, round(_PIT_WIDTH / cell)) - grid)[tuple(places.T)]
    depths = np.maximum(hollows, usual - field.rewards)
    if depths.max() < _PIT_DEPTH:
        return None
    rows = slice(None, None, 1 + len(depths) // _MAX_PIT_SAMPLES)
    return RewardLayer(field.positions[rows], -depths[rows] * (depths[rows] >= _PIT_DEPTH))


def _rims(grid: np.ndarray, reach: int) -> np.ndarray:
    """The height to which the grid rises within `reach` cells of each, in all eight directions."""
    padded, (rows, columns) = np.pad(grid, reach), grid.shape
    rises = []
    for way in itertools.product((-1, 0, 1), repeat=2):
        if any(way):
            corners = reach + np.arange(reach + 1)[:, None] * way
            rises.append(np.max([padded[x : x + rows, y : y + columns] for x, y in corners], 0))
    return np.min(rises, 0)
