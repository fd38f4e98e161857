"""Reward inference: from a reward of the features to its task vector z_R."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from zs_robot.arrays import Array, norm
from zs_robot.errors import InputError
from zs_robot.fb.on_policy.cosines import GRID, PAIR_MODES
from zs_robot.fb.tracing import TracedFunction
from zs_robot.kinds.mujoco.backward import Backward
from zs_robot.kinds.mujoco.projection import NEUTRAL_WEIGHT, coefficients, gait_weights, project
from zs_robot.kinds.mujoco.search import Reward, along, evolve, polish
from zs_robot.robots.features import FeatureReward

REFERENCES = 4096
RECORDED = "recorded_states"
"""The name, among a model's weights, of the quantiles of any states from recordings."""
_FEW_STARTS = 512  # for a search that has a slope or a good point to begin with
_ROUNDING, _ROUNDED_VALUES = 1e-14, 32  # its errors are this small, and take fewer values than this
_LEAST_WEIGHT = 0.6  # so that a term in small units, such as a height, is not lost beside a speed
_RAISED = 0.08  # the quantile above which a foot is raised
_FOOT_UP_SHARES = {"vx": 0.25, "vy": 0.25, "wz": 0.4, "pitch": 0.5, "roll": 0.5}  # of the ranges
_PLANE = (np.arange(12) + 0.5) / 12
_PEAK_TOLERANCE = 0.005  # quantiles


class InferredTask(NamedTuple):
    """A reward, as the model understands it."""

    task_vector: np.ndarray
    """(d,) z_R."""
    explained_variance: float
    """The share of the reward's variance over the reference states that B can represent."""
    limited_for_balance: bool
    """Whether the best point was given up, because the robot would topple there."""
    limited_to_recordings: bool
    """Whether the best point was given up, because the recorded states do not reach it."""


