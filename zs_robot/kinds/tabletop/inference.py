"""Reward inference: from a reward of the object's features to its task vector z_R."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import scipy.ndimage

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.search import Reward, evolve, polish
from zs_robot.kinds.tabletop.backward import Backward, join
from zs_robot.kinds.tabletop.robot import FEATURES
from zs_robot.robots.features import FeatureReward

_REFERENCES = 2048
_INSET = np.array([0.009, 0.009, 0.009, 0.05])  # m and rad from the ranges' ends, of a best pose
_TOP_INSET = 0.0035  # m from the top of the height's range: a held object is stopped 3 mm under it
_LEAST_LIFT = 0.004  # m: a lower best pose is on the table
_CLEARINGS = (0.04, 0.06, 0.09, 0.14, np.inf)  # m round the best pose, where penalties fade out
_PENALISED = 0.3  # of the full depth, whose edges are blurred
_RING = 0.02  # m, the width of the rings round it on which rewards are compared


class InferredTask(NamedTuple):
    """A reward, as the model understands it."""

    task_vector: np.ndarray
    """(d,) z_R."""
    explained_variance: float
    """The share of the reward's variance under ρ that B can represent."""
    best: np.ndarray
    """(4,) the object's x, y, z and yaw at which the reward is highest."""
    asked: np.ndarray
    """(4,) whether the reward depends on each of those."""


