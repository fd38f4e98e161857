"""Features that factorise the transition probabilities."""

import torch
from torch import Tensor

from zs_robot.fb.methods import method


class LowRankP(method.Method):
    """P(ds′ | s, a) ≈ μ(s, a)·φ(s′) ρ(ds′)."""

    def __init__(self, sizes: method.Sizes) -> None:
        super().__init__(sizes)
        self.left = method.network(sizes.state + sizes.action, sizes.features)

    def loss(self, batch: method.Batch) -> Tensor:
        """The low-rank loss of Kᵢⱼ = μ(sᵢ, aᵢ)·φ(s′ⱼ), plus `orthonormality`."""
        left = self.left(torch.cat([batch.before.vector(), batch.action], -1))
        after = batch.after.features()
        return method.low_rank_loss(left @ after.T) + method.orthonormality(after)
