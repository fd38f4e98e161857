"""Derivative-free searches for the maximum of a reward of the position."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from zs_robot.reaching.workspace import Workspace
from zs_robot.robots.features import POSITION
from zs_robot.tasks.formula import BoundFormula
from zs_robot.tasks.types import RewardFunction

Reward = Callable[[np.ndarray], np.ndarray]
"""From tool positions (n, 3) to their rewards (n,)."""

_RADII = (0.1, 0.05, 0.02, 0.008, 0.003)  # m
_PATTERN = np.stack(np.meshgrid(*3 * [[0, -1, -0.5, 0.5, 1]]), -1).reshape(-1, 3)

FARTHEST = 1e4
"""In metres: a reward that still rises this far away counts as having no peak."""
BATCH = 12_000
"""The number of points for one call of a reward function in a fine search."""
_STEPS = 200
_LOSS = 0.02  # of the range of the rewards
_FINEST = 1e-3  # m


def ascend(
    reward: Reward, point: np.ndarray, workspace: Workspace, among: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """The best point near `point` and its reward, by a pattern search in the workspace.

    With `among` (n, 3), the search stays in the bounding box of those points.
    """
    bounds = None if among is None else (among.min(0), among.max(0))
    points, rewards = ascend_all(reward, point[None], workspace, bounds=bounds)
    return points[0], float(rewards[0])


def ascend_all(
    reward: Reward,
    points: np.ndarray,
    workspace: Workspace,
    radii: tuple[float, ...] = _RADII,
    bounds: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """`ascend` from each of points (k, 3) at once: their end points (k, 3) and rewards (k,)."""
    rows = np.arange(len(points))
    for radius in radii:
        candidates = _sums(points, radius * _PATTERN)
        candidates = workspace.pull_in(candidates.clip(*bounds) if bounds else candidates)
        rewards = reward(candidates.reshape(-1, 3)).reshape(len(points), -1)
        points = candidates[rows, rewards.argmax(1)]
    return points, rewards.max(1)


def suppress_nearby(points: np.ndarray, order: np.ndarray, spacing: float, count: int) -> list[int]:
    """Non-maximum suppression: up to `count` rows of `order`, at least `spacing` metres apart."""
    rows: list[int] = []
    places = points.take(order, 0).T.copy()
    while len(order) and len(rows) < count:
        rows.append(order[0])
        offsets = places - places[:, :1]
        far = np.einsum("ij,ij->j", offsets, offsets) > spacing**2
        order, places = order[far], places.compress(far, 1)
    return rows


class LocalMaximum(NamedTuple):
    """The end point of a pattern search, and its reward."""

    point: np.ndarray
    reward: float
    is_peak: bool
    """Whether the reward falls again beyond it."""


def best_of_batches(task: RewardFunction, batches: Iterable[np.ndarray]) -> np.ndarray:
    """The best point (k, 3) of each of k batches of points (n, 3).

    Batches of about `BATCH` points stay in the CPU's cache. In Fortran order each coordinate is
    contiguous, which makes typical functions several times quicker.
    """
    return np.array([batch[rewards_at(task, batch).argmax()].tolist() for batch in batches])


def rewards_at(task: RewardFunction, points: np.ndarray) -> np.ndarray:
    """`task.at(points)`. A formula changes nothing and has the right shape, so needs no copies."""
    if isinstance(task.reward, BoundFormula):
        return task.reward(dict(zip(POSITION, points.T, strict=True)))
    return task.at(points)


def where_defined(task: RewardFunction, points: np.ndarray) -> np.ndarray:
    """The rewards (n,) at points (n, 3), with -inf where the function raises or is not finite."""
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        rewards = rewards_at(task, points)
        return np.where(np.isfinite(rewards), rewards, -np.inf)
    return np.full(len(points), -np.inf)


def worst_within(reward: Reward, offsets: np.ndarray) -> Reward:
    """A reward's minimum over `offsets` (k, 3) round each point, whose peak avoids steps."""
    return lambda points: (
        reward(_sums(offsets, points).reshape(-1, 3)).reshape(-1, len(points)).min(0)
    )


def loses_peak(reward: Reward, points: np.ndarray, highest: np.ndarray, margin: float) -> bool:
    """Whether all `points` are worse than the sample `highest`, and over 4 `margin`s from it."""
    far = np.linalg.norm(points - highest, axis=1).min() > 4 * margin
    return bool(far and reward(points).max() < reward(highest[None])[0] - _LOSS)


def climb(reward: Reward, start: np.ndarray, step: float, axes: int = 3) -> LocalMaximum:
    """An unbounded pattern search along the first `axes` axes, with a first `step` in metres."""
    point, height = start, reward(start[None])[0]
    for _ in range(_STEPS):
        candidates = point + step * _pattern(axes)
        rewards = reward(candidates)
        if rewards.max() > height:
            point, height, step = candidates[rewards.argmax()], rewards.max(), 1.5 * step
        else:
            step /= 3
        if step < _FINEST or np.linalg.norm(point - start) > FARTHEST:
            break
    beyond = reward(2 * point[None] - start)[0]
    near = np.linalg.norm(point - start) <= FARTHEST
    return LocalMaximum(point, float(height), bool(near and -np.inf < beyond < height))


def _sums(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each of points (k, 3) plus each of (n, 3), as (k, n, 3) with every coordinate contiguous."""
    sums = np.add(first.T[:, :, None], second.T[:, None], order="C")
    return sums.transpose(1, 2, 0)


@functools.cache
def _pattern(axes: int) -> np.ndarray:
    lines = axes * [[0, -1 / 3, 1 / 3, -2 / 3, 2 / 3, -1, 1]] + (3 - axes) * [[0]]
    return np.stack(np.meshgrid(*lines), -1).reshape(-1, 3)
