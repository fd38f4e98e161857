"""The transitions that are on the training device."""

import numpy as np
import torch
from torch import Tensor

from zs_robot.arrays import Backend
from zs_robot.reaching.learning.training_tasks import pick
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.robot import ReachingRobot

CAPACITY = 1 << 21
"""In transitions: twice those of a usual run."""
_TURNOVER, _EXCHANGED = 64, 1 << 16  # after so many batches, so many rows give way to others


class DeviceDataset:
    """It holds all of a usual dataset. Of a larger one it holds a sample, which keeps changing."""

    def __init__(self, data: Transitions, robot: ReachingRobot, backend: Backend) -> None:
        self._data, self._speeds, self._backend = data, robot.speeds, backend
        self._rng = np.random.default_rng(torch.initial_seed())
        self._widths = [data.joints.shape[1], len(robot.speeds), data.joints.shape[1]]
        self._rows = self._read(CAPACITY)
        self._batches = 0

    def batch(self, count: int) -> list[Tensor]:
        """Joints, actions and next joints, drawn on the device."""
        return list(pick(self._rows, count).split(self._widths, 1))

    def turn_over(self) -> None:
        """Call this between batches."""
        self._batches += 1
        if len(self._data) > len(self._rows) and self._batches % _TURNOVER == 0:
            rows = self._read(min(_EXCHANGED, len(self._rows)))
            start = self._rng.integers(len(self._rows) - len(rows) + 1)
            self._rows[start : start + len(rows)] = rows

    def _read(self, count: int) -> Tensor:
        data = self._data.sample(count, self._rng)
        columns = [data.joints, data.velocities / self._speeds.astype(np.float32), data.next_joints]
        return self._backend.asarray(np.hstack(columns))
