"""torch as the networks' backend, on the best hardware at hand."""

import torch
from torch import Tensor
from torch.nn import functional

from zs_robot.arrays import Backend
from zs_robot.errors import InputError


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


def torch_backend(device: torch.device, bfloat16: bool = False) -> Backend:
    """With `bfloat16`, hidden layers use it. Kinematics, B, outputs and losses stay in fp32."""
    hidden_type = torch.bfloat16 if bfloat16 else torch.float32

    def layer(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        operands = (operand.to(hidden_type) for operand in (x, weight, bias))
        return functional.silu(functional.linear(*operands))

    def clamp(x: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
        # The gradient passes through, or an actor that leans on a limit would never learn to leave.
        return x + (x.clamp(lower, upper) - x).detach()

    return Backend(
        xp=torch,
        asarray=lambda array: torch.tensor(array, dtype=torch.float32, device=device),
        hidden_layer=layer,
        output_layer=lambda x, weight, bias: functional.linear(x.float(), weight, bias),
        clamp=clamp,
    )
