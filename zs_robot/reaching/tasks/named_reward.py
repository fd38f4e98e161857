"""Formulas, functions and samples over any of a robot's features, behind one interface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from zs_robot.errors import InputError
from zs_robot.reaching.tasks.local_fit import NEIGHBOURS, LocalFit
from zs_robot.reaching.tasks.search import Reward
from zs_robot.robots.features import POSITION, Feature, FeatureReward
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.sampled_reward import SampledReward
from zs_robot.tasks.types import RewardFunction, RewardSamples

Values = Mapping[str, np.ndarray]
"""Each feature's values (n,), by name."""

_MOST_KEPT = 100_000  # samples
_STEP, _FEWEST = 2.5, 16  # the ratio of two successive drops that is a step, after so many drops
_LOWEST = -1e300
_PADDING = 0.25  # of the samples' extent, over which their reward falls off beyond them
_TIP_HEIGHT, _TIP_SLOPE = 0.02, 5.0  # of a reward's range; and of that for each metre


class Situation(NamedTuple):
    """The context in which a reward's best states are sought."""

    state: np.ndarray | None = None
    """An arm's joints or a base's pose, if known."""
    conditions: tuple[Formula, ...] = ()
    """The constraint in force."""


class Origin(NamedTuple):
    """The task that an objective encodes, and the constraint under which it does."""

    task: Formula | RewardSamples
    conditions: tuple[Formula, ...]

    @staticmethod
    def of(task: object, situation: Situation) -> "Origin | None":
        """The origin, if the task is cheap to pass between processes."""
        if isinstance(task, Formula) or (
            isinstance(task, RewardSamples) and len(task.rewards) <= _MOST_KEPT
        ):
            return Origin(task, situation.conditions)
        return None


@dataclass(frozen=True)
class NamedReward:
    """A reward of the `features` that it depends on. Where it is undefined, it is very low."""

    features: tuple[Feature, ...]
    function: FeatureReward
    guide: FeatureReward | None = None
    """The reward with slopes towards its thresholds and narrow peaks, if that is known."""

    @property
    def names(self) -> set[str]:
        """The names of `features`."""
        return {feature.name for feature in self.features}

    def __call__(self, values: Values) -> np.ndarray:
        """The rewards (n,)."""
        return _finite(self.function(values))

    def guided(self, values: Values) -> np.ndarray:
        """The rewards (n,) of `guide`, or else the true ones."""
        return _finite((self.guide or self.function)(values))

    def checked(self, values: Values) -> np.ndarray:
        """The rewards (n,), or an InputError if one of them is not finite."""
        rewards = self.function(values)
        for row in np.flatnonzero(~np.isfinite(rewards))[:1]:
            place = ", ".join(f"{one.name} = {values[one.name][row]:.3g}" for one in self.features)
            raise InputError(f"the reward is not finite at {place}")
        return rewards

    def cautious(self, values: Values, margins: Mapping[str, float]) -> np.ndarray:
        """The mean (n,) of the reward, and of its least when any one feature is a margin off.

        Its peak keeps that margin from a step in the reward. `margins` has one for each unit.
        """
        shifted, count = {}, 1 + 2 * len(self.features)
        for row, (name, unit, *_) in enumerate(self.features):
            copies = np.empty((count, len(values[name])))
            copies[:] = values[name]
            copies[2 * row + 1] += margins.get(unit, 0.0)
            copies[2 * row + 2] -= margins.get(unit, 0.0)
            shifted[name] = copies.ravel()
        rewards = self.function(shifted).reshape(count, -1)
        return _finite(rewards[0] / 2 + np.fmin.reduce(rewards) / 2)


