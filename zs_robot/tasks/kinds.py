"""The tasks that users give. Positions are those of the tool, in metres, in the base frame."""

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError

MAX_SAMPLES = 2_000_000


class Goal:
    """Bring the tool to `position`: x, y and z."""

    def __init__(self, position: ArrayLike) -> None:
        self.position = _numbers(position, "a goal")
        if self.position.shape != (3,):
            raise InputError(f"a goal needs x, y and z, not the shape {self.position.shape}")
        if not np.isfinite(self.position).all():
            raise InputError(f"the goal {self.position.tolist()} is not finite (NaN or infinite)")


class RewardSamples:
    """Maximise a reward of which `rewards` (n,) are known at `positions` (n, 3).

    Shifting the rewards, scaling them by a positive factor or repeating samples changes nothing.
    Samples whose position is not finite are holes, and are skipped.
    """

    def __init__(self, positions: ArrayLike, rewards: ArrayLike) -> None:
        points, values = _numbers(positions, "positions"), _numbers(rewards, "rewards")
        check_sample_count(values.size)
        if values.ndim != 1 or points.shape != (len(values), 3):
            raise InputError(
                f"samples need positions (n, 3) and rewards (n,), not {points.shape} and "
                f"{values.shape}"
            )
        present = np.isfinite(points).all(1)
        if not present.any():
            raise InputError("the samples are empty: every position is NaN")
        bad = np.flatnonzero(present & ~np.isfinite(values))
        if len(bad):
            raise InputError(f"the reward of sample {bad[0] + 1} is not finite (NaN or infinite)")
        self.positions, self.rewards = points[present], values[present]
        if self.rewards.min() == self.rewards.max():
            raise InputError("the rewards are equal everywhere, so no place is better than another")


Task = Goal | RewardSamples


def check_sample_count(count: int) -> None:
    """Refuse a set of samples that is empty or too large."""
    if count == 0:
        raise InputError("the samples are empty")
    if count > MAX_SAMPLES:
        raise InputError(f"there are more than {MAX_SAMPLES:,} samples")


def _numbers(values: ArrayLike, what: str) -> np.ndarray:
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be an array of numbers") from None