class RewardInference:
    """z_R is the regression on B of a cone round the reward's best pose, less its penalties.

    The reward itself will not do: where it is flat, nothing would lead the object to its best pose,
    and beside a deep penalty nothing would be left of the rest.
    """

    def __init__(self, backward: Backward) -> None:
        self._backward, self._span = backward, backward.upper - backward.lower
        self._references = np.random.default_rng(0).random((_REFERENCES, 4))
        self._grid = np.stack(np.meshgrid(*backward.cells.T, indexing="ij"), -1)
        inset = _INSET * [*[backward.scale] * 3, 1] / self._span
        self._bounds = np.array([inset * [1, 1, 0, 1], 1 - inset])
        self._bounds[1, 2] *= backward.robot.graspable
        self._highest = max(1 - _TOP_INSET / self._span[2], 0) * backward.robot.graspable

    def goal(self, position: np.ndarray, yaw: float | None) -> InferredTask:
        """z_R for a position (3,) and, unless it is None, a yaw up to the object's symmetry."""
        order = 0 if yaw is None else self._backward.robot.symmetry
        best, asked = np.append(position, yaw or 0.0), np.array([True, True, True, order > 0])
        return InferredTask(self._task_vector(best, order, 0.0), 1.0, best, asked)

    def penalised(self, task_vector: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Whether z_R penalises each of points (n, k, 2 or more)."""
        tasks = self._backward.describe(task_vector)
        return self._backward.read(tasks.maps, tasks.rows.repeat(len(points)), points) > _PENALISED

    def infer(
        self,
        reward: FeatureReward,
        names: Collection[str],
        start: np.ndarray,
        guide: FeatureReward | None = None,
    ) -> InferredTask:
        """z_R for a reward of the named features. Ties go to the least motion from `start`.

        Args:
            reward: Its values must be finite.
            names: The features that it depends on.
            start: (4,) the object's pose now.
            guide: For a reward with steps, a smooth version that leads the search to a narrow one.
        """
        backward, at = self._backward, self._on_quantiles(reward)
        asked = np.isin(FEATURES, [*names])
        here = (start - backward.lower) / self._span
        here = np.append(here[:3], here[3] % 1).clip(0, 1)
        preferred = (here * [1, 1, 0, 1]).clip(*self._bounds)
        bounds = np.where(asked, self._bounds, preferred)
        found = self._search(at, guide, bounds, preferred)
        if found is None and asked[2]:
            bounds[1, 2] = self._highest
            found = self._search(at, guide, bounds, preferred)
        if found is None:
            ranges = zip(FEATURES, *backward.lower + bounds * self._span, strict=True)
            searched = [
                f"{x} from {low:.3g} to {high:.3g}" for x, low, high in ranges if x in names
            ]
            raise InputError(
                f"the reward is constant wherever the object can go: {', '.join(searched)} "
                "(it is kept clear of the ends of its area)"
            )
        found[2] *= found[2] * self._span[2] > _LEAST_LIFT * backward.scale

        best = backward.lower + found * self._span
        distances = np.linalg.norm(self._grid - best[:2], axis=-1) / backward.scale
        depths = self._depths(at, found, here, distances)
        for clearing in _CLEARINGS:  # the least with which the penalties leave the peak in place
            penalties = backward.penalties(depths[None] * (2 * distances / clearing - 1).clip(0, 1))
            task_vector = self._task_vector(best, int(asked[3]), penalties)
            if np.allclose(backward.describe(task_vector).peaks[0, :2], best[:2], atol=0.001):
                break
        return InferredTask(task_vector, self._explained_variance(at), best, asked)

    def _search(
        self, at: Reward, guide: FeatureReward | None, bounds: np.ndarray, preferred: np.ndarray
    ) -> np.ndarray | None:
        """The best pose (4,) as shares of the ranges, or None if the reward is constant."""
        starts = np.vstack([preferred, self._references])
        if guide:
            found = evolve(self._on_quantiles(guide), starts[:512], bounds, preferred)
            starts = np.vstack([found, starts])
        found = polish(at, evolve(at, starts, bounds, preferred), bounds, preferred, bool(guide))
        return found if np.ptp(at(np.vstack([found, starts.clip(*bounds)]))) else None

    def _task_vector(
        self, best: np.ndarray, order: int, penalties: np.ndarray | float
    ) -> np.ndarray:
        backward, (x, y, z, yaw) = self._backward, best[:, None]
        planes = backward.plane_cones(np.column_stack([x, y]), penalties)
        return join(planes, backward.height_cones(z), backward.yaw_cones(yaw, np.array([order])))[0]

    def _depths(
        self, at: Reward, best: np.ndarray, here: np.ndarray, distances: np.ndarray
    ) -> np.ndarray:
        """A map (cells, cells) from 0 to 1 of the places that are to be kept out of.

        They are worse than the start, and than others as near to the best pose, by about as much
        as there is to gain. The map is a cell wider than they are.
        """
        cells = (self._grid - self._backward.lower[:2]) / self._span[:2]
        points = np.vstack([best, here, np.tile(best, (distances.size, 1))])
        points[2:, :2] = cells.reshape(-1, 2).clip(0, 1)
        top, first, *_ = rewards = at(points)
        rewards = rewards[2:].reshape(distances.shape)
        spread = top - np.quantile(rewards, 0.75)
        gain = np.clip(top - first, spread, 3 * spread) if spread > 0 else top - first
        rings = (distances / _RING).astype(int)
        highest = scipy.ndimage.maximum(rewards, rings, np.arange(rings.max() + 1))[rings]
        deficits = np.minimum(highest, top - gain) - rewards
        depths = (2 * deficits.clip(0, gain) / gain - 1).clip(0, 1) if gain > 0 else deficits > 0
        return scipy.ndimage.maximum_filter(depths, 3)

    def _explained_variance(self, at: Reward) -> float:
        """B is a sum of functions of the place, of the height and of the yaw, so its fit is too."""
        first, second = np.split(self._references, 2)
        rewards = at(first)
        if not (size := np.ptp(rewards)):
            return 0.0
        # Sobol's first-order indices: the covariance with points that share only those features.
        groups = np.array([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], bool)
        centred, others = (rewards - rewards.mean()) / size, at(second)
        shared = sum((at(np.where(group, first, second)) - others) / size for group in groups)
        return float(np.clip((centred * shared).mean() / centred.var(), 0, 1))

    def _on_quantiles(self, reward: FeatureReward) -> Reward:
        """The reward as a function of shares (n, 4) of the features' ranges."""

        def at(shares: np.ndarray) -> np.ndarray:
            values = self._backward.lower + shares * self._span
            rewards = reward(dict(zip(FEATURES, values.T, strict=True)))
            if not np.isfinite(rewards).all():
                raise InputError("the reward is not finite everywhere in the features' ranges")
            return rewards / 8  # so that no difference overflows

        return at
