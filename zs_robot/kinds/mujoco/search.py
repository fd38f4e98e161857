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
_PLATEAU_MARGIN, _RIDGE_MARGIN, _CLIFF_MARGINS = 40, 20, (16, 8, 4, 2)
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
    """The point, moved to the best values that are clear of edges."""
    point = _sweep(reward, point, bounds, preferred, _top)
    point = _sweep(reward, point, bounds, preferred, _top_clear_of_cliffs if has_cliffs else _top)
    for feature in np.flatnonzero(has_cliffs & (bounds[0] < bounds[1])).tolist():
        point = _back_along_a_ridge(reward, point, bounds, feature)
    return point


def _sweep(
    reward: Reward,
    point: np.ndarray,
    bounds: np.ndarray,
    preferred: np.ndarray,
    choose: Callable[[np.ndarray, np.ndarray], int],
) -> np.ndarray:
    """The point, moved along each feature in turn to the value that `choose` picks."""
    point = point.copy()
    for feature in np.flatnonzero(bounds[0] < bounds[1]).tolist():
        line = np.append(GRID, [preferred[feature], point[feature]])
        line = np.unique(line.clip(*bounds[:, feature]))
        rewards = reward(along(point, feature, line))
        point[feature] = line[choose(rewards, np.abs(line - preferred[feature]))]
    return point


def _back_along_a_ridge(
    reward: Reward, point: np.ndarray, bounds: np.ndarray, feature: int
) -> np.ndarray:
    """The point, or one as good that is farther from a cliff, with the other features following."""
    margin = _CLIFF_MARGINS[0]
    offsets = np.arange(1 - margin, margin) / len(GRID)

    def nearby(centre: np.ndarray) -> np.ndarray:
        return reward(along(centre, feature, (centre[feature] + offsets).clip(0, 1)))

    rewards = nearby(point)
    rise = max(np.diff(rewards), key=abs)
    if abs(rise) <= np.ptp(rewards) / 2:
        return point
    held, value = bounds.copy(), point[feature] + np.sign(rise) * _RIDGE_MARGIN / len(GRID)
    held[:, feature] = value.clip(*bounds[:, feature])
    moved = _sweep(reward, point.clip(*held), held, point, _top)
    after = nearby(moved)
    as_good = after[margin - 1] > rewards[margin - 1] - _PREFERENCE * abs(rise)
    return moved if as_good and after.min() > rewards.min() + abs(rise) / 2 else point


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
