"""From reward samples or a reward function on an unbounded floor to a base's destination."""

import dataclasses
import math
from functools import partial

import numpy as np
import scipy.ndimage

from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.tasks.objectives import Destination
from zs_robot.kinds.diff_drive.tasks.reward_map import RewardLayer, thinned
from zs_robot.reaching.tasks.local_fit import NEIGHBOURS, LocalFit
from zs_robot.reaching.tasks.reward_field import RewardField, RewardScale
from zs_robot.reaching.tasks.search import (
    BATCH,
    FARTHEST,
    LocalMaximum,
    Reward,
    climb,
    loses_peak,
    suppress_nearby,
    where_defined,
    worst_within,
)
from zs_robot.robots.poses import point_at
from zs_robot.tasks.formula import BoundFormula
from zs_robot.tasks.types import RewardFunction, RewardSamples

_SPREAD = (0.3, 1.0)  # m: a sample's least and greatest radius of influence
_TIE = 0.04  # of the best reward's gain over the mean: of rewards this close, the nearest will do
_MAX_CANDIDATES, _PEAKS, _PEAK_SPACING = 4000, 24, 0.5  # m
_PEAK_NEIGHBOURS = 12
_ZOOMS = (1.0, 0.3, 0.1)
_PATTERN = np.stack(np.meshgrid(*2 * [np.linspace(-1, 1, 7)], [0]), -1).reshape(-1, 3)
_DIP_WIDTH, _DIP_DEPTH = 2.0, 0.1  # m, at most; of the range, at least
_CELLS, _MAX_PENALTY_SAMPLES = 160, 50_000

NEAR = 8.0
"""The metres each way from the base within which a reward is sampled closely."""
NO_PEAK = f"the reward keeps rising, with no peak: this is the best within {NEAR:g} m"
_FAR = 40.0  # m each way from the base that are sampled coarsely
_DETOUR = 3.0  # m beside the way to a known best place, in which penalties are looked for
_SPACING, _FAR_SPACING = 0.1, 0.4  # m
_COVERED = 0.0099  # m: the radius of the smallest disc that is sure to be sampled
_MAX_SAMPLES = 50_000
_FUNCTION_TIE = 0.002  # of the range of the rewards near the base
_MARGIN = 0.04  # m to keep from a step in the reward, which is twice the base's tolerance
_AROUND = _MARGIN * np.array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])  # m


def samples_destination(samples: RewardSamples, spacing: float | None = None) -> Destination:
    """The best places and the penalties of samples. Unsampled places count as the worst.

    `spacing` is that of samples on a grid, in metres. It saves a search for their neighbours.
    """
    points = point_at(samples.positions)
    rows = thinned(points, samples.rewards)
    rows = rows[np.lexsort(points.take(rows, 0).T[:2])]
    points, rewards = points.take(rows, 0), samples.rewards[rows]
    if rewards.min() / 2 == rewards.max() / 2:
        raise InputError("the rewards are equal everywhere on the floor")
    field = RewardField(points, RewardScale.fit(points, rewards)(rewards), _SPREAD)
    return Destination(
        _best_points(field), reward=field.subsampled(), penalties=_penalties(field, spacing)
    )


def penalties_between(reward: Reward, start: np.ndarray, end: np.ndarray) -> RewardLayer | None:
    """The penalties of a reward of the position, on and beside the way between two points."""
    spacing = _spacing(start, end)
    points = _strip(start, end, _DETOUR, spacing)
    rewards = reward(points)
    scaled = RewardScale.fit(points, rewards)(rewards)
    return _penalties(RewardField(points, scaled, _SPREAD), spacing)


