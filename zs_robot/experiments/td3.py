"""TD3 for one reward: successor features whose one feature is that reward."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from zs_robot.fb.methods.method import Batch
from zs_robot.fb.model_free.learner import ModelFreeLearner


class TD3(ModelFreeLearner):
    """The model-free learner with d = 1 and `own_share` 0, for column `task` of the rewards."""

    def __init__(self, *arguments: Any, task: int) -> None:
        super().__init__(*arguments)
        self._task = task

    def _cumulants(self, arrivals: np.ndarray, batch: Batch, task_vectors: Tensor) -> Tensor:
        return self._collector.take("reward", arrivals)[:, [self._task]]

    def _task_vectors(self, count: int) -> Tensor:
        return torch.ones(count, 1, device=self._device)
