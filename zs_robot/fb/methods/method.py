"""The base class of the methods, and FB. A method is a way to learn features, mostly a loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from zs_robot.fb.losses import forward_backward_loss
from zs_robot.fb.model_free.recipe import AgentRecipe

_WIDTH = 256  # of the hidden layer of each auxiliary network


class Sizes(NamedTuple):
    """The lengths of a feature vector, a state and an action."""

    features: int
    state: int
    action: int


@dataclass(frozen=True)
class States:
    """A batch of n states, in each form that a loss may need. Each is computed on demand."""

    features: Callable[[], Tensor]
    """(n, d) φ, of length about √d."""
    target_features: Callable[[], Tensor]
    """(n, d) φ̄, from the target network."""
    vector: Callable[[], Tensor]
    """(n, state) the standardised state itself."""


class Batch(NamedTuple):
    """A batch of n transitions."""

    before: States
    action: Tensor
    """(n, action), one-hot if discrete."""
    after: States
    future: States
    """States later in the same episode, by a geometrically distributed number of steps."""
    others: States
    """States drawn from ρ, independently of the transitions."""
    skill: Tensor | None
    """(n, d) the z that was being followed, for methods that learn skills."""


class Method(nn.Module):
    """Successor features ψ over the features φ that `loss` trains.

    A method owns the auxiliary networks of its loss. Checkpoints store them; models do not.
    """

    defaults: ClassVar[dict[str, Any]] = {}
    """The method's changes to the default `AgentRecipe`."""
    skills: ClassVar[bool] = False
    """Whether the loss needs the z under which each step was collected."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()

    def share(self, weights: dict[str, Tensor], prefix: str) -> None:
        """Add the auxiliary weights to a learner's `weights`, adopting any values already there."""
        for name, weight in self.named_parameters(prefix):
            weight.data = weights.get(name, weight).detach()
            weights[name] = weight

    def loss(self, batch: Batch) -> Tensor | None:
        """The loss of the features, in addition to any gradient from `forward_loss`."""
        return None

    def inference(self, precision: Tensor) -> Tensor:
        """The matrix that takes E[rφ] to z, given E[φφᵀ]⁻¹. That is linear regression."""
        return precision

    def cumulants(self, features: Tensor, precision: Tensor, task_vector: Tensor) -> Tensor:
        """The cumulants (n, d), whose discounted sum is F. Times z, they are z's reward."""
        return features

    def forward_loss(
        self,
        forward: Tensor,
        cumulants: Tensor,
        next_forward: Tensor,
        batch: Batch,
        recipe: AgentRecipe,
    ) -> Tensor:
        """½ ‖ψ(s, a, z) − φ̄(s′) − γ ψ̄(s′, π(s′, z), z)‖², for tensors (..., n, d)."""
        error = forward - (cumulants + recipe.architecture.discount * next_forward).detach()
        return 0.5 * error.square().sum(-1).mean()


def network(inputs: int, outputs: int) -> nn.Module:
    """An auxiliary network of a loss, with one hidden layer."""
    return nn.Sequential(nn.Linear(inputs, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, outputs))


def orthonormality(features: Tensor) -> Tensor:
    """O = meanᵢ≠ⱼ (φᵢ·φⱼ)² − 2 meanᵢ ‖φᵢ‖², an unbiased estimate of ‖E[φφᵀ] − I‖² − d."""
    return low_rank_loss(features @ features.T)


def low_rank_loss(kernel: Tensor, target: Tensor | float = 0.0) -> Tensor:
    """meanᵢ≠ⱼ (Kᵢⱼ − targetᵢⱼ)² − 2 meanᵢ Kᵢᵢ. K (n, n) then fits a density with respect to ρ."""
    squares, count = (kernel - target).square(), len(kernel)
    return (squares.sum() - squares.trace()) / (count * (count - 1)) - 2 * kernel.trace() / count


class FB(Method):
    """Forward-backward representations (Touati and Ollivier 2021; Touati et al. 2023).

    One loss trains F and B, so that F(s, a, z)·B(x) ρ(dx) fits the successor measure of π_z.
    """

    def inference(self, precision: Tensor) -> Tensor:
        """The identity: z = E[rB]."""
        return torch.eye(len(precision), device=precision.device)

    def cumulants(self, features: Tensor, precision: Tensor, task_vector: Tensor) -> Tensor:
        """An exact F is the successor feature of E[BBᵀ]⁻¹B."""
        return features @ precision

    def forward_loss(
        self,
        forward: Tensor,
        cumulants: Tensor,
        next_forward: Tensor,
        batch: Batch,
        recipe: AgentRecipe,
    ) -> Tensor:
        """The FB loss, plus λ/4 ‖E[BBᵀ] − I‖²."""
        next_backward, backward = batch.after.features(), batch.others.features()
        loss = forward_backward_loss(
            forward, next_backward, next_forward, backward, recipe.architecture.discount
        )
        return loss + recipe.orthonormality_weight / 4 * orthonormality(backward)
