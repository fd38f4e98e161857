"""One-sided SOAP (Vyas et al. 2024): Adam, in the eigenbasis of each layer's inputs."""

import torch
from torch import Tensor

from zs_robot.fb import processes
from zs_robot.fb.device import has_bfloat16
from zs_robot.fb.kernels import quick_linear

_COVARIANCE_RATE = 0.01
_FIRST_REFRESHES, _REFRESH_PERIOD = (4, 12), 32  # steps


class Soap(torch.optim.Adam):
    """Adam, with each matrix's gradient G turned onto the eigenvectors of the mean of GᵀG.

    A layer's inputs are much alike: a joint's angle, its target and their running means move
    together. Adam scales each weight on its own, so the noise that they share hides the slope
    along their differences.
    """

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Move every weight that has a gradient."""
        turned = [
            (weight, weight.clone(), self._basis(weight, weight.grad))
            for group in self.param_groups
            for weight in group["params"]
            if weight.ndim == 2 and weight.grad is not None and self.state[weight]
        ]
        for weight, _, basis in turned:
            weight.grad = _product(weight.grad, basis).float().contiguous()
            weight.zero_()  # so that Adam leaves its step here
        super().step()
        for weight, before, basis in turned:
            torch.add(before, _product(weight, basis.T), out=weight)

    def _basis(self, weight: Tensor, gradient: Tensor) -> Tensor:
        """The eigenvectors (inputs, inputs), after this gradient has been taken in."""
        state = self.state[weight]
        if "basis" not in state:
            state["basis"] = torch.eye(weight.shape[1], device=weight.device)
            state["covariance"], state["age"] = 0 * state["basis"], torch.zeros(())
        state["covariance"].lerp_(_product(gradient.T, gradient).float(), _COVARIANCE_RATE)
        age = int(state["age"].add_(1))
        if age in _FIRST_REFRESHES or age % _REFRESH_PERIOD == 0:
            basis = _eigenvectors(state["covariance"])
            change = state["basis"].T @ basis
            state["exp_avg"] = state["exp_avg"] @ change
            state["exp_avg_sq"] = state["exp_avg_sq"] @ change.square()
            state["basis"] = basis
        return state["basis"]


def _product(left: Tensor, right: Tensor) -> Tensor:
    """A matrix product, in bf16 where that is quicker."""
    precision = torch.bfloat16 if has_bfloat16(left.device) else torch.float32
    return quick_linear(left.to(precision), right.to(precision).T, None)


def _eigenvectors(covariance: Tensor) -> Tensor:
    """Those that the first process finds: where eigenvalues are equal, another's could differ."""
    ridge = 1e-9 * torch.eye(len(covariance), device=covariance.device)
    vectors = torch.linalg.eigh(covariance / (covariance.trace() + 1e-30) + ridge).eigenvectors
    share = processes.count() * (processes.rank() == 0)
    return processes.averaged([share * vectors.contiguous()])[0]
