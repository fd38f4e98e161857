"""Made-up rewards that are as smooth as those that people write.

A z that is drawn uniformly on the sphere stands for a reward that is mere noise.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

_CONDITIONS, _STEEPNESS = 2, 2.0
_LOWEST, _HIGHEST = -1.0, 2.0  # threshold, in standard deviations


def smooth_rewards(outcomes: Tensor, count: int) -> Tensor:
    """Rewards (count, n) of outcomes (n, size). Each is a product of soft thresholds.

    Those are along random directions, in which a few coordinates tend to count for most.
    """
    standard = (outcomes - outcomes.mean(0)) / (outcomes.std(0) + 1e-6)
    shape = (_CONDITIONS, count, outcomes.shape[1])
    directions = normalize(torch.randn(shape, device=outcomes.device) ** 3, dim=-1)
    thresholds = outcomes.new_empty((_CONDITIONS, count, 1)).uniform_(_LOWEST, _HIGHEST)
    return torch.sigmoid(_STEEPNESS * (directions @ standard.T - thresholds)).prod(0)
