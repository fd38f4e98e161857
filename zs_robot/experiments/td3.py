"""TD3 for one reward: successor features whose one feature is that reward."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from zs_robot.fb.methods.method import Batch
from zs_robot.fb.model_free.learner import AgentLearner


class TD3(AgentLearner):
    """Needs d = 1 and no `own_share`. All but the reward is as for the other methods."""

    def __init__(self, *arguments: Any, task: int) -> None:
        super().__init__(*arguments)
        self._task = task

    def _cumulants(self, arrivals: np.ndarray, batch: Batch, task_vectors: Tensor) -> Tensor:
        return self._experience.take("reward", arrivals)[:, [self._task]]

    def _task_vectors(self, count: int) -> Tensor:
        return torch.ones(count, 1, device=self._device)
