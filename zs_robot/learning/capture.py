"""On a GPU, a whole update is compiled, and then replayed as one CUDA graph."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

_WARM_UP = 3  # calls, in which kernels are compiled and the optimiser makes its state


def compiled(function: F, device: torch.device) -> F:
    """On a CPU it stays as it is: compiling would need a C++ compiler, and gains little."""
    return torch.compile(function, dynamic=False) if device.type == "cuda" else function  # type: ignore[return-value]


def captured(step: Callable[[], T], device: torch.device) -> Callable[[], T]:
    """A replay of `step`, which is run a few times first. On a CPU, `step` itself.

    The step may only read and write tensors that stay in place, and may not wait for the GPU.
    Each replay overwrites the tensors that it returns.
    """
    if device.type != "cuda":
        return step
    with torch.cuda.device(device):
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP):
                step()
        torch.cuda.current_stream().wait_stream(stream)
        # NCCL's watchdog thread may go on using the GPU meanwhile.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            result = step()

    def replay() -> T:
        graph.replay()
        return result

    return replay