def reward_of(
    task: Formula | RewardFunction | RewardSamples,
    features: Sequence[Feature],
    dimensions: int,
    constrained: bool,
) -> NamedReward | RewardFunction | RewardSamples:
    """The task as a `NamedReward`, or as a function or samples of the position if that is all.

    The position has `dimensions` coordinates. A height is ignored if it is not one of them.
    A `constrained` formula is always a `NamedReward`, since its best point may be forbidden.
    """
    names, position = [feature.name for feature in features], set(POSITION[:dimensions])
    if isinstance(task, Formula):
        bound = task.bind(names)
        if bound.names <= position and not constrained:
            return RewardFunction(bound, sorted(bound.names))
        used = tuple(feature for feature in features if feature.name in bound.names)
        return NamedReward(used, bound.unchecked, bound.blurred)
    given = set(POSITION if task.features is None else task.features)
    for name in sorted(given - {*names, *POSITION}):
        raise InputError(f"there is no feature '{name}': use {', '.join(names)}")
    if not (used := tuple(feature for feature in features if feature.name in given)):
        raise InputError(f"the reward depends on no feature: use some of {', '.join(names)}")
    if isinstance(task, RewardFunction):
        if given <= set(POSITION):
            return task
        if not given <= set(names):
            raise InputError(f"there is no feature 'z': use {', '.join(names)}")
        return NamedReward(used, task.of)
    if task.positions is not None and position <= given:
        return task
    return NamedReward(used, _SmoothSamples(used, task))


def of_position(reward: Reward, best: np.ndarray, features: tuple[Feature, ...]) -> NamedReward:
    """An interpolated reward of the position, with its `best` points (k, 3) made the highest."""
    tip = float(reward(best).max()) + _TIP_HEIGHT
    return NamedReward(features, partial(_with_tips, reward, best, tip))


def usual_range(best: float, rewards: np.ndarray) -> float:
    """The median by which `rewards` differ from `best`, or 0 if none does.

    If most of them lie beyond a step, under a deep penalty, it is the greatest drop before that.
    """
    drops = np.sort(np.abs(best / 2 - rewards / 2))  # halved, so that they cannot overflow
    drops = drops[drops > 0]
    lower = drops[_FEWEST : len(drops) // 2 + 1]
    before_steps = lower[:-1][lower[1:] / _STEP > lower[:-1]]
    return 2 * float(before_steps.min(initial=np.median(drops))) if len(drops) else 0.0


def points_of(values: Values) -> np.ndarray:
    """The positions (n, 3) in the values of a robot's features. A base's have z = 0."""
    return np.array([values["x"], values["y"], values["z"] if "z" in values else 0 * values["x"]]).T


def _with_tips(reward: Reward, tips: np.ndarray, height: float, values: Values) -> np.ndarray:
    points = points_of(values)
    distances = np.linalg.norm(points[:, None] - tips, axis=2).min(1)
    return np.maximum(reward(points), height - _TIP_SLOPE * distances)


def _finite(rewards: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(rewards), rewards, _LOWEST)


class _SmoothSamples:
    """Interpolated samples, with a Gaussian process round the best one for a peak between them."""

    def __init__(self, features: tuple[Feature, ...], samples: RewardSamples) -> None:
        self._names = [feature.name for feature in features]
        columns = {name: samples.features[name] for name in self._names}
        points = np.column_stack([*columns.values()])
        extents = np.ptp(points, axis=0)
        self._extents = np.where(extents > 0, extents, 1.0)
        lowest, spans = points.min(0) - _PADDING * self._extents, (1 + 2 * _PADDING) * self._extents
        self._field = SampledReward(
            self._names,
            lambda shares: lowest + shares * spans,
            RewardSamples(columns, samples.rewards),
        )
        self._kept = [self._names.index(name) for name in self._field.names]
        rewards = samples.rewards / 2 - samples.rewards.max() / 2
        points, rewards = self._scaled(columns), 1 - rewards / rewards.min()
        self._best = points[rewards.argmax()]
        distances = np.linalg.norm(points - self._best, axis=1)
        rows = distances.argsort(kind="stable")[:NEIGHBOURS]
        self._fit, self._radius = LocalFit(points[rows], rewards[rows]), distances[rows[-1]]
        if len(np.unique(rewards[rows])) <= 3 or self._fit.misleads(1.0, 1.0):
            self._radius = 0.0

    def __call__(self, values: Values) -> np.ndarray:
        rewards, points = 1 + self._field(values), self._scaled(values)
        near = np.linalg.norm(points - self._best, axis=1) < self._radius
        if near.any():
            rewards[near] = np.maximum(rewards[near], self._fit.lower_bound(points[near]))
        return rewards

    def _scaled(self, values: Values) -> np.ndarray:
        return np.column_stack([values[self._names[k]] / self._extents[k] for k in self._kept])
