"""Reward inference: from a reward of the features to its task vector z_R."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
import scipy.ndimage

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.backward import GRID, PAIR_MODES, Backward
from zs_robot.kinds.mujoco.projection import NEUTRAL_WEIGHT, project
from zs_robot.robots.features import FeatureReward

REFERENCES = 4096
_ROUNDS, _ELITES, _CHILDREN = 6, 16, 16
_GOOD_ENOUGH = 0.02  # of the best reward's gain over the median
_MARGIN = 40  # steps of the grid to keep inside a plateau, since a gait shakes the features
_LEAST_WEIGHT = 0.6  # so that a term in small units, such as a height, is not lost beside a speed
_PLANE = (np.arange(12) + 0.5) / 12
_PEAK_TOLERANCE = 0.008  # quantiles


class InferredTask(NamedTuple):
    """A reward, as the model understands it."""

    task_vector: np.ndarray
    """(d,) z_R."""
    explained_variance: float
    """The share of the reward's variance over the reference states that B can represent."""


class RewardInference:
    """Regresses a reward on B, along the lines and planes through the reward's best point.

    Over all of ρ, regression would not see a product of narrow bumps, which is nearly 0 everywhere.
    """

    def __init__(self, backward: Backward) -> None:
        self._backward, self._space = backward, backward.space
        count = len(self._space.names)
        self._neutral = self._space.quantiles(self._space.neutral)
        self._references = np.random.default_rng(0).random((REFERENCES, count))
        self._embedded = backward(self._references.astype(np.float32))
        self._embedded -= self._embedded.mean(0)
        self._precision = np.linalg.inv(self._embedded.T @ self._embedded)

    def neutral(self) -> np.ndarray:
        """The task vector that asks for every neutral value and nothing else."""
        return self.goal({})

    def goal(self, values: Mapping[str, float]) -> np.ndarray:
        """The task vector of a cone around these features' values."""
        space = self._space
        asked = np.isin(space.names, [*values])
        point = np.array(
            [values.get(*entry) for entry in zip(space.names, space.neutral, strict=True)]
        )
        point = point.clip(space.lower, space.upper)
        distances = np.abs(space.values(GRID[:, None]) - point).T
        slices = np.exp(-4 * distances / distances.max(1, keepdims=True)) * asked[:, None]
        weights = np.where(asked, 1, NEUTRAL_WEIGHT * space.has_neutral)
        joint = np.zeros(self._backward.mixing.shape[:2])
        return self._project(space.quantiles(point), slices, weights, joint)

    def infer(
        self, reward: FeatureReward, names: Collection[str], speed_scale: float = 1.0
    ) -> InferredTask:
        """z_R for a reward of the named features. `speed_scale` narrows the velocities' ranges."""
        space = self._space
        shares = np.where(space.is_velocity, speed_scale, 1)
        bounds = space.quantiles(
            space.neutral + shares * ([space.lower, space.upper] - space.neutral)
        )

        def at(quantiles: np.ndarray) -> np.ndarray:
            rewards = reward(dict(zip(space.names, space.values(quantiles).T, strict=True)))
            if not np.isfinite(rewards).all():
                raise InputError("the reward is not finite everywhere in the features' ranges")
            return rewards / 2  # so that no difference overflows

        used, rewards = np.isin(space.names, [*names]), at(self._references)
        best = self._search(at, used, bounds)
        slices = np.zeros((len(used), len(GRID)))
        slices[used] = [at(_line(best, feature, GRID)) for feature in np.flatnonzero(used)]
        ranges = np.ptp(slices, axis=1)
        if not ranges.any():
            raise InputError(
                "the reward is constant in the features' ranges, so it asks for nothing"
            )
        slices = (slices - slices.min(1, keepdims=True)) / np.where(ranges, ranges, 1)[:, None]
        slices = self._peaked_at(best, slices)
        weights = np.where(
            ranges,
            (ranges / ranges.max()).clip(min=_LEAST_WEIGHT),
            NEUTRAL_WEIGHT * space.has_neutral,
        )

        joint = self._joint_coefficients(at, best, ranges)
        plain = self._project(best, slices, weights, 0 * joint)
        candidates = np.array(
            [
                *(self._project(best, slices, weights, share * joint) for share in (1, 0.5, 0.25)),
                plain,
            ]
        )
        peaks = GRID[self._backward.peak(candidates)][:, weights > 0]
        faithful = np.abs(peaks - peaks[-1]).max(1) < _PEAK_TOLERANCE
        return InferredTask(candidates[faithful.argmax()], self._explained_variance(rewards))

    def _search(
        self, at: Callable[[np.ndarray], np.ndarray], used: np.ndarray, bounds: np.ndarray
    ) -> np.ndarray:
        """The best point's quantiles, by the cross-entropy method. Ties go to the most neutral."""
        rng = np.random.default_rng(0)
        points = np.where(
            used, bounds[0] + self._references * (bounds[1] - bounds[0]), self._neutral
        )
        points[0] = self._neutral
        rewards = at(points)
        usual = np.median(rewards)
        for spread in np.geomspace(0.2, 0.02, _ROUNDS):
            enough = rewards.max() - _GOOD_ENOUGH * (rewards.max() - usual)
            strangeness = ((points - self._neutral) ** 2).sum(1)
            elites = np.lexsort((strangeness, -rewards.clip(max=enough)))[:_ELITES]
            children = points[elites].repeat(_CHILDREN, 0)
            children = (children + spread * used * rng.normal(size=children.shape)).clip(*bounds)
            kept = np.append(elites, rewards.argmax())
            points, rewards = (
                np.vstack([points[kept], children]),
                np.append(rewards[kept], at(children)),
            )

        best = points[0]
        for feature in 2 * [*np.flatnonzero(used)]:
            line = np.append(GRID, self._neutral[feature]).clip(*bounds[:, feature])
            line.sort()
            rewards = at(_line(best, feature, line))
            depths = scipy.ndimage.distance_transform_cdt(
                np.pad(rewards == rewards.max(), 1, "edge")
            )[1:-1]
            depths = np.where(depths < 0, _MARGIN, depths.clip(max=_MARGIN))
            best[feature] = line[np.lexsort((np.abs(line - self._neutral[feature]), -depths))[0]]
        return best

    def _peaked_at(self, best: np.ndarray, slices: np.ndarray) -> np.ndarray:
        """The slices, folded down where they rise above the best point, as past a speed limit."""
        tops = np.array(
            [np.interp(point, GRID, row) for point, row in zip(best, slices, strict=True)]
        )
        return -np.abs(slices - tops[:, None])

    def _joint_coefficients(
        self, at: Callable[[np.ndarray], np.ndarray], best: np.ndarray, ranges: np.ndarray
    ) -> np.ndarray:
        """(pairs, k) the regression on each pair's joint features, in its plane through `best`."""
        mixing, cosines = self._backward.mixing, self._backward.cosines(_PLANE)[:, :PAIR_MODES]
        joint = np.zeros(mixing.shape[:2])
        for index, pair in enumerate(self._space.pairs):
            if ranges[pair].all():
                points = np.tile(best, (len(_PLANE) ** 2, 1))
                points[:, pair] = np.stack(np.meshgrid(_PLANE, _PLANE, indexing="ij"), -1).reshape(
                    -1, 2
                )
                plane = at(points).reshape(len(_PLANE), -1)
                plane = (plane - plane.min()) / max(np.ptp(plane), ranges.max())
                joint[index] = mixing[index] @ (cosines.T @ plane @ cosines).ravel() / plane.size
        return joint

    def _project(self, *task: np.ndarray) -> np.ndarray:
        return project(self._backward, *(part[None] for part in task))[0]

    def _explained_variance(self, rewards: np.ndarray) -> float:
        if not np.ptp(rewards):
            return 0.0
        centred = (rewards - rewards.min()) / np.ptp(rewards)
        centred -= centred.mean()
        moments = centred.astype(np.float32) @ self._embedded
        fitted, chance = (
            moments @ self._precision @ moments / (centred @ centred),
            len(moments) / REFERENCES,
        )
        return float(np.clip((fitted - chance) / (1 - chance), 0, 1))


def _line(point: np.ndarray, feature: int, quantiles: np.ndarray) -> np.ndarray:
    """Copies of `point`, with one feature set to each of the quantiles."""
    points = np.tile(point, (len(quantiles), 1))
    points[:, feature] = quantiles
    return points
