"""Features from which the state can be rebuilt."""

from torch import Tensor
from torch.nn.functional import mse_loss

from zs_robot.fb.methods.method import Batch, Method, Sizes, network


class Autoencoder(Method):
    """An autoencoder, whose code is φ."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.decoder = network(sizes.features, sizes.state)

    def loss(self, batch: Batch) -> Tensor:
        """‖g(φ(s′)) − s′‖²."""
        return mse_loss(self.decoder(batch.after.features()), batch.after.vector())
