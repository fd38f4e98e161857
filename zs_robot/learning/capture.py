"""On a GPU, a whole update is compiled, and then replayed as one CUDA graph."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

from zs_robot.model.gpu import captured

__all__ = ["captured", "compiled"]

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, device: torch.device) -> F:
    """On a CPU it stays as it is: compiling would need a C++ compiler, and gains little."""
    return torch.compile(function, dynamic=False) if device.type == "cuda" else function  # type: ignore[return-value]
