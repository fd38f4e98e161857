"""The tasks that users give. Positions are in metres, in an arm's base frame or else in odom."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError
from zs_robot.robots.features import POSITION
from zs_robot.tasks.formula import Formula
from zs_robot.values import MAX_COORDINATE, as_numbers, as_quaternion, as_vector

MAX_SAMPLES = 2_000_000
MAX_WAYPOINTS = 100_000
_MAX_OVERLAY = 1e6
_UNSET = 1e-9  # the most that x, y and z of a quaternion may be, for it to count as no rotation


class Goal:
    """Bring the tool or the base to `position`, and into any given `orientation` (x, y, z, w)."""

    def __init__(self, position: ArrayLike, orientation: ArrayLike | None = None) -> None:
        self.position = as_vector(position, "the goal")
        self.orientation = None if orientation is None else as_quaternion(orientation, "the goal")


class ObjectGoal:
    """Bring the object's centre to `position`, and into any given `orientation` (x, y, z, w)."""

    def __init__(self, position: ArrayLike, orientation: ArrayLike | None = None) -> None:
        what = "the object's goal"
        self.position = as_vector(position, what)
        self.orientation = None if orientation is None else as_quaternion(orientation, what)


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

    Args:
        positions: Positions (n, 3), or the values (n,) of any of the robot's features, by name.
        rewards: The reward (n,) of each sample.
    """

    positions: Any
    """Positions (n, 3), with z = 0 if only x and y were given. None for other features."""

    def __init__(self, positions: ArrayLike | Mapping[str, ArrayLike], rewards: ArrayLike) -> None:
        names = POSITION
        if not isinstance(positions, Mapping):
            super().__init__(positions, rewards)
        else:
            columns, values = _checked_columns(positions, rewards)
            if set(columns) in ({"x", "y"}, {*POSITION}):
                names = POSITION[: len(columns)]
                table = [columns.get(name, np.zeros(len(values))) for name in POSITION]
                super().__init__(np.column_stack(table), values)
            else:
                for name, column in [*columns.items(), ("the reward", values)]:
                    for row in np.flatnonzero(~np.isfinite(column))[:1]:
                        raise InputError(f"{name} is not finite in sample {row + 1}")
                self.positions, self.rewards, self._columns = None, values, columns
        self._position_names = names
        if len(self.rewards) == 0:
            raise InputError("the samples are empty: there is no point with a finite position")
        if self.rewards.min() == self.rewards.max():
            raise InputError("the rewards are equal everywhere, so no place is better than another")

    @property
    def features(self) -> dict[str, np.ndarray]:
        """The values (n,) of each sampled feature, by name."""
        if self.positions is None:
            return self._columns
        return dict(zip(self._position_names, self.positions.T, strict=False))


class Overlay(Samples):
    """Rewards to add to every task, in units of its range. Away from the samples they are zero."""

    def __init__(self, positions: ArrayLike, rewards: ArrayLike) -> None:
        super().__init__(positions, rewards)
        if np.abs(self.rewards).max(initial=0) > _MAX_OVERLAY:
            raise InputError(f"an overlay's rewards must be within ±{_MAX_OVERLAY:g}")


@dataclass(frozen=True)
class RewardFunction:
    """Maximise `reward`, which takes positions (n, 3) and gives rewards (n,).

    Such a function is called only within `set_task`, never during a tick.

    With `features`, it takes a mapping from those names to values (n,) instead. Unless they are
    only coordinates of the position, it is then called during ticks too, and must be quick.
    """

    reward: Callable[[Any], ArrayLike]
    features: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.features, str) or (self.features is not None and not len(self.features)):
            raise InputError(f"features must be a list of names, not {self.features!r}")

    def at(self, points: np.ndarray) -> np.ndarray:
        """The rewards (n,) at points (n, 3), checked."""
        if self.features is not None:
            return self.of(dict(zip(POSITION, points.T, strict=True)))
        return _checked_rewards(self.reward(points.copy("K")), len(points), "positions (n, 3)")

    def of(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """The rewards (n,) at values (n,) of the named `features`, checked."""
        given = {name: np.array(values[name]) for name in self.features or ()}
        return _checked_rewards(self.reward(given), len(next(iter(given.values()))), "values (n,)")


@dataclass(frozen=True)
class Imitate:
    """Maximise the reward that was inferred for the model's demonstrator of this name."""

    name: str


@dataclass(frozen=True)
class Velocity:
    """Walk forwards at `vx` and to the left at `vy`, in m/s, and turn left at `wz` rad/s.

    Like a message on `cmd_vel`, it ends after `safety.cmd_vel_timeout` unless it is sent again.
    With a `duration` it lasts that many seconds of walking, and at most `safety.travel_time`.
    """

    vx: float = 0.0
    vy: float = 0.0
    wz: float = 0.0
    duration: float | None = None

    def __post_init__(self) -> None:
        values = as_numbers([self.vx, self.vy, self.wz], "a velocity")
        if values.shape != (3,) or not np.isfinite(values).all():
            raise InputError(f"the velocity command is not finite: {values.tolist()}")
        if self.duration is not None and not as_numbers(self.duration, "a duration") > 0:
            raise InputError(f"a velocity's duration must be above 0 s, not {self.duration}")


@dataclass(frozen=True)
class Feedback:
    """A score for the robot's present position, as `Controller.give_feedback` passes it on."""

    reward: float


Task = Goal | ObjectGoal | Path | Formula | RewardSamples | RewardFunction | Velocity | Imitate


def not_a_task(
    given: object, valid: str = "Goal, Path, Formula, RewardSamples, RewardFunction or Imitate"
) -> InputError:
    """The error for an object that is none of the tasks that a robot takes."""
    if isinstance(given, ObjectGoal):
        return InputError(f"this robot has no object to move: a task must be a {valid}")
    return InputError(f"a task must be a {valid} for this robot, not {type(given).__name__}")


def check_sample_count(count: int) -> None:
    """Refuse a set of samples that is too large."""
    if count > MAX_SAMPLES:
        raise InputError(f"there are more than {MAX_SAMPLES:,} samples")


def check_waypoint_count(count: int) -> None:
    """Refuse a path that is too long."""
    if count > MAX_WAYPOINTS:
        raise InputError(f"the path has more than {MAX_WAYPOINTS:,} points")


def _checked_columns(
    features: Mapping[str, ArrayLike], rewards: ArrayLike
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    values = as_numbers(rewards, "the rewards")
    check_sample_count(values.size)
    if not features or values.ndim != 1:
        raise InputError("reward samples need at least one feature, and a list of rewards")
    columns = {str(name): as_numbers(column, name) for name, column in features.items()}
    for name, column in columns.items():
        if column.shape != values.shape:
            raise InputError(f"{name} needs one value for each of the {len(values)} rewards")
    return columns, values


def _checked_rewards(given: ArrayLike, count: int, arguments: str) -> np.ndarray:
    rewards = as_numbers(given, "the rewards")
    if rewards.shape != (count,):
        raise InputError(
            f"a reward function must give the shape (n,) for {arguments}: it gave "
            f"{rewards.shape} for n = {count}"
        )
    return rewards


def _check_coordinates(positions: np.ndarray, what: str) -> None:
    if (largest := np.abs(positions).max(initial=0)) > MAX_COORDINATE:
        raise InputError(
            f"{what} has a coordinate of {largest:.3g} m, beyond the limit of {MAX_COORDINATE:g} m"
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
