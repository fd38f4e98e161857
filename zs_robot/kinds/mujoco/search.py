"""The search for a reward's best point. Points are quantiles of the features, from 0 to 1."""

from collections.abc import Callable

import numpy as np
import scipy.ndimage

from zs_robot.fb.on_policy.cosines import GRID

Reward = Callable[[np.ndarray], np.ndarray]
"""From points (n, features) to their rewards (n,)."""

_ROUNDS, _ELITES, _CHILDREN = 16, 24, 192
_PREFERENCE = 0.05  # the cost of a squared distance of 1, as a share of the rewards' spread
# A gait shakes the features, so the best point keeps this many steps of the grid from an edge.
_PLATEAU_MARGIN, _CLIFF_MARGINS = 40, (16, 8, 4, 2)
_CLIFF = 20  # a drop of this many times the one before it


def evolve(
    reward: Reward, starts: np.ndarray, bounds: np.ndarray, preferred: np.ndarray
) -> np.ndarray:
    """The best point by differential evolution, whose steps line up with a narrow ridge.

    Args:
        reward: What to maximise.
        starts: (n, features) the first population.
        bounds: (2, features) the lower and upper limits.
        preferred: (features,) of points that are about as good, the nearest to this one wins.
    """
    rng, points = np.random.default_rng(0), starts.clip(*bounds)
    rewards = reward(points)
    for _ in range(_ROUNDS):
        distances = ((points - preferred) ** 2).sum(1)
        cost = _PREFERENCE * (rewards.max() - np.median(rewards))
        scores = rewards - cost * distances
        elites = np.lexsort((distances, -scores))[:_ELITES]
        points, rewards = points[elites], rewards[elites]
        ranks = (_ELITES * rng.random((3, _CHILDREN)) ** [[2], [1], [1]]).astype(int)
        parents, heads, tails = points[ranks]
        steps = (heads - tails) * np.exp(rng.uniform(-3, 1.2, (_CHILDREN, 1)))
        steps[::3] *= rng.normal(size=steps[::3].shape)  # off the line, to find the ridge's top
        children = (parents + steps).clip(*bounds)
        points, rewards = np.vstack([points, children]), np.append(rewards, reward(children))
    return points[np.lexsort((((points - preferred) ** 2).sum(1), -rewards))[0]]


def polish(
    reward: Reward, point: np.ndarray, bounds: np.ndarray, preferred: np.ndarray, has_cliffs: bool
) -> np.ndarray:
    """The point, moved along each feature to the best value that is clear of edges."""
    point = point.copy()
    for choose in (_top, _top_clear_of_cliffs if has_cliffs else _top):
        for feature in np.flatnonzero(bounds[0] < bounds[1]).tolist():
            line = np.append(GRID, [preferred[feature], point[feature]])
            line = np.unique(line.clip(*bounds[:, feature]))
            rewards = reward(along(point, feature, line))
            point[feature] = line[choose(rewards, np.abs(line - preferred[feature]))]
    return point


def along(point: np.ndarray, feature: int, quantiles: np.ndarray) -> np.ndarray:
    """Copies of `point`, with one feature set to each of the quantiles."""
    points = np.tile(point, (len(quantiles), 1))
    points[:, feature] = quantiles
    return points


def _top(rewards: np.ndarray, distances: np.ndarray) -> int:
    """The index of the best reward. On a plateau, the least distance that is well inside it."""
    depths = scipy.ndimage.distance_transform_cdt(rewards == rewards.max())
    depths = np.where(depths < 0, _PLATEAU_MARGIN, depths.clip(max=_PLATEAU_MARGIN))
    return int(np.lexsort((distances, -depths))[0])


def _top_clear_of_cliffs(rewards: np.ndarray, distances: np.ndarray) -> int:
    """As `_top`, but a little way back from a best reward that lies at a sudden drop."""
    top = _top(rewards, distances)
    gentle, steep = np.sort(rewards[top] - rewards.take([top - 2, top + 2], mode="clip"))
    if 2 <= top < len(rewards) - 2 and steep > _CLIFF * gentle:
        for margin in _CLIFF_MARGINS:
            worst = scipy.ndimage.minimum_filter1d(rewards, 2 * margin + 1, mode="nearest")
            if worst.max() > rewards[top] - steep / 2:
                return _top(worst, np.abs(np.arange(len(rewards)) - top))
    return top
