"""The array operations behind the networks, so that one definition runs on NumPy and on torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy array or a torch tensor, according to the backend in use."""

LEAST_EXPONENT = -30.0
"""The floor of an RBF's exponent. Below it come denormal numbers, which are slow."""
CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(9, 3)
"""The matrix that maps the flattened outer product of a and b to a × b."""


@dataclass(frozen=True)
class Backend:
    """An array library: `xp` for what NumPy and torch spell alike, and the rest by name."""

    xp: Any
    asarray: Callable[[np.ndarray], Array]
    hidden_layer: Callable[[Array, Array, Array], Array]
    """SiLU(x Wᵀ + b), from x, W and b."""
    output_layer: Callable[[Array, Array, Array], Array]
    """x Wᵀ + b."""
    bf16_output_layer: Callable[[Array, Array, Array], Array]
    """x Wᵀ + b at a hidden layer's precision, which may be bf16."""
    rbf_layer: Callable[[Array, Array, Array], Array]
    """exp(x Wᵀ + b): a layer of Gaussian RBFs."""
    product: Callable[[Array, Array], Array]
    """x W, where these are large enough for the choice of routine to matter."""
    clamp: Callable[[Array, Array, Array], Array]
    solve: Callable[[Array, Array], Array]
    """A⁻¹b, for A (n, 3, 3) and b (n, 3, 1)."""
    top_eigenvalue: Callable[[Array], Array]
    """The largest eigenvalue (n, 1) of symmetric matrices (n, 3, 3)."""


def _silu(x: Array) -> Array:
    """The activation x / (1 + e⁻ˣ)."""
    half = 0.5 * x
    return half + half * np.tanh(half)


NUMPY = Backend(
    xp=np,
    asarray=lambda array: np.asarray(array, np.float32),
    hidden_layer=lambda x, weight, bias: _silu(x @ weight.T + bias),
    output_layer=lambda x, weight, bias: x @ weight.T + bias,
    bf16_output_layer=lambda x, weight, bias: x @ weight.T + bias,
    rbf_layer=lambda x, weight, bias: np.exp(np.maximum(x @ weight.T + bias, LEAST_EXPONENT)),
    product=np.matmul,
    clamp=np.clip,
    solve=np.linalg.solve,
    top_eigenvalue=lambda matrices: np.linalg.eigvalsh(matrices)[:, -1:],
)


def squared_distances(points: Array, others: Array) -> Array:
    """‖pᵢ − oⱼ‖² for points (n, 3) and others (m, 3), as (n, m)."""
    squares = (points * points).sum(-1)[:, None] + (others * others).sum(-1)
    return squares - (2 * points) @ others.T


def norm(vectors: Array) -> Array:
    """Lengths along the last axis, which is kept. Differentiable at zero."""
    return ((vectors * vectors).sum(-1, keepdims=True) + 1e-12) ** 0.5
