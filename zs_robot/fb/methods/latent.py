"""Features that foretell their own next value."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from zs_robot.fb.methods.method import Batch, Method, Sizes, network


class LatentTransition(Method):
    """A one-step model among the features. Only the slow target keeps them from collapsing."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.model = network(sizes.features + sizes.action, sizes.features)

    def loss(self, batch: Batch) -> Tensor:
        """‖g(φ(s), a) − φ̄(s′)‖²."""
        foretold = self.model(torch.cat([batch.before.features(), batch.action], -1))
        return mse_loss(foretold, batch.after.slow_features())
