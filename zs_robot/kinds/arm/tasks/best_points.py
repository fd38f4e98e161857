"""The maxima of a sampled reward in the workspace, and whether a higher one lies outside."""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from zs_robot.reaching.tasks.local_fit import NEIGHBOURS, LocalFit
from zs_robot.reaching.tasks.reward_field import RewardField, RewardScale
from zs_robot.reaching.tasks.search import ascend, climb, suppress_nearby, where_defined
from zs_robot.reaching.workspace import Workspace
from zs_robot.tasks.types import RewardFunction, RewardSamples

TIE = 0.01
"""Of the best reward's gain over the mean: rewards this close count as equal."""
_MAX_CANDIDATES = 3000
_TOP, _CLOSE = 0.05, 0.15  # of the range of the rewards; m
_SEEDS = 48
REFINED_SEEDS = 8
"""The number of the best seeds from which a local search starts."""
_SEED_SPACING = 0.15  # m, for an arm of full size

_STEP = 0.05  # m
_BORDER = 0.1  # of the samples' extent along an axis
_LOPSIDED = 0.35  # of the neighbours' mean distance: how far off their centre is at a cloud's edge


def best_points(field: RewardField, workspace: Workspace, mean: float) -> tuple[np.ndarray, float]:
    """The tied best points (k, 3), and their reward. `mean` is the workspace's mean reward."""
    seeds = seed_rows(field, workspace, mean)
    found: list[tuple[np.ndarray, float]] = []
    for seed in seeds[:REFINED_SEEDS]:
        rows = field.around(field.positions[seed], NEIGHBOURS)
        rival = max((reward for _, reward in found), default=-np.inf)
        # Where samples are dense, most seeds are plainly too low to be worth a climb.
        if field.rewards[rows].max() + np.ptp(field.rewards[rows]) + TIE >= rival:
            found.append(_refine(field, workspace, seed, rows))
    others = seeds[REFINED_SEEDS:]
    found += [
        (field.positions[seed], field.rewards[seed])
        for seed in itertools.compress(others, workspace.contains(field.positions[others]))
    ]
    return equally_best(found, workspace, mean)


def equally_best(
    found: list[tuple[np.ndarray, float]], workspace: Workspace, mean: float
) -> tuple[np.ndarray, float]:
    """The points (k, 3) of (point, reward) pairs that tie for the highest, and that reward."""
    points, rewards = map(np.array, zip(*found, strict=True))
    tied = np.flatnonzero(rewards >= rewards.max() - TIE * abs(rewards.max() - mean))
    # Of two that climbed the same hill, only the higher is kept.
    order = tied[np.argsort(-rewards[tied], kind="stable")]
    rows = suppress_nearby(points, order, workspace.scale * _SEED_SPACING, _SEEDS)
    return points[rows], float(rewards.max())


