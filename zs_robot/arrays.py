"""The array operations behind the networks, so that one definition runs on NumPy and on torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy array or a torch tensor, according to the backend in use."""


@dataclass(frozen=True)
class Backend:
    """An array library: `xp` for what NumPy and torch spell alike, and the rest by name."""

    xp: Any
    asarray: Callable[[np.ndarray], Array]
    hidden_layer: Callable[[Array, Array, Array], Array]
    """SiLU(x Wᵀ + b), from x, W and b."""
    output_layer: Callable[[Array, Array, Array], Array]
    """x Wᵀ + b."""
    clamp: Callable[[Array, Array, Array], Array]


def _hidden_layer(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    half = 0.5 * (x @ weight.T + bias)
    return half + half * np.tanh(half)


NUMPY = Backend(
    xp=np,
    asarray=lambda array: np.asarray(array, np.float32),
    hidden_layer=_hidden_layer,
    output_layer=lambda x, weight, bias: x @ weight.T + bias,
    clamp=np.clip,
)


def squared_distances(points: Array, others: Array) -> Array:
    """‖pᵢ − oⱼ‖² for points (n, 3) and others (m, 3), as (n, m)."""
    squares = (points * points).sum(-1)[:, None] + (others * others).sum(-1)
    return squares - (2 * points) @ others.T


def norm(vectors: Array) -> Array:
    """Lengths along the last axis, which is kept. Differentiable at zero."""
    return ((vectors * vectors).sum(-1)[..., None] + 1e-12) ** 0.5
