"""torch as the networks' backend, and the choice of its device."""

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from zs_robot.arrays import LEAST_EXPONENT, Backend
from zs_robot.errors import InputError
from zs_robot.fb.kernels import quick_linear, quick_rbfs, solve, top_eigenvalue

F = TypeVar("F", bound=Callable[..., Any])

_MALLOC_OPTIONS = {-1: 1 << 29, -3: 1 << 25}  # bytes: M_TRIM_THRESHOLD and M_MMAP_THRESHOLD


def choose_device(name: str) -> torch.device:
    """The device for `auto`, `cpu`, `cuda` or `cuda:N`."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if name not in present:
        raise InputError(f"no device '{name}' on this machine: use auto, {', '.join(present)}")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bf16 matrices itself. Emulating it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


def keep_freed_memory() -> None:
    """Have glibc reuse the memory of large tensors. Each page that it gives back costs a fault."""
    for option, size in _MALLOC_OPTIONS.items():
        ctypes.CDLL(None).mallopt(option, size)


def compiled(function: F, device: torch.device) -> F:
    """`function` compiled for a GPU. On a CPU that would need a C++ compiler, for little gain."""
    return torch.compile(function, dynamic=False) if device.type == "cuda" else function  # type: ignore[return-value]


def torch_backend(device: torch.device, bfloat16: bool = False, plain: bool = False) -> Backend:
    """The torch backend. With `bfloat16`, layers that allow it use bf16, and the rest fp32.

    No operation synchronises with a GPU. On a CPU it uses `kernels`, unless `plain` is set.
    """
    hidden_type = torch.bfloat16 if bfloat16 else torch.float32
    quick = device.type == "cpu" and not plain
    linear = quick_linear if quick else functional.linear

    def cast_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return linear(*(part.to(hidden_type) for part in (x, weight, bias)))

    def rbfs(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return linear(x, weight, bias).clamp(min=LEAST_EXPONENT).exp()

    def clamp(x: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
        # The gradient passes through, or an actor that leans on a limit would never learn to leave.
        return x + (x.clamp(lower, upper) - x).detach()

    return Backend(
        xp=torch,
        asarray=lambda array: torch.tensor(array, dtype=torch.float32, device=device),
        hidden_layer=lambda x, weight, bias: functional.silu(cast_linear(x, weight, bias)),
        bf16_output_layer=lambda x, weight, bias: cast_linear(x, weight, bias).float(),
        output_layer=lambda x, weight, bias: linear(x.float(), weight, bias),
        rbf_layer=quick_rbfs if quick else rbfs,
        product=lambda x, weight: linear(x, weight.T, None),
        clamp=clamp,
        solve=solve,
        top_eigenvalue=top_eigenvalue,
    )
