"""Features from which the next state can be foretold."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from zs_robot.fb.methods.method import Batch, Method, Sizes, network


class Transition(Method):
    """A one-step model, whose input is φ."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.model = network(sizes.features + sizes.action, sizes.state)

    def loss(self, batch: Batch) -> Tensor:
        """‖g(φ(s), a) − s′‖²."""
        foretold = self.model(torch.cat([batch.before.features(), batch.action], -1))
        return mse_loss(foretold, batch.after.vector())
