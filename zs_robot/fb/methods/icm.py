"""Features that tell which action was taken (Pathak et al. 2017)."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from zs_robot.fb.methods.method import Batch, Method, Sizes, network


class InverseCuriosity(Method):
    """The inverse model of the intrinsic curiosity module."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.inverse = network(2 * sizes.features, sizes.action)

    def loss(self, batch: Batch) -> Tensor:
        """‖g(φ(s), φ(s′)) − a‖²."""
        both = torch.cat([batch.before.features(), batch.after.features()], -1)
        return mse_loss(self.inverse(both), batch.action)
