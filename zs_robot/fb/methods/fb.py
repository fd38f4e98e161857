"""Forward-backward representations (Touati and Ollivier 2021; Touati et al. 2023)."""

import torch
from torch import Tensor

from zs_robot.fb.losses import forward_backward_loss
from zs_robot.fb.methods.method import Batch, Method, orthonormality
from zs_robot.fb.model_free.recipe import AgentRecipe


class FB(Method):
    """One loss trains F and B, so that F(s, a, z)·B(x) ρ(dx) fits the successor measure of π_z."""

    def inference(self, precision: Tensor) -> Tensor:
        """The identity: z = E[rB]."""
        return torch.eye(len(precision), device=precision.device)

    def cumulants(self, features: Tensor, precision: Tensor, task_vector: Tensor) -> Tensor:
        """An exact F is the successor feature of E[BBᵀ]⁻¹B."""
        return features @ precision

    def forward_loss(
        self, forward: Tensor, cumulants: Tensor, onward: Tensor, batch: Batch, recipe: AgentRecipe
    ) -> Tensor:
        """The FB loss, plus λ/4 ‖E[BBᵀ] − I‖²."""
        arrived, backward = batch.after.features(), batch.others.features()
        loss = forward_backward_loss(
            forward, arrived, onward, backward, recipe.architecture.discount
        )
        return loss + recipe.orthonormality_weight / 4 * orthonormality(backward)
