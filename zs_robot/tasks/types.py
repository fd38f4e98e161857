"""What users ask for. Positions are in metres, in an arm's base frame or a base's odom."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError
from zs_robot.values import as_numbers, as_quaternion, as_vector

MAX_SAMPLES = 2_000_000
MAX_WAYPOINTS = 100_000
_MAX_OVERLAY = 1e6
_MAX_COORDINATE = 1e7  # m, which leaves room for UTM coordinates
_UNSET = 1e-9  # the most that x, y and z of a quaternion may be, for it to count as no rotation


class Goal:
    """Bring the tool to `position`, and into `orientation` (x, y, z, w) if that is given."""

    def __init__(self, position: ArrayLike, orientation: ArrayLike | None = None) -> None:
        self.position = as_vector(position, "the goal")
        _check_coordinates(self.position, "the goal")
        self.orientation = None if orientation is None else as_quaternion(orientation, "the goal")


class Path:
    """Go to the first of `positions` (n, 3), then along the lines between them at `speed` m/s.

    `orientations` are quaternions (x, y, z, w): one for each position, or one for all. They count
    as not given if all are the identity or zero, as in a message whose sender left them unset.
    """

    def __init__(
        self, positions: ArrayLike, speed: float = 0.1, orientations: ArrayLike | None = None
    ) -> None:
        self.positions, self.speed = as_numbers(positions, "the path"), speed
        if self.positions.size == 0:
            raise InputError("the path is empty")
        if self.positions.ndim != 2 or self.positions.shape[1] != 3:
            raise InputError(f"a path needs positions (n, 3), not {self.positions.shape}")
        check_waypoint_count(len(self.positions))
        if not np.isfinite(self.positions).all():
            raise InputError("a point of the path is not finite (NaN or infinite)")
        _check_coordinates(self.positions, "a point of the path")
        if not 0 < speed < math.inf:
            raise InputError(f"the speed along a path must be above 0, not {speed}")
        self.orientations = _path_orientations(orientations, len(self.positions))
        """Unit quaternions (n, 4), or None."""

    def same_as(self, other: "Path") -> bool:
        """Whether both have the same speed, positions and orientations."""
        ours, theirs = self.orientations, other.orientations
        if self.speed != other.speed or not np.array_equal(self.positions, other.positions):
            return False
        if ours is None or theirs is None:
            return ours is theirs
        return bool(np.abs((ours * theirs).sum(1)).min() > 1 - 1e-12)


class Samples:
    """Rewards (n,) at positions (n, 3). Those with a position that is not finite are skipped."""

    def __init__(self, positions: ArrayLike, rewards: ArrayLike) -> None:
        points, values = as_numbers(positions, "positions"), as_numbers(rewards, "rewards")
        check_sample_count(values.size)
        points = points.reshape(0, 3) if points.size == 0 else points
        if values.ndim != 1 or points.shape != (len(values), 3):
            raise InputError(
                f"samples need positions (n, 3) and rewards (n,), not {points.shape} and "
                f"{values.shape}"
            )
        present = np.isfinite(points).all(1)
        bad = np.flatnonzero(present & ~np.isfinite(values))
        if len(bad):
            raise InputError(f"the reward of sample {bad[0] + 1} is not finite (NaN or infinite)")
        self.positions, self.rewards = points[present], values[present]
        _check_coordinates(self.positions, "a sample")


class RewardSamples(Samples):
    """Maximise the reward of which these are samples.

    Shifting the rewards, scaling them by a positive factor or repeating samples changes nothing.
    """

    def __init__(self, positions: ArrayLike, rewards: ArrayLike) -> None:
        super().__init__(positions, rewards)
        if len(self.rewards) == 0:
            raise InputError("the samples are empty: there is no point with a finite position")
        if self.rewards.min() == self.rewards.max():
            raise InputError("the rewards are equal everywhere, so no place is better than another")


class Overlay(Samples):
    """Rewards to add to every task, in units of its range. Away from the samples they are zero."""

    def __init__(self, positions: ArrayLike, rewards: ArrayLike) -> None:
        super().__init__(positions, rewards)
        if np.abs(self.rewards).max(initial=0) > _MAX_OVERLAY:
            raise InputError(f"an overlay's rewards must be within ±{_MAX_OVERLAY:g}")


@dataclass(frozen=True)
class RewardFunction:
    """Maximise `reward`, which takes positions (n, 3) and gives rewards (n,).

    It is called only while the task is set, never during a tick.
    """

    reward: Callable[[np.ndarray], ArrayLike]

    def at(self, points: np.ndarray) -> np.ndarray:
        """The rewards (n,) at points (n, 3), checked."""
        rewards = as_numbers(self.reward(points.copy()), "the rewards")
        if rewards.shape != (len(points),):
            raise InputError(
                f"a reward function must give the shape (n,) for positions (n, 3): it gave "
                f"{rewards.shape} for {points.shape}"
            )
        return rewards


@dataclass(frozen=True)
class Imitate:
    """Do what the model's demonstrator of this name wanted."""

    name: str


@dataclass(frozen=True)
class Feedback:
    """A score for the robot's present position, as `Controller.give_feedback` passes it on."""

    reward: float


Task = Goal | Path | RewardSamples | RewardFunction | Imitate


def not_a_task(given: object) -> InputError:
    """The error for what is none of these."""
    kinds = "Goal, Path, RewardSamples, RewardFunction or Imitate"
    return InputError(f"a task must be a {kinds}, not {type(given).__name__}")


def check_sample_count(count: int) -> None:
    """Refuse a set of samples that is too large."""
    if count > MAX_SAMPLES:
        raise InputError(f"there are more than {MAX_SAMPLES:,} samples")


def check_waypoint_count(count: int) -> None:
    """Refuse a path that is too long."""
    if count > MAX_WAYPOINTS:
        raise InputError(f"the path has more than {MAX_WAYPOINTS:,} points")


def _check_coordinates(positions: np.ndarray, what: str) -> None:
    if (largest := np.abs(positions).max(initial=0)) > _MAX_COORDINATE:
        raise InputError(
            f"{what} has a coordinate of {largest:.3g} m, beyond the limit of {_MAX_COORDINATE:g} m"
        )


def _path_orientations(given: ArrayLike | None, count: int) -> np.ndarray | None:
    if given is None:
        return None
    quaternions = as_numbers(given, "the orientations of the path")
    if quaternions.shape not in ((4,), (count, 4)):
        raise InputError(
            f"a path of {count} points needs orientations ({count}, 4) or (4,), "
            f"not {quaternions.shape}"
        )
    quaternions = np.broadcast_to(quaternions, (count, 4))
    lengths = np.hypot.reduce(quaternions, axis=1)
    unit = np.abs(lengths - 1) < 0.05
    if (unit | (lengths == 0)).all() and np.abs(quaternions[:, :3]).max() <= _UNSET:
        return None
    for row in np.flatnonzero(~unit):
        as_quaternion(quaternions[row], f"point {row + 1} of the path")
    return quaternions / lengths[:, None]
