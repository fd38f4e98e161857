"""The interface of every learner, and the optimiser that most of them use."""

from collections.abc import Collection, Mapping
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from zs_robot.fb import processes

Losses = dict[str, Tensor]
OPTIMISER = "optimiser"
"""The name of a learner's main optimiser in a checkpoint."""
_WARM_UP = 0.01  # share of a schedule over which the rates rise from zero


class Learner(Protocol):
    """A learning algorithm. A checkpoint holds its weights, optimisers and memory."""

    weights: dict[str, Tensor]
    optimisers: dict[str, torch.optim.Optimizer]
    """Every optimiser, under a name that begins with `OPTIMISER`."""

    def update(self, progress: float) -> Losses:
        """Make one update, at `progress` from 0 to 1 of the schedule, and return its losses."""

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""

    def memory(self) -> dict[str, np.ndarray]:
        """Other state that a resumed run needs, such as a replay buffer."""


class Optimizer:
    """Adam over parts of the weights. A part is a prefix of their names, and has its own rate.

    Gradients are averaged over the processes. Each `clipped` part's gradient is then clipped to
    a norm of 1. A CUDA graph can capture `step`.
    """

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        rates: Mapping[str, float],
        clipped: Collection[str] = (),
    ) -> None:
        self._rates, self._clipped = rates, clipped
        # Sorted, because a checkpoint matches the optimiser's state to the weights by their order.
        self._parts = {
            part: [weights[n].requires_grad_() for n in sorted(weights) if n.startswith(part)]
            for part in rates
        }
        device = next(iter(weights.values())).device
        groups = [
            {"params": part, "lr": torch.zeros((), device=device)} for part in self._parts.values()
        ]
        self.optimiser: torch.optim.Optimizer = torch.optim.Adam(
            groups, betas=(0.9, 0.99), fused=True, capturable=device.type == "cuda"
        )

    def set_rates(self, progress: float, *parts: str) -> None:
        """Set the learning rates of these parts, or of all: a warm-up, then a linear decay."""
        for group, part in zip(self.optimiser.param_groups, self._rates, strict=True):
            if part in parts or not parts:
                group["lr"].fill_(self._rates[part] * min(progress / _WARM_UP, 1 - progress))

    def step(self, loss: Tensor, *parts: str) -> None:
        """Move the named parts down the gradient of `loss`, which is a mean over the batch."""
        self.optimiser.zero_grad()
        moving = [weight for part in parts for weight in self._parts[part]]
        gradients = processes.averaged(torch.autograd.grad(loss, moving, materialize_grads=True))
        for weight, gradient in zip(moving, gradients, strict=True):
            weight.grad = gradient.contiguous()
        for part in parts:
            if part in self._clipped:
                torch.nn.utils.clip_grad_norm_(self._parts[part], 1.0)
        self.optimiser.step()
