"""From a reward function to a base's destination, on a floor that has no bounds."""

import dataclasses
import math
from functools import partial

import numpy as np

from zs_robot.kinds.diff_drive.tasks.objectives import Destination
from zs_robot.kinds.diff_drive.tasks.samples import destination_of
from zs_robot.reaching.tasks.reward_function import (
    FARTHEST,
    Summit,
    climb,
    in_batches,
    loses_peak,
    where_defined,
    worst_within,
)
from zs_robot.reaching.tasks.reward_scale import RewardScale
from zs_robot.tasks.types import RewardFunction, RewardSamples

_NEAR, _FAR = 8.0, 40.0  # m each way from the base: sampled closely, and coarsely
_SPACING, _FAR_SPACING = 0.1, 0.4  # m
_FINE_SPACING = 0.0125  # m, at which a disc 2 cm across is sure to be sampled
_MAX_SAMPLES = 50_000
_TIE = 0.002  # of the range of the rewards near the base
_MARGIN = 0.04  # m to keep from a step in the reward, which is twice the base's tolerance
_AROUND = _MARGIN * np.array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])  # m


def survey(task: RewardFunction, centre: np.ndarray) -> Destination:
    """Sample the function around `centre`, and along the way to a better peak farther off."""
    defined, centre = partial(where_defined, task), centre.round()
    near = _strip(centre, centre, _NEAR, _SPACING)
    samples, far = task.at(near), _strip(centre, centre, _FAR, _FAR_SPACING)
    fine = _strip(centre, centre, _NEAR, _FINE_SPACING)
    local = fine[in_batches(task, fine).argmax()]
    points = np.vstack([near, local])
    rewards = np.append(samples, task.at(local[None]))
    scale = RewardScale.fit(points, rewards)
    summits = (climb(defined, start, _SPACING, 2) for start in (local, far[defined(far).argmax()]))
    summit = max(summits, key=lambda one: one.reward)
    better = scale(np.array([summit.reward]))[0] > 1 + _TIE
    shortfall = ""
    if better or rewards.min() == rewards.max() < summit.reward:
        if _is_highest(task, summit, centre):
            way = _strip(centre, summit.point, _NEAR, _spacing(centre, summit.point))
            points = np.vstack([way, summit.point])
            rewards = defined(points)
            points, rewards = points[np.isfinite(rewards)], rewards[np.isfinite(rewards)]
        else:
            shortfall = (
                f"the reward keeps rising, with no peak: this is the best within {_NEAR:g} m"
            )
    destination = destination_of(RewardSamples(points, rewards))
    if shortfall:
        return dataclasses.replace(destination, shortfall=shortfall)
    starts = np.vstack([destination.points, points[rewards.argmax()]])
    best = _refined(task, starts, RewardScale.fit(points, rewards))
    return dataclasses.replace(destination, points=best)


def _is_highest(task: RewardFunction, summit: Summit, centre: np.ndarray) -> bool:
    """Whether the reward is no higher twice as far away."""
    beyond = where_defined(task, 2 * summit.point[None] - centre)[0]
    return bool(beyond <= summit.reward and math.dist(summit.point, centre) < FARTHEST / 2)


def _refined(task: RewardFunction, starts: np.ndarray, scale: RewardScale) -> np.ndarray:
    """The best of the peaks (k, 3) at `starts`, each clear of steps in the reward."""
    defined = partial(where_defined, task)
    safe = worst_within(defined, _AROUND)
    points = np.array([climb(safe, start, _SPACING, 2).point for start in starts])
    heights = scale(defined(points))
    if loses_peak(lambda places: scale(defined(places)), points, starts[-1], _MARGIN):
        return starts[-1:]
    order = np.argsort(-heights, kind="stable")
    tied = order[heights[order] >= heights.max() - _TIE]
    # The last start is only the highest sample, which on a plateau may lie at its edge.
    inner = tied[tied < len(starts) - 1]
    return points[inner if len(inner) else tied]


def _spacing(start: np.ndarray, end: np.ndarray) -> float:
    area = 2 * _NEAR * (2 * _NEAR + math.dist(start, end))
    return max(_SPACING, math.sqrt(area / _MAX_SAMPLES))


def _strip(start: np.ndarray, end: np.ndarray, reach: float, spacing: float) -> np.ndarray:
    """A grid (n, 3) over the line from `start` to `end`, and `reach` beyond it on every side."""
    way = complex(*(end - start)[:2])
    along = np.arange(-reach, abs(way) + reach + spacing / 2, spacing)
    across = np.arange(-reach, reach + spacing / 2, spacing)
    places = (along[:, None] + 1j * across).ravel() * np.exp(1j * np.angle(way))
    return start + np.column_stack([places.real, places.imag, np.zeros(len(places))])
