"""What the training loop needs of a method."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

Losses = dict[str, Tensor]


class Learner(Protocol):
    """Owns the weights and their optimiser. With its memory, they are what a checkpoint holds."""

    weights: dict[str, Tensor]
    optimiser: torch.optim.Optimizer

    def update(self, progress: float) -> Losses:
        """Take the step that is due at `progress`, from 0 to 1, and give its losses."""

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""

    def memory(self) -> dict[str, np.ndarray]:
        """The data that it has gathered while learning."""
