"""The replay buffer of an environment's episodes, and its file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from zs_robot.environments.spaces import Spaces
from zs_robot.errors import InputError
from zs_robot.storage import read_arrays, write_arrays

FORMAT_VERSION = 1
Columns = dict[str, np.ndarray]
"""Arrays with one row for each step."""


class Replay:
    """A ring buffer with one row for each state. The next row is the next state of its episode.

    An episode of T steps is any columns of T + 1 rows. To these is added `left`, the number of
    steps that follow a row in its episode.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity, self._written = capacity, 0
        self._columns: Columns = {}

    @classmethod
    def of(cls, episodes: Sequence[Mapping[str, np.ndarray]]) -> "Replay":
        """A buffer that is exactly filled by these episodes."""
        replay = cls(sum(len(episode["state"]) for episode in episodes))
        for episode in episodes:
            replay.add(episode)
        return replay

    def __len__(self) -> int:
        return min(self._written, self._capacity)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name][: len(self)]

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def add(self, episode: Mapping[str, np.ndarray]) -> None:
        """Store an episode, in place of the oldest rows once the ring is full."""
        self.extend({**episode, "left": np.arange(len(episode["state"]))[::-1]})

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Uniformly drawn indices of rows that have a next state."""
        rows = rng.integers(len(self), size=count)
        while len(ends := np.flatnonzero(self["left"][rows] == 0)):
            rows[ends] = rng.integers(len(self), size=len(ends))
        return rows

    def ahead(self, rows: np.ndarray, steps: int | np.ndarray = 1) -> np.ndarray:
        """The indices of the rows `steps` later, but no later than the end of each episode."""
        return (rows + np.minimum(steps, self["left"][rows])) % self._capacity

    def export(self) -> Columns:
        """Every column, oldest row first."""
        return {name: np.roll(self[name], -self._written, 0) for name in self._columns}

    def extend(self, columns: Mapping[str, np.ndarray]) -> None:
        """Append columns in the form that `export` returns."""
        count = min(len(columns["left"]), self._capacity)
        rows = (self._written + np.arange(count)) % self._capacity
        for name, values in columns.items():
            if name not in self._columns:
                self._columns[name] = np.zeros((self._capacity, *values.shape[1:]), values.dtype)
            self._columns[name][rows] = values[-count:]
        self._written += count


def write_steps(path: Path, columns: Columns, spaces: Spaces) -> None:
    """Store a replay's columns, with the spaces that give them their meaning."""
    write_arrays(path, "replay", FORMAT_VERSION, columns, spaces.model_dump(mode="json"))


def read_steps(path: Path, spaces: Spaces) -> Columns:
    """The columns of a replay, which must be from the environment with these spaces."""
    columns, stored = read_arrays(path, "replay", FORMAT_VERSION)
    if stored != spaces.model_dump(mode="json"):
        raise InputError(f"{path} is from an environment other than '{spaces.name}'")
    return columns
