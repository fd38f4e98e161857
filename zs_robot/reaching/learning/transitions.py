"""A dataset of reward-free transitions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zs_robot.errors import InputError
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.storage import chunks, map_tables, write_tables

FORMAT_VERSION = 1
_COLUMNS = ("joints", "velocities", "next_joints")
_RUN = 256  # rows


@dataclass(frozen=True)
class Transitions:
    """Rows in which commanding `velocities` at `joints` led to `next_joints`, `period` s later.

    A base's joints are its pose, and its velocities a twist.
    """

    joints: np.ndarray
    velocities: np.ndarray
    next_joints: np.ndarray
    period: float

    def __len__(self) -> int:
        return len(self.joints)

    def select(self, rows: np.ndarray | slice) -> "Transitions":
        """The transitions at the indices `rows`."""
        columns = {name: getattr(self, name)[rows] for name in _COLUMNS}
        return Transitions(**columns, period=self.period)

    def sample(self, count: int, rng: np.random.Generator) -> "Transitions":
        """At most `count` of the transitions, in contiguous runs that are quick to read."""
        if len(self) <= count:
            return self
        starts = np.sort(rng.integers(len(self), size=(math.ceil(count / _RUN), 1)), axis=0)
        return self.select((starts + np.arange(_RUN)).ravel()[:count] % len(self))

    @classmethod
    def join(cls, parts: Sequence["Transitions"]) -> "Transitions":
        """Several datasets of one period, as one."""
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS
        }
        return cls(**columns, period=parts[0].period)

    def save(self, path: Path, robot: ReachingRobot, more: Sequence["Transitions"] = ()) -> None:
        """Store the dataset, and any `more` of its period, with the name of the robot."""
        tables = {name: [getattr(part, name) for part in (self, *more)] for name in _COLUMNS}
        description = robot.description
        notes = {"robot": description.name, "joints": description.joints, "period": self.period}
        write_tables(path, "dataset", FORMAT_VERSION, tables, notes)

    @classmethod
    def load(cls, path: Path, robot: ReachingRobot) -> "Transitions":
        """Memory-map a dataset, which `robot` must have made. It may be larger than memory."""
        tables, notes = map_tables(path, "dataset", FORMAT_VERSION)
        description = robot.description
        if (notes["robot"], tuple(notes["joints"])) != (description.name, description.joints):
            raise InputError(
                f"{path} is for the robot '{notes['robot']}', not '{description.name}'"
            )
        if set(tables) != set(_COLUMNS) or len(set(map(len, tables.values()))) != 1:
            raise InputError(f"{path} must hold equally many rows of {', '.join(_COLUMNS)}")
        if not all(np.isfinite(rows).all() for table in tables.values() for rows in chunks(table)):
            raise InputError(f"{path} holds values that are not finite")
        return cls(**tables, period=notes["period"])


@dataclass(frozen=True)
class Coverage:
    """A dataset's coverage of the robot's states or actions. Shares run from 0 to 1."""

    transitions: int
    share: float
    scope: str
    """The name of the covered set, such as "the workspace"."""
    ranges: dict[str, float]
    """The visited share of the range of each joint, or of each component of a twist."""

    def __str__(self) -> str:
        ranges = ", ".join(f"{name} {share:.0%}" for name, share in self.ranges.items())
        return (
            f"{self.transitions:,} transitions, {self.share:.0%} of {self.scope}; "
            f"of the ranges: {ranges}"
        )
