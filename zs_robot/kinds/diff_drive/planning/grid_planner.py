"""The cheapest route over a grid of what the base has seen. The unseen counts as free."""

import numpy as np
import scipy.ndimage
import scipy.sparse
import scipy.sparse.csgraph

from zs_robot.kinds.diff_drive.tasks.reward_map import RewardMap

CELL = 0.05  # m, at least
_MAX_CELLS = 100_000
_FARTHEST = 25.0  # m; a farther target is drawn in
_MOVES = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])
_TIGHTEST, _COMFORT = 0.01, 0.15  # m beyond the berth: passable; no dearer than open floor
_CRAMPED, _UNWANTED = 4.0, 40.0  # metres of detour for one at the tightest; at a reward of −1
_ESCAPE = 0.15  # m around the start, where the base may be too near to things already
_SHORTFALL = 1000.0  # metres of detour that are worth ending one nearer to the target


def plan_route(
    reward_map: RewardMap, start: np.ndarray, target: np.ndarray, margin: float
) -> np.ndarray:
    """Points (n, 3) from `start` to as near `target` as can be, within `margin` of their box."""
    target = start + (target - start) / max(1.0, float(np.linalg.norm(target - start)) / _FARTHEST)
    lower, upper = np.minimum(start, target)[:2] - margin, np.maximum(start, target)[:2] + margin
    cell = max(CELL, float(np.sqrt((upper - lower).prod() / _MAX_CELLS)))
    axes = [np.arange(low, high, cell) for low, high in zip(lower, upper, strict=True)]
    grid = np.stack(np.meshgrid(*axes, [0.0], indexing="ij"), -1)[:, :, 0]
    points, from_start = grid.reshape(-1, 3), np.linalg.norm(grid - start, axis=-1)
    costs = _costs(reward_map, grid, from_start < _ESCAPE)
    forbidden = reward_map.is_forbidden(points).reshape(costs.shape)
    way_out = from_start[~forbidden].min(initial=np.inf)  # of a keep-out that holds the start
    barred = scipy.ndimage.binary_dilation(forbidden) & (from_start > way_out + _ESCAPE)
    costs[barred if reward_map.is_forbidden(start[None])[0] else barred | forbidden] = np.inf
    first = int(from_start.argmin())
    totals, parents = scipy.sparse.csgraph.dijkstra(
        _graph(costs), indices=first, return_predecessors=True
    )
    rows = [int((cell * totals + _SHORTFALL * np.linalg.norm(points - target, axis=1)).argmin())]
    while rows[-1] != first:
        rows.append(parents[rows[-1]])
    return points[rows[::-1]]


def _costs(reward_map: RewardMap, grid: np.ndarray, at_start: np.ndarray) -> np.ndarray:
    """Of a metre through each cell. It is infinite where the base cannot be, and at the rim."""
    points, shape, berth = (
        grid.reshape(-1, 3),
        grid.shape[:2],
        reward_map.obstacle_map.base.standoff,
    )
    room = reward_map.obstacle_map.distances(points, berth + _COMFORT).reshape(shape) - berth
    unwanted = -reward_map.preferences(points).clip(-2, 0).reshape(shape)
    # The rim of a keep-out is dear too, and its inside dearer, so that routes do not graze it.
    unwanted = (unwanted + scipy.ndimage.maximum_filter(unwanted, 7)) / 2
    costs = 1 + _CRAMPED * (1 - room / _COMFORT) ** 2 + _UNWANTED * unwanted
    costs[room < np.where(at_start, -berth / 2, _TIGHTEST)] = np.inf
    return np.pad(costs[1:-1, 1:-1], 1, constant_values=np.inf)


def _graph(costs: np.ndarray) -> scipy.sparse.csr_array:
    """Moves from each cell to its eight neighbours, priced in cells."""
    cells = np.arange(costs.size, dtype=np.int32)
    ends = (cells[:, None] + (_MOVES @ [costs.shape[1], 1]).astype(np.int32)).clip(
        0, costs.size - 1
    )
    prices = costs.ravel()[ends] * np.hypot(*_MOVES.T)
    starts = np.arange(0, ends.size + 1, len(_MOVES), dtype=np.int32)
    return scipy.sparse.csr_array((prices.ravel(), ends.ravel(), starts), 2 * (costs.size,))