class RewardInference:
    """Regresses a reward on B, along the lines and planes through the reward's best point.

    Over all of ρ, regression would not see a product of narrow bumps, which is nearly 0 everywhere.
    With `recorded` quantiles (n, features), the best point is sought only as far as those reach,
    and the explained variance is that over them.
    """

    def __init__(self, backward: Backward, recorded: np.ndarray | None = None) -> None:
        self._backward, self._space = backward, backward.space
        count = len(self._space.names)
        self._neutral = self._space.quantiles(self._space.neutral)
        self._references = np.random.default_rng(0).random((REFERENCES, count))
        self._embedded = backward(self._references.astype(np.float32))
        self._embedded -= self._embedded.mean(0)
        self._precision = np.linalg.inv(self._embedded.T @ self._embedded)
        self._recorded, self._reach = recorded, np.array([[0.0], [1.0]])
        if recorded is not None:
            reached = np.vstack([recorded, self._neutral])
            self._reach = np.array([reached.min(0), reached.max(0)])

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
        weights = np.where(asked, 1, NEUTRAL_WEIGHT * space.has_neutral)
        joint = np.zeros(self._backward.mixing.shape[:2])
        slices = self._cones(point) * asked[:, None]
        return self._project(space.quantiles(point), slices, weights, joint)

    def traced_goal(self, rows: list[int]) -> TracedFunction:
        """`goal` as a quick function of an array of these features' values."""
        space, backward = self._space, self._backward
        select, scales = np.eye(len(space.names))[rows], gait_weights(space)
        held = NEUTRAL_WEIGHT * space.has_neutral * scales * (1 - select.sum(0))
        rest = held[:, None] * coefficients(backward, self._neutral, np.zeros(len(GRID)))
        no_joint = np.zeros(backward.dimension - rest.size)

        def goal(values: Array) -> Array:
            values = values.clip(space.lower[rows], space.upper[rows])
            best = space.quantiles(values[None] @ select) @ select.T
            asked = coefficients(backward, best[0], self._cones(values, rows))
            single = ((select * scales).T @ asked + rest).reshape(1, -1)
            return np.concatenate([(single / norm(single))[0], no_joint])

        return TracedFunction(goal, [space.neutral[rows]])

    def infer(
        self,
        reward: FeatureReward,
        names: Collection[str],
        speed_scale: float = 1.0,
        guide: FeatureReward | None = None,
    ) -> InferredTask:
        """z_R for a reward of the named features.

        Args:
            reward: Its values must be finite.
            names: The features that it depends on.
            speed_scale: The share of the velocities' ranges within which B·z peaks.
            guide: For a reward with steps, a smooth version that leads the search to a narrow one.
        """
        space, at = self._space, self._on_quantiles(reward)
        used, rewards = np.isin(space.names, [*names]), at(self._references)
        best = self._best_point(at, used, guide)
        slices = _slices(at, best, used)
        ranges = np.ptp(slices, axis=1)
        if not ranges.any():
            raise InputError(
                "the reward is constant in the features' ranges, so it asks for nothing"
            )
        best = np.where(ranges, best, self._neutral)
        scaled = np.where(space.is_velocity, speed_scale, 1)
        shares = self._stable_shares(at, best, scaled)
        stable = self._bounds(shares)
        bounds = stable.clip(*self._reach)
        allowed = self._best_within(at, best, np.where(ranges, bounds, best), guide is not None)
        unstable = not np.array_equal(best.clip(*stable), best.clip(*self._bounds(scaled)))
        unrecorded = not np.array_equal(best.clip(*stable), best.clip(*bounds))

        slices = (slices - slices.min(1, keepdims=True)) / np.where(ranges, ranges, 1)[:, None]
        cones = self._cones(space.values(allowed))
        slices = np.where((allowed == best)[:, None], slices, cones)
        ranges *= shares > 0  # a foot that stays down must be free to step
        weights = np.where(
            ranges,
            (ranges / (ranges.max() or 1)).clip(min=_LEAST_WEIGHT),
            NEUTRAL_WEIGHT * space.has_neutral,
        )
        joint = self._joint_coefficients(at, best, ranges)
        task_vector = self._peaking_at(allowed, slices, cones, weights, joint)
        return InferredTask(
            task_vector, self._explained_variance(at, rewards), unstable, unrecorded
        )

    def _on_quantiles(self, reward: FeatureReward) -> Reward:
        """The reward as a function of quantiles."""
        space = self._space

        def at(quantiles: np.ndarray) -> np.ndarray:
            rewards = reward(dict(zip(space.names, space.values(quantiles).T, strict=True)))
            if not np.isfinite(rewards).all():
                raise InputError("the reward is not finite everywhere in the features' ranges")
            return rewards / 2  # so that no difference overflows

        return at

    def _best_point(self, at: Reward, used: np.ndarray, guide: FeatureReward | None) -> np.ndarray:
        """The quantiles of the best point in the whole ranges. Ties go to the most neutral."""
        neutral = self._neutral
        bounds = np.where(used, [[0], [1]], neutral)
        starts = np.vstack([neutral, self._references])
        if guide:
            found = evolve(self._on_quantiles(guide), starts[:_FEW_STARTS], bounds, neutral)
            starts = np.vstack([found, starts])
        found = evolve(at, starts, bounds, neutral)
        return polish(at, found, bounds, neutral, has_cliffs=guide is not None)

    def _bounds(self, shares: np.ndarray) -> np.ndarray:
        """(2, features) the quantiles of these shares of the ranges, about the neutral values."""
        space = self._space
        limits = space.neutral + shares * ([space.lower, space.upper] - space.neutral)
        return np.where(shares < 1, space.quantiles(limits), [[0], [1]])

    def _stable_shares(self, at: Reward, best: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The shares of the ranges, narrowed so that a walking robot keeps its balance.

        Either one foot is raised while the body is slow and nearly level, or none is.
        """
        space = self._space
        raised = np.flatnonzero(space.is_foot & (best > _RAISED))
        if not (len(raised) and space.is_velocity.any()):
            return shares
        stances = np.tile(shares, (len(raised) + 1, 1))
        stances[:-1] = stances[:-1].clip(max=[_FOOT_UP_SHARES.get(x, 1) for x in space.names])
        stances[:, raised] = np.eye(len(raised) + 1, len(raised))
        return stances[at(np.array([best.clip(*self._bounds(x)) for x in stances])).argmax()]

    def _best_within(
        self, at: Reward, best: np.ndarray, bounds: np.ndarray, has_cliffs: bool
    ) -> np.ndarray:
        """The best point within narrower bounds. Ties go to the nearest to `best`."""
        nearest = best.clip(*bounds)
        if np.array_equal(nearest, best):
            return best
        spread = bounds[0] + self._references[:_FEW_STARTS] * (bounds[1] - bounds[0])
        found = evolve(at, np.vstack([nearest, spread]), bounds, nearest)
        return polish(at, found, bounds, nearest, has_cliffs)

    def _cones(self, values: Array, rows: list[int] | slice = slice(None)) -> Array:
        """(rows, grid) slices along these features that peak at these values."""
        distances = np.abs(self._space.values(GRID[:, None]).T[rows] - values[:, None])
        return np.exp(distances * (-4 / np.maximum(distances[:, :1], distances[:, -1:])))

    def _peaking_at(
        self,
        best: np.ndarray,
        slices: np.ndarray,
        cones: np.ndarray,
        weights: np.ndarray,
        joint: np.ndarray,
    ) -> np.ndarray:
        """The task vector with as much of the slices and the joint part as leaves its peak at best.

        A few cosines ripple beside a step, and a ripple can rise above the best point.
        """
        plain = self._project(best, slices, weights, 0 * joint)
        misses = np.abs(GRID[self._backward.peak(plain[None])[0]] - best)
        slices = np.where(((misses > _PEAK_TOLERANCE) & slices.any(1))[:, None], cones, slices)
        candidates = np.array(
            [self._project(best, slices, weights, share * joint) for share in (1, 0.5, 0.25, 0)]
        )
        peaks = GRID[self._backward.peak(candidates)][:, weights > 0]
        return candidates[(np.abs(peaks - peaks[-1]).max(1) < _PEAK_TOLERANCE).argmax()]

    def _joint_coefficients(self, at: Reward, best: np.ndarray, ranges: np.ndarray) -> np.ndarray:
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

    def _explained_variance(self, at: Reward, rewards: np.ndarray) -> float:
        if not np.ptp(rewards):
            return 0.0
        centred = (rewards - rewards.min()) / np.ptp(rewards)
        centred -= centred.mean()
        moments = centred.astype(np.float32) @ self._embedded
        if self._recorded is not None:
            actual = (at(self._recorded) - rewards.min()) / np.ptp(rewards)
            errors = actual - self._backward(self._recorded) @ (self._precision @ moments)
            return float(max(0, 1 - errors.var() / actual.var())) if np.ptp(actual) else 0.0
        fitted, chance = (
            moments @ self._precision @ moments / (centred @ centred),
            len(moments) / REFERENCES,
        )
        return float(np.clip((fitted - chance) / (1 - chance), 0, 1))


def _slices(at: Reward, point: np.ndarray, used: np.ndarray) -> np.ndarray:
    """(features, grid) the reward along each feature. It is 0 where only rounding varies it."""
    slices = np.zeros((len(used), len(GRID)))
    for feature in np.flatnonzero(used).tolist():
        line = at(along(point, feature, GRID))
        rounding = _ROUNDING * max(np.abs(line).max(), len(np.unique(line)) < _ROUNDED_VALUES)
        slices[feature] = line * (np.ptp(line) > rounding)
    return slices
