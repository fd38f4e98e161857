"""Features that change slowly (Wu et al. 2019)."""

from torch import Tensor
from torch.nn.functional import mse_loss

from zs_robot.fb.methods.method import Batch, Method, orthonormality


class Laplacian(Method):
    """The lowest eigenfunctions of the Laplacian of the data's graph."""

    def loss(self, batch: Batch) -> Tensor:
        """‖φ(s) − φ(s′)‖² + `orthonormality`."""
        before = batch.before.features()
        return mse_loss(before, batch.after.features()) + orthonormality(before)
