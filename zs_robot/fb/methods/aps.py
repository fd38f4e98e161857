"""Active pretraining with successor features (Liu and Abbeel 2021)."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from zs_robot.fb.methods.visr import Visr

_NEIGHBOURS = 12


class ActivePretraining(Visr):
    """VISR's features, with a reward for reaching states that are far from others."""

    defaults: ClassVar[dict[str, Any]] = {"architecture": {"dimension": 10}, "goal_share": 0.0}

    def cumulants(self, features: Tensor, precision: Tensor, task_vector: Tensor) -> Tensor:
        """φ, plus along z: ‖φ‖ log(1 + the distance to the 12 nearest, over its mean)."""
        nearest = torch.cdist(features, features).topk(1 + _NEIGHBOURS, largest=False).values
        distances = nearest[:, 1:].mean(1)
        bonus = torch.log1p(distances / (distances.mean() + 1e-6))
        return features + features.shape[1] ** 0.5 * bonus[:, None] * task_vector
