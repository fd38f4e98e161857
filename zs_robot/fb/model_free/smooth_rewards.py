"""Made-up rewards that are as smooth as those that people write.

A z that is drawn uniformly on the sphere stands for a reward that is mere noise.
"""

import torch
from torch import Tensor

_CONDITIONS = 3  # at most, in one reward
_TAIL = 0.04  # share of the outcomes that lie beyond each end of a coordinate's range
_STEEPNESS = 15.0  # of a threshold, per range


def smooth_rewards(outcomes: Tensor, count: int) -> Tensor:
    """Rewards (count, n) of outcomes (n, size). Each asks for a few coordinates to be high or low.

    It is a product of soft thresholds, which lie between the median and an end of the range, and
    more often near that end.
    """
    size, new = outcomes.shape[1], outcomes.new_empty
    low, median, high = outcomes.quantile(outcomes.new_tensor([_TAIL, 0.5, 1 - _TAIL]), 0)
    scaled = (torch.vstack([low, high, outcomes]) - median) / (high - low + 1e-6)
    chosen = new((size, count)).uniform_().topk(min(_CONDITIONS, size), 0).indices
    lowest, highest, values = scaled.T[chosen].tensor_split([1, 2], -1)
    upward = torch.rand_like(lowest) < 0.5
    beyond = values - torch.where(upward, highest, lowest) * torch.rand_like(lowest).sqrt()
    met = torch.sigmoid(_STEEPNESS * torch.where(upward, beyond, -beyond))
    last = torch.randint(len(chosen), (1, count, 1), device=outcomes.device)
    return met.cumprod(0).take_along_dim(last, 0)[0]
