"""Searches over tool positions."""

from collections.abc import Callable

import numpy as np

from zs_robot.reaching.workspace import Workspace

Reward = Callable[[np.ndarray], np.ndarray]
"""From tool positions (n, 3) to their rewards (n,)."""

_RADII = (0.1, 0.05, 0.02, 0.008, 0.003)  # m
_PATTERN = np.stack(np.meshgrid(*3 * [[0, -1, -0.5, 0.5, 1]]), -1).reshape(-1, 3)


def ascend(
    reward: Reward,
    point: np.ndarray,
    workspace: Workspace,
    among: np.ndarray | None = None,
    radii: tuple[float, ...] = _RADII,
) -> tuple[np.ndarray, float]:
    """The best place near `point`, and its reward. It stays in the box around `among`, if given."""
    for radius in radii:
        candidates = point + radius * _PATTERN
        if among is not None:
            candidates = candidates.clip(among.min(0), among.max(0))
        candidates = workspace.pull_in(candidates)
        rewards = reward(candidates)
        point = candidates[rewards.argmax()]
    return point, float(rewards.max())


def well_apart(points: np.ndarray, order: np.ndarray, spacing: float, count: int) -> list[int]:
    """Up to `count` of the rows in `order`, skipping each within `spacing` of one taken before."""
    rows: list[int] = []
    places = points.take(order, 0).T.copy()
    while len(order) and len(rows) < count:
        rows.append(order[0])
        offsets = places - places[:, :1]
        far = np.einsum("ij,ij->j", offsets, offsets) > spacing**2
        order, places = order[far], places.compress(far, 1)
    return rows
