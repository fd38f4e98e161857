"""The interface between the on-policy learner and its simulation."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch

from zs_robot.arrays import Array
from zs_robot.fb.on_policy.cosines import CosineBackward

_TASKS_AT_ONCE = 128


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


def on_host(values: Array) -> np.ndarray:
    """A tensor of any device, or an array, as a NumPy array. It may share their memory."""
    return values.numpy(force=True) if isinstance(values, torch.Tensor) else values


class Tasks:
    """The task of each robot, as columns with a row for each. New ones are drawn in batches."""

    def __init__(self, draw: Callable[[int], list[np.ndarray]], count: int) -> None:
        self._draw, self.columns = draw, draw(count)
        self._spare = [column[:0] for column in self.columns]

    def replace(self, rows: np.ndarray) -> None:
        """Give new tasks to the robots at these indices."""
        if len(self._spare[0]) < len(rows):
            self._spare = self._draw(max(len(rows), _TASKS_AT_ONCE))
        for column, spare in zip(self.columns, self._spare, strict=True):
            column[rows] = spare[: len(rows)]
        self._spare = [spare[len(rows) :] for spare in self._spare]
