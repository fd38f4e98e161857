"""A dataset of reward-free transitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.kinds import Robot
from zs_robot.storage import read_arrays, write_arrays

FORMAT_VERSION = 1
_COLUMNS = ("joints", "velocities", "next_joints")


@dataclass(frozen=True)
class Transitions:
    """Commanding `velocities` at `joints` led to `next_joints`, `period` later.

    Each has a row for each transition. A base's joints are its pose, and its velocities a twist.
    """

    joints: np.ndarray
    velocities: np.ndarray
    next_joints: np.ndarray
    period: float

    def __len__(self) -> int:
        return len(self.joints)

    def select(self, rows: np.ndarray) -> "Transitions":
        """The transitions at the indices `rows`."""
        columns = {name: getattr(self, name)[rows] for name in _COLUMNS}
        return Transitions(**columns, period=self.period)

    @classmethod
    def join(cls, parts: Sequence["Transitions"]) -> "Transitions":
        """Several datasets of one period, as one."""
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS
        }
        return cls(**columns, period=parts[0].period)

    def save(self, path: Path, robot: Robot) -> None:
        """Store the dataset, with the name of the robot that made it."""
        arrays = {name: getattr(self, name) for name in _COLUMNS}
        description = robot.description
        notes = {"robot": description.name, "joints": description.joints, "period": self.period}
        write_arrays(path, "dataset", FORMAT_VERSION, arrays, notes)

    @classmethod
    def load(cls, path: Path, robot: Robot) -> "Transitions":
        """Read a dataset, which `robot` must have made."""
        arrays, notes = read_arrays(path, "dataset", FORMAT_VERSION)
        description = robot.description
        if (notes["robot"], tuple(notes["joints"])) != (description.name, description.joints):
            raise InputError(
                f"{path} is for the robot '{notes['robot']}', not '{description.name}'"
            )
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise InputError(f"{path} holds values that are not finite")
        return cls(**arrays, period=notes["period"])
