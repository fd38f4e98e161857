"""What all methods share. A method is a way to learn features: mostly, just its loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from zs_robot.fb.model_free.recipe import AgentRecipe

_WIDTH = 256  # of the hidden layer of each auxiliary network


class Sizes(NamedTuple):
    """The widths of what a method reads."""

    features: int
    state: int
    action: int


@dataclass(frozen=True)
class States:
    """n states, in each form that a loss may want. A form is worked out when it is called."""

    features: Callable[[], Tensor]
    """(n, d) φ, of length about √d."""
    slow_features: Callable[[], Tensor]
    """(n, d) φ̄, from a copy of the weights that follows slowly."""
    vector: Callable[[], Tensor]
    """(n, state) the standardised state itself."""


class Batch(NamedTuple):
    """n transitions."""

    before: States
    action: Tensor
    """(n, action), one-hot if discrete."""
    after: States
    future: States
    """Later in the same episode, by a geometrically distributed number of steps."""
    others: States
    """Drawn from ρ, apart from the transitions."""
    skill: Tensor | None
    """(n, d) the z that was being followed, for methods that learn skills."""


class Method(nn.Module):
    """Successor features ψ over the features φ that `loss` trains.

    It holds the auxiliary networks that its loss needs. No model keeps them.
    """

    defaults: ClassVar[dict[str, Any]] = {}
    """Where its recipe for an environment differs from the usual one."""
    skills: ClassVar[bool] = False
    """Whether its features are to tell which z was followed."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()

    def share(self, weights: dict[str, Tensor], prefix: str) -> None:
        """Put its weights among a learner's, and take on the values of those that are there."""
        for name, weight in self.named_parameters(prefix):
            weight.data = weights.get(name, weight).detach()
            weights[name] = weight

    def loss(self, batch: Batch) -> Tensor | None:
        """What the features descend, beside any loss of F that reaches them."""
        return None

    def inference(self, precision: Tensor) -> Tensor:
        """The matrix that takes E[rφ] to z, given E[φφᵀ]⁻¹. That is linear regression."""
        return precision

    def cumulants(self, features: Tensor, precision: Tensor, task_vector: Tensor) -> Tensor:
        """(n, d) what F sums over time. Its part along z is the reward that z stands for."""
        return features

    def forward_loss(
        self, forward: Tensor, cumulants: Tensor, onward: Tensor, batch: Batch, recipe: AgentRecipe
    ) -> Tensor:
        """½ ‖ψ(s, a, z) − φ̄(s′) − γ ψ̄(s′, π(s′, z), z)‖², for tensors (..., n, d)."""
        error = forward - (cumulants + recipe.architecture.discount * onward).detach()
        return 0.5 * error.square().sum(-1).mean()


def network(inputs: int, outputs: int) -> nn.Module:
    """An auxiliary network."""
    return nn.Sequential(nn.Linear(inputs, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, outputs))


def orthonormality(features: Tensor) -> Tensor:
    """O = meanᵢ≠ⱼ (φᵢ·φⱼ)² − 2 meanᵢ ‖φᵢ‖², an unbiased estimate of ‖E[φφᵀ] − I‖² − d."""
    return low_rank_loss(features @ features.T)


def low_rank_loss(kernel: Tensor, onward: Tensor | float = 0.0) -> Tensor:
    """meanᵢ≠ⱼ (Kᵢⱼ − onwardᵢⱼ)² − 2 meanᵢ Kᵢᵢ. K (n, n) then fits a density with respect to ρ."""
    squares, count = (kernel - onward).square(), len(kernel)
    return (squares.sum() - squares.trace()) / (count * (count - 1)) - 2 * kernel.trace() / count
