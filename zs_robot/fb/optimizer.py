"""Gradient descent that is the same on one process or many, and that a CUDA graph can hold."""

from collections.abc import Collection, Mapping

import torch
from torch import Tensor

from zs_robot.fb import processes

_WARM_UP = 0.01  # share of a schedule over which the rates rise from zero


class Optimizer:
    """Adam over parts of the weights. A part is a prefix of their names, and has its own rate.

    Gradients are averaged over the processes. Then each `clipped` part's is cut to length 1.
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

    def pace(self, progress: float, *parts: str) -> None:
        """Set these parts' rates, or all, for `progress` from 0 to 1: a quick rise, then a fall."""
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
