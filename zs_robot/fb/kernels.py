"""Tensor operations whose usual routines are slow on a CPU, or make the host wait for a GPU."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from zs_robot.arrays import LEAST_EXPONENT

LOG2_E = math.log2(math.e)
_LEAST_WORK = 1 << 18  # multiplications, below which a call to oneDNN does not repay its set-up


def quick_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A linear layer. On a CPU, torch would give fp32 to MKL, which is half as fast on AMD's."""
    worthwhile = x.dtype == torch.float32 and x.numel() * len(weight) >= _LEAST_WORK
    if x.is_cpu and worthwhile and len(weight) > 1 and torch.backends.mkldnn.is_available():
        return _OneDnnLinear.apply(x, weight, bias)
    return functional.linear(x, weight, bias)


def quick_rbfs(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A layer of Gaussian RBFs on a CPU, where exp2 is several times quicker than exp."""
    return _Rbfs.apply(x, weight, bias)


def solve(matrices: Tensor, columns: Tensor) -> Tensor:
    """A⁻¹b by Cramer's rule, for A (n, 3, 3) and b (n, 3, 1)."""
    cofactors, determinants = _cofactors(matrices.double())
    return ((cofactors * columns).sum(1) / determinants)[..., None].to(columns.dtype)


def top_eigenvalue(matrices: Tensor) -> Tensor:
    """The largest eigenvalues (n, 1) of symmetric matrices (n, 3, 3), in closed form."""
    mean = matrices.diagonal(dim1=1, dim2=2).double().mean(1, keepdim=True)
    centred = matrices - mean[..., None] * torch.eye(3, device=matrices.device)
    spread = (centred.square().sum((1, 2))[:, None] / 6).sqrt() + 1e-30
    cosine = (_cofactors(centred)[1] / (2 * spread**3)).clamp(-1, 1)
    # A third of its arc cosine, in a form that is exact in float32: ONNX Runtime has no other.
    angle = ((1 - cosine) / (1 + cosine)).sqrt().float().atan() * (2 / 3)
    return (mean + 2 * spread * angle.cos()).to(matrices.dtype)


def _cofactors(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The cofactor matrices (n, 3, 3), and the determinants (n, 1)."""
    cofactors = torch.linalg.cross(matrices.roll(-1, 1), matrices.roll(1, 1))
    return cofactors, (cofactors[:, 0] * matrices[:, 0]).sum(1, keepdim=True)


def _one_dnn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    dense = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(x, dense, bias, "none", [], "")


class _Rbfs(torch.autograd.Function):
    """exp(x Wᵀ + b) for fixed W and b, with as few passes over the result as can be."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        assert not any(context.needs_input_grad[1:])
        exponent = quick_linear(x, LOG2_E * weight, LOG2_E * bias)
        rbfs = exponent.clamp_(min=LOG2_E * LEAST_EXPONENT).exp2_()
        context.save_for_backward(rbfs, weight)
        return rbfs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        rbfs, weight = context.saved_tensors
        return quick_linear(gradient * rbfs, weight.T, None), None, None


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return _one_dnn(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), needed = context.saved_tensors, context.needs_input_grad
        rows = gradient.flatten(0, -2)
        return (
            _one_dnn(gradient, weight.T) if needed[0] else None,
            _one_dnn(rows.T, x.flatten(0, -2).T) if needed[1] else None,
            rows.sum(0) if needed[2] else None,
        )
