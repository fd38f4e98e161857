"""JointState messages to one arm's positions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


class JointTracker:
    """Gathers joints by name: they may come shuffled, among others, or split over messages.

    Times are seconds on a steady clock.
    """

    def __init__(self, names: Sequence[str], timeout: float) -> None:
        self._index = {name: index for index, name in enumerate(names)}
        self._timeout = timeout
        self._positions = np.zeros(len(names))
        self._times = np.full(len(names), -math.inf)

    def update(self, message: Any, now: float) -> None:
        """Take in a JointState. One whose positions do not match its names is ignored."""
        if len(message.name) == len(message.position):
            for name, position in zip(message.name, message.position, strict=True):
                if name in self._index:
                    self._positions[self._index[name]] = position
                    self._times[self._index[name]] = now

    def positions(self, now: float) -> np.ndarray | None:
        """The positions in the arm's order, if all are fresh."""
        return self._positions.copy() if self.age(now) <= self._timeout else None

    def age(self, now: float) -> float:
        """Of the oldest position, in seconds."""
        return float(now - self._times.min())

    def absence(self) -> str:
        """Why there are no positions, when there are none."""
        missing = [name for name, index in self._index.items() if self._times[index] == -math.inf]
        if missing:
            return f"joint_states has given no position for {', '.join(missing)}"
        return f"joint_states is stale (older than {self._timeout:g} s)"
