"""Features that pick out a state's future from those of others."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zs_robot.fb.methods.method import Batch, Method, Sizes, network


class Contrastive(Method):
    """Contrastive learning on pairs of states from one episode."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.right = network(sizes.state, sizes.features)

    def loss(self, batch: Batch) -> Tensor:
        """−cᵢᵢ + log Σⱼ≠ᵢ exp cᵢⱼ, where cᵢⱼ = cos(φ(sᵢ), μ(futureⱼ))."""
        futures = normalize(self.right(batch.future.vector()))
        cosines = normalize(batch.before.features()) @ futures.T
        others = cosines.clone().fill_diagonal_(-torch.inf)
        return (others.logsumexp(1) - cosines.diagonal()).mean()
