"""The interface between the on-policy learner and its simulation."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from zs_robot.arrays import Array
from zs_robot.fb.on_policy.cosines import CosineBackward
from zs_robot.namespaces import Namespace

_TASKS_AT_ONCE, _POOL = 128, 1024
Draw = Callable[[int], list[np.ndarray]]


class Inputs(NamedTuple):
    """What the networks read of n robots."""

    actor: Array
    forward: Array
    task_vectors: Array
    labels: Array
    """(n, k) the targets of any auxiliary losses of the actor."""


class Outcome(NamedTuple):
    """What came of one action of n robots."""

    quantiles: Array
    """(n, features) of the state that was reached."""
    style_costs: Array
    fallen: Array
    """Whether that state is terminal."""
    ended: Array
    """Whether the robot has fallen, or its task or its episode has been replaced."""


class Experience(Protocol):
    """A batch of simulated robots, each under a made-up task.

    Its results are NumPy arrays, or tensors if it simulates on the learner's device. The next step
    may overwrite them.
    """

    inputs: Inputs
    """Those of the present state."""

    @property
    def backward(self) -> CosineBackward:
        """The B from which tasks are made. The learner keeps its mixing up to date."""

    def prepare(self, progress: float) -> None:
        """Get ready for a rollout, at `progress` from 0 to 1 of the run."""

    def step(self, actions: Array) -> Outcome:
        """Take actions (n, actions) for one step. An episode that ends is restarted."""


class Tasks:
    """The task of each robot, as columns with a row for each. New ones are drawn in batches."""

    def __init__(self, draw: Draw, count: int) -> None:
        self._draw = draw
        self.columns: list[Array] = draw(count)
        self._spare = [column[:0] for column in self.columns]

    def prepare(self) -> None:
        """Get ready for a rollout."""

    def replace(self, ended: Array) -> None:
        """Give new tasks to the robots in this mask."""
        rows = np.flatnonzero(ended)
        if len(self._spare[0]) < len(rows):
            self._spare = self._draw(max(len(rows), _TASKS_AT_ONCE))
        for column, spare in zip(self.columns, self._spare, strict=True):
            column[rows] = spare[: len(rows)]
        self._spare = [spare[len(rows) :] for spare in self._spare]


class PooledTasks(Tasks):
    """`Tasks` on a device. Robots take theirs in turn from a pool, without telling the host.

    The host redraws a part of the pool for each rollout, so many robots may meet a task in turn.
    """

    def __init__(self, draw: Draw, count: int, xp: Namespace) -> None:
        self._draw, self._xp = draw, xp
        self.columns, self._pool = ([*map(xp.place, draw(size))] for size in (count, _POOL))
        self._last, self._oldest = xp.place(np.array([-1])), 0

    def prepare(self) -> None:
        """Replace the oldest tasks of the pool."""
        for pool, new in zip(self._pool, self._draw(_TASKS_AT_ONCE), strict=True):
            pool[self._oldest : self._oldest + len(new)] = self._xp.place(new)
        self._oldest = (self._oldest + _TASKS_AT_ONCE) % _POOL

    def replace(self, ended: Array) -> None:
        """Give the pool's next tasks to the robots in this mask."""
        rows = (self._last + ended.cumsum(0)) % _POOL
        self._last = rows[-1:]
        self.columns = [
            self._xp.where(ended[:, None], pool[rows], column)
            for pool, column in zip(self._pool, self.columns, strict=True)
        ]
