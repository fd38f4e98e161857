"""The cheapest route over a grid of costs, by Dijkstra's algorithm."""

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph

_MOVES = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])
_GAP_COST = 1000.0  # metres of detour that are worth ending one metre nearer to the target


def cheapest_route(
    points: np.ndarray, costs: np.ndarray, cell: float, first: int, target: np.ndarray
) -> np.ndarray:
    """The route (n, 3) from the cell `first` to as near `target` as can be.

    Args:
        points: The cells' centres (rows × columns, 3), row by row.
        costs: The cost (rows, columns) of a metre through each cell. It must be inf at the rim.
        cell: A cell's width in metres.
        first: The index of the start in `points`.
        target: A point (3,), which may be blocked or outside the grid.
    """
    totals, parents = scipy.sparse.csgraph.dijkstra(
        _graph(costs), indices=first, return_predecessors=True
    )
    rows = [int((cell * totals + _GAP_COST * np.linalg.norm(points - target, axis=1)).argmin())]
    while rows[-1] != first:
        rows.append(parents[rows[-1]])
    return points[rows[::-1]]


def _graph(costs: np.ndarray) -> scipy.sparse.csr_array:
    """The moves from each cell to its eight neighbours, with their costs in cells."""
    cells = np.arange(costs.size, dtype=np.int32)
    shifts = (_MOVES @ [costs.shape[1], 1]).astype(np.int32)
    ends = (cells[:, None] + shifts).clip(0, costs.size - 1)
    weights = costs.ravel()[ends] * np.hypot(*_MOVES.T)
    starts = np.arange(0, ends.size + 1, len(_MOVES), dtype=np.int32)
    return scipy.sparse.csr_array((weights.ravel(), ends.ravel(), starts), 2 * (costs.size,))
