"""Whether a reward is better outside an arm's workspace than anywhere in it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from zs_robot.reaching.tasks.local_fit import NEIGHBOURS
from zs_robot.reaching.tasks.reward_function import climb, where_defined
from zs_robot.reaching.tasks.reward_scale import RewardScale
from zs_robot.reaching.workspace import Workspace
from zs_robot.tasks.types import RewardFunction, RewardSamples

_STEP = 0.05  # m
_BORDER = 0.1  # of the samples' extent along an axis
_LOPSIDED = 0.35  # of the neighbours' mean distance: how far off their centre is at a cloud's edge


class OutOfReach(NamedTuple):
    """What the status says on arrival: the fields of `Setpoint` with these names."""

    shortfall: str = ""
    remark: str = ""


# A reward with no peak asks for as much as the arm can get, and the boundary gives that.
_RISING = OutOfReach(remark="this is the best within reach: the reward rises beyond the workspace")


def better_sample(
    samples: RewardSamples, scale: RewardScale, better: float, workspace: Workspace
) -> OutOfReach:
    """The verdict on the highest sample, if it is outside and scales to more than `better`."""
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
    """The same for where a function leads uphill from `start`, its best point in the workspace."""
    summit = climb(partial(where_defined, task), start, _STEP)
    if workspace.contains(summit.point) or scale(np.array([summit.reward]))[0] <= better:
        return OutOfReach()
    return _peak_at(summit.point) if summit.is_peak else _RISING


def _peak_at(point: np.ndarray) -> OutOfReach:
    place = ", ".join(f"{value:.3g}" for value in np.where(np.abs(point) < 5e-3, 0, point))
    return OutOfReach(
        shortfall=f"the best place, ({place}), is outside the workspace: this is the best inside"
    )


def _rises_to_edge(samples: RewardSamples, row: int) -> bool:
    """Whether a sample tops a slope where the cloud ends, so that no peak has been sampled."""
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
