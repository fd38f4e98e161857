"""Features that factorise the successor measure of the policy that made the data."""

import copy

import torch
from torch import Tensor

from zs_robot.fb.methods import method

_DISCOUNT, _TARGET_RATE = 0.99, 0.05


class LowRankSuccessors(method.Method):
    """M(s, ds′) ≈ φ(s)·μ(s′) ρ(ds′), by temporal differences."""

    def __init__(self, sizes: method.Sizes) -> None:
        super().__init__(sizes)
        self.right = method.network(sizes.state, sizes.features)
        self.slow_right = copy.deepcopy(self.right).requires_grad_(False)

    def loss(self, batch: method.Batch) -> Tensor:
        """The low-rank loss of φ(sᵢ)·μ(s′ⱼ) against γ φ̄(s′ᵢ)·μ̄(s′ⱼ), plus `orthonormality`."""
        before, after = batch.before.features(), batch.after.vector()
        with torch.no_grad():
            for slow, live in zip(
                self.slow_right.parameters(), self.right.parameters(), strict=True
            ):
                slow.lerp_(live, _TARGET_RATE)
            onward = _DISCOUNT * batch.after.slow_features() @ self.slow_right(after).T
        kernel = before @ self.right(after).T
        return method.low_rank_loss(kernel, onward) + method.orthonormality(before)