def seed_rows(field: RewardField, workspace: Workspace, mean: float) -> list[int]:
    """Rows of the best samples, well apart. On a plateau, those deep inside it come first."""
    rewards, positions = field.rewards, field.positions
    best = _best_inside(field, workspace) or 1.0
    tied = rewards >= best - TIE * abs(best - mean)
    tied[rewards.argmin()] = False
    depths = np.zeros(len(rewards))
    rows = np.flatnonzero(tied)[:: 1 + tied.sum() // _MAX_CANDIDATES]
    depths[rows] = _distances_to(field, ~tied, positions[rows])
    depths[rows] -= np.linalg.norm(workspace.pull_in(positions[rows]) - positions[rows], axis=1)
    promising = np.flatnonzero(rewards >= min(best, (best + mean) / 2))
    order = promising[np.lexsort((-rewards[promising], -depths[promising]))]
    return suppress_nearby(
        positions, order[: 4 * _MAX_CANDIDATES], workspace.scale * _SEED_SPACING, _SEEDS
    )


def _best_inside(field: RewardField, workspace: Workspace) -> float:
    """The highest sample's reward in the workspace. The top samples are tried first."""
    for least in (field.rewards.max() - _TOP, -np.inf):
        rows = np.flatnonzero(field.rewards >= least)
        if (inside := workspace.contains(field.positions[rows])).any():
            return field.rewards[rows[inside]].max()
    return 0.0


def _distances_to(field: RewardField, chosen: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The distance from each point to the nearest chosen sample. Close ones are tried first."""
    near = chosen & field.within(points.min(0) - _CLOSE, points.max(0) + _CLOSE)
    distances = KDTree(field.positions[near], balanced_tree=False).query(points)[0]
    if distances.max() <= _CLOSE:
        return distances
    return KDTree(field.positions[chosen], balanced_tree=False).query(points)[0]


def _refine(
    field: RewardField, workspace: Workspace, seed: int, rows: np.ndarray
) -> tuple[np.ndarray, float]:
    """The maximum and its reward of a Gaussian process through the samples `rows`, near `seed`."""
    point = field.positions[seed]
    if len(np.unique(field.rewards[rows])) <= 2 and workspace.contains(point):
        return point, field.rewards[seed]  # steps say nothing of what lies between the samples
    fit = LocalFit(field.positions[rows], field.rewards[rows])
    peak, height = ascend(fit.lower_bound, point, workspace, among=field.positions[rows])
    if (apex := fit.apex()) is not None and workspace.contains(apex):
        return apex, max(height, field.rewards[rows].max())
    if fit.misleads(height, field.rewards[seed]) and workspace.contains(point):
        return point, field.rewards[seed]
    return peak, height


class OutOfReach(NamedTuple):
    """The status text for a better place outside the workspace, as fields of `Setpoint`."""

    shortfall: str = ""
    remark: str = ""


# A reward with no peak asks for as much as the arm can get, and the boundary gives that.
_RISING = OutOfReach(remark="this is the best within reach: the reward rises beyond the workspace")


def better_sample(
    samples: RewardSamples, scale: RewardScale, better: float, workspace: Workspace
) -> OutOfReach:
    """The status text if the best sample is outside, and its scaled reward exceeds `better`."""
    row = int(samples.rewards.argmax())
    point = samples.positions[row]
    if workspace.contains(point) or scale(samples.rewards[[row]])[0] <= better:
        return OutOfReach()
    if (samples.rewards[workspace.contains(samples.positions)] == samples.rewards[row]).any():
        return OutOfReach()
    return _RISING if _rises_to_edge(samples, row) else _peak_at(point)


def better_value(
    task: RewardFunction, start: np.ndarray, scale: RewardScale, better: float, workspace: Workspace
) -> OutOfReach:
    """The status text if a function climbs past `better` from `start`, out of the workspace."""
    maximum = climb(partial(where_defined, task), start, _STEP)
    if workspace.contains(maximum.point) or scale(np.array([maximum.reward]))[0] <= better:
        return OutOfReach()
    return _peak_at(maximum.point) if maximum.is_peak else _RISING


def _peak_at(point: np.ndarray) -> OutOfReach:
    place = ", ".join(f"{value:.3g}" for value in np.where(np.abs(point) < 5e-3, 0, point))
    return OutOfReach(
        shortfall=f"the best place, ({place}), is outside the workspace: this is the best inside"
    )


def _rises_to_edge(samples: RewardSamples, row: int) -> bool:
    """Whether a sample tops a slope at the cloud's edge, so that no peak has been sampled."""
    if len(samples.rewards) <= 2 * NEIGHBOURS:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        offsets, drops = samples.positions - samples.positions[row], samples.rewards[row] / 2
        distances, drops = np.einsum("ij,ij->i", offsets, offsets), drops - samples.rewards / 2
        near = distances.argpartition(NEIGHBOURS)[:NEIGHBOURS]
        if np.median(drops[near]) > np.median(drops) / 2:  # it stands alone
            return False
        columns = offsets.T.copy()
        below, above = -columns.min(1), columns.max(1)
        at_border = np.minimum(below, above) < _BORDER * (below + above)
        lean = np.linalg.norm(offsets[near].mean(0)) / np.sqrt(distances[near]).mean()
    return bool(at_border.any() or lean > _LOPSIDED)
