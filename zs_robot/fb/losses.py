"""The losses, as pure functions of tensors."""

import torch
from torch import Tensor

from zs_robot.fb.kernels import quick_linear


def forward_backward_loss(
    forward: Tensor, next_b: Tensor, next_f: Tensor, backward: Tensor, discount: float
) -> Tensor:
    """The FB loss, in O((n + m) d²), with no n × m matrix.

        ½ meanᵢⱼ (Fᵢ·Bⱼ − γ F̄′ᵢ·B̄ⱼ)² − meanᵢ Fᵢ·B(s′ᵢ)

    With C = BᵀB/m and X = BᵀB̄/m, the first term is meanᵢ (½ FᵢCFᵢ − γ FᵢXF̄′ᵢ) plus a constant,
    which is left out. A bar marks what passes no gradient.

    Args:
        forward: (n, d) F(s, a, z).
        next_b: (n, d) B(s′).
        next_f: (n, d) F(s′, π(s′, z), z).
        backward: (m, d) B of states drawn from ρ, independently of the transitions.
        discount: γ.
    """
    covariance = backward.T @ backward / len(backward)
    cross = backward.T @ backward.detach() / len(backward)
    residual = quick_linear(forward, 0.5 * covariance, None) - next_b
    residual = residual - quick_linear(next_f.detach(), discount * cross, None)
    return (forward * residual).sum(-1).mean()


def forward_loss(
    forward: Tensor, next_b: Tensor, next_f: Tensor, covariance: Tensor, discount: float
) -> Tensor:
    """A surrogate of the FB loss while B, and so its `covariance` C (d, d), is held fixed.

    Its value differs, but its gradient in F is the same, (F − γF̄′)C − B(s′), at a third
    of the cost.
    """
    with torch.no_grad():
        error = torch.add(forward, next_f, alpha=-discount)
        gradient = quick_linear(error, covariance, None).sub_(next_b)
    return (forward * gradient).sum(-1).mean()


def orthonormality_loss(backward: Tensor) -> Tensor:
    """¼ ‖E[BBᵀ] − I‖², for B (m, d) of states drawn from ρ."""
    covariance = backward.T @ backward / len(backward)
    identity = torch.eye(len(covariance), device=backward.device)
    return 0.25 * (covariance - identity).square().sum()


def value_loss(
    forward: Tensor, next_b: Tensor, next_f: Tensor, task_vector: Tensor, discount: float
) -> Tensor:
    """½ mean (F·z − B̄(s′)·z − γ F̄′·z)²: the Bellman error along z. All tensors are (n, d)."""
    error = forward - (next_b + discount * next_f).detach()
    return 0.5 * (error * task_vector).sum(-1).square().mean()
