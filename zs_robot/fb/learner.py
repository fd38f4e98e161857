"""What the training loop needs of a method."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

Losses = dict[str, Tensor]
OPTIMISER = "optimiser"
"""The name of a learner's main optimiser in a checkpoint."""


class Learner(Protocol):
    """Owns the weights and their optimisers. With its memory, they are what a checkpoint holds."""

    weights: dict[str, Tensor]
    optimisers: dict[str, torch.optim.Optimizer]
    """All of them, by names that begin with `OPTIMISER`."""

    def update(self, progress: float) -> Losses:
        """Take the step that is due at `progress`, from 0 to 1, and give its losses."""

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""

    def memory(self) -> dict[str, np.ndarray]:
        """The data that it has gathered while learning."""