def _best_points(field: RewardField) -> np.ndarray:
    """The peaks that are as good as the highest. On a plateau, places well inside it."""
    mean = field.rewards.clip(min=0).mean()
    rows = np.flatnonzero(field.rewards >= (1 + mean) / 2)
    rows = np.union1d(rows[:: 1 + len(rows) // _MAX_CANDIDATES], field.rewards.argmax())
    distances, neighbours = field.nearest(field.positions[rows], _PEAK_NEIGHBOURS)
    around = np.where(distances < _SPREAD[1], field.rewards[neighbours], 0)
    highest = field.rewards[rows] >= around.max(1)
    order = rows[highest][np.lexsort((-around[highest].mean(1), -field.rewards[rows[highest]]))]
    found = [
        _climb(field, row) for row in suppress_nearby(field.positions, order, _PEAK_SPACING, _PEAKS)
    ]
    points, rewards = map(np.array, zip(*found, strict=True))
    return points[rewards >= rewards.max() - _TIE * abs(rewards.max() - mean)]


def _climb(field: RewardField, row: int) -> tuple[np.ndarray, float]:
    """The maximum and its reward of a Gaussian process through the samples around `row`."""
    start = field.positions[row]
    distances, rows = (column[0] for column in field.nearest(start[None], NEIGHBOURS))
    offsets, rewards = field.positions[rows] - start, field.rewards[rows]
    if len(rows) < NEIGHBOURS or len(np.unique(rewards)) <= 3:  # which say nothing of in between
        level = offsets[(rewards == rewards[0]) & (distances < _PEAK_SPACING)]
        return start + level[np.linalg.norm(level - level.mean(0), axis=1).argmin()], rewards[0]
    fit, best = LocalFit(offsets, rewards), np.zeros(3)
    for zoom in _ZOOMS:
        candidates = (best + zoom * distances[4] * _PATTERN).clip(offsets.min(0), offsets.max(0))
        heights = fit.lower_bound(candidates)
        best = candidates[heights.argmax()]
    if fit.misleads(heights.max(), field.rewards[row]):
        return start, field.rewards[row]
    return start + best, float(heights.max())


def _penalties(field: RewardField, spacing: float | None) -> RewardLayer | None:
    """The depth of the reward below its median or a dip's rim. None if it is slight."""
    columns, usual = field.positions.T[:2].copy(), max(0.0, np.median(field.rewards))
    columns -= columns.min(1, keepdims=True)
    cell = max(0.1, columns.max() / _CELLS)
    x, y = np.round(columns / cell).astype(int)
    grid = np.full((x.max() + 1, y.max() + 1), -np.inf)
    places = x * grid.shape[1] + y
    np.maximum.at(grid.ravel(), places, field.rewards)
    if (empty := np.isinf(grid)).any():
        grid = grid[tuple(scipy.ndimage.distance_transform_edt(empty, return_indices=True)[1])]
    dips = (_rims(grid, round(_DIP_WIDTH / cell)) - grid).take(places)
    depths = np.maximum(dips, usual - field.rewards)
    if depths.max() < _DIP_DEPTH:
        return None
    rows = slice(None, None, 1 + len(depths) // _MAX_PENALTY_SAMPLES)
    return RewardLayer(
        field.positions[rows],
        -depths[rows] * (depths[rows] >= _DIP_DEPTH),
        spacing if rows.step == 1 else None,
    )


def _rims(grid: np.ndarray, reach: int) -> np.ndarray:
    """The height to which the grid rises within `reach` cells of each, in all eight directions."""
    padded = np.pad(grid.astype(np.float32), reach + 1)
    rims, width = np.full(padded.size, np.inf, np.float32), padded.shape[1]
    for stride in (1, width - 1, width, width + 1):  # of each direction in the flattened grid
        rise, covered = padded.ravel(), 1  # the maximum over `covered` cells in a row
        while covered <= reach:
            shift = stride * (added := min(covered, reach + 1 - covered))
            rise, covered = np.maximum(rise[:-shift], rise[shift:]), covered + added
        for side in rims[: len(rise)], rims[-len(rise) :]:  # from a row's first and last cell
            np.minimum(side, rise, out=side)
    return rims.reshape(padded.shape)[reach + 1 : -reach - 1, reach + 1 : -reach - 1]


def function_destination(task: RewardFunction, centre: np.ndarray) -> Destination:
    """Sample the function around `centre`, and along the way to a better peak farther off."""
    defined, centre = partial(where_defined, task), centre.round()
    near = _strip(centre, centre, NEAR, _SPACING)
    samples, far = task.at(near), _strip(centre, centre, _FAR, _FAR_SPACING)
    fine = _best_of_lattice(task, centre)
    local = fine[task.at(fine).argmax()]
    points = np.vstack([near, local])
    rewards = np.append(samples, task.at(local[None]))
    scale = RewardScale.fit(points, rewards)
    maxima = (climb(defined, start, _SPACING, 2) for start in (local, far[defined(far).argmax()]))
    maximum = max(maxima, key=lambda one: one.reward)
    better = scale(np.array([maximum.reward]))[0] > 1 + _FUNCTION_TIE
    shortfall, spacing = "", _SPACING
    if better or rewards.min() == rewards.max() < maximum.reward:
        if _is_highest(task, maximum, centre):
            spacing = _spacing(centre, maximum.point)
            way = _strip(centre, maximum.point, NEAR, spacing)
            points = np.vstack([way, maximum.point])
            rewards = defined(points)
            points, rewards = points[np.isfinite(rewards)], rewards[np.isfinite(rewards)]
            scale = RewardScale.fit(points, rewards)
        else:
            shortfall = NO_PEAK
    destination = samples_destination(RewardSamples(points, rewards), spacing)
    if shortfall:
        return dataclasses.replace(destination, shortfall=shortfall)
    starts = np.vstack([destination.points, points[rewards.argmax()]])
    best = _refined(task, starts, scale)
    return dataclasses.replace(destination, points=best)


def _best_of_lattice(task: RewardFunction, centre: np.ndarray) -> np.ndarray:
    """The best point (k, 3) of each of k batches of a fine hexagonal lattice around `centre`."""
    column, row = math.sqrt(3) * _COVERED, 3 * _COVERED
    batch = BATCH * (4 if isinstance(task.reward, BoundFormula) else 1)
    best, rows = [], batch // round(2 * NEAR / column + 2)
    for shift in (0, 0.5):  # two rectangular grids
        xs, ys = (
            middle + np.arange(shift * step - NEAR, NEAR + step, step).clip(max=NEAR)
            for middle, step in zip(centre, (column, row), strict=False)
        )
        for first in range(0, len(ys), rows):
            rewards = _on_grid(task, xs, ys[first : first + rows])
            y, x = divmod(rewards.argmax(), len(xs))
            best.append([xs[x], ys[first + y], 0.0])
    return np.array(best)


def _on_grid(task: RewardFunction, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """The rewards (m, n) at every pair of xs (n,) and ys (m,)."""
    if isinstance(task.reward, BoundFormula):  # which broadcasts, and so does much of its work once
        rewards = task.reward.unchecked({"x": xs, "y": ys[:, None]})
        return np.broadcast_to(rewards, (len(ys), len(xs)))
    points = np.zeros((3, len(ys), len(xs)))
    points[0], points[1] = xs, ys[:, None]
    return task.at(points.reshape(3, -1).T).reshape(len(ys), -1)


def _is_highest(task: RewardFunction, maximum: LocalMaximum, centre: np.ndarray) -> bool:
    """Whether the reward is no higher twice as far away."""
    beyond = where_defined(task, 2 * maximum.point[None] - centre)[0]
    return bool(beyond <= maximum.reward and math.dist(maximum.point, centre) < FARTHEST / 2)


def _refined(task: RewardFunction, starts: np.ndarray, scale: RewardScale) -> np.ndarray:
    """The best of the peaks (k, 3) at `starts`, each clear of steps in the reward."""
    defined = partial(where_defined, task)
    safe = worst_within(defined, _AROUND)
    points = np.array([climb(safe, start, _SPACING, 2).point for start in starts])
    heights = scale(defined(points))
    if loses_peak(lambda places: scale(defined(places)), points, starts[-1], _MARGIN):
        return starts[-1:]
    order = np.argsort(-heights, kind="stable")
    tied = order[heights[order] >= heights.max() - _FUNCTION_TIE]
    # The last start is only the highest sample, which on a plateau may lie at its edge.
    inner = tied[tied < len(starts) - 1]
    return points[inner if len(inner) else tied]


def _spacing(start: np.ndarray, end: np.ndarray) -> float:
    area = 2 * NEAR * (2 * NEAR + math.dist(start, end))
    return max(_SPACING, math.sqrt(area / _MAX_SAMPLES))


def _strip(start: np.ndarray, end: np.ndarray, reach: float, spacing: float) -> np.ndarray:
    """A grid (n, 3) over the line from `start` to `end`, and `reach` beyond it on every side."""
    way = complex(*(end - start)[:2])
    along = np.arange(-reach, abs(way) + reach + spacing / 2, spacing)
    across = np.arange(-reach, reach + spacing / 2, spacing)
    unit, grid = np.exp(1j * np.angle(way)), np.zeros((3, len(along), len(across)))
    grid[0] = start[0] + unit.real * along[:, None] - unit.imag * across
    grid[1] = start[1] + unit.imag * along[:, None] + unit.real * across
    return grid.reshape(3, -1).T
