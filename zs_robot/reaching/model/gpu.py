"""The runtime's networks on a GPU. This module imports torch, so it is loaded on demand."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import torch

from zs_robot.arrays import Array
from zs_robot.errors import InputError
from zs_robot.fb.device import torch_backend
from zs_robot.fb.model_folder import Model
from zs_robot.reaching.model.runtime import Runtime

T = TypeVar("T")

_WARM_UP = 3  # calls, in which kernels are compiled and an optimiser makes its state


def gpu_runtime(model: Model) -> Runtime:
    """A runtime on the GPU, in which each function is one CUDA graph."""
    if not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no GPU on this machine: use cpu or auto")
    return torch_runtime(model, torch.device("cuda"))


def torch_runtime(model: Model, device: torch.device) -> Runtime:
    """A runtime on any of torch's devices."""
    backend = dataclasses.replace(torch_backend(device, plain=True), clamp=torch.clamp)
    return Runtime(model.networks(backend), partial(_Program, device))


def captured(step: Callable[[], T], device: torch.device) -> Callable[[], T]:
    """A replay of `step` as a CUDA graph, after a few ordinary calls. On a CPU, `step` itself.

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


class _Program:
    def __init__(
        self,
        device: torch.device,
        function: Callable[..., Array],
        inputs: Sequence[np.ndarray],
        settings: Sequence[np.ndarray],
    ) -> None:
        self._inputs, self._settings = (
            [torch.tensor(x, dtype=torch.float32, device=device) for x in examples]
            for examples in (inputs, settings)
        )
        self._run = captured(partial(function, *self._inputs, *self._settings), device)

    def set(self, *settings: np.ndarray) -> None:
        _fill(self._settings, settings)

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        _fill(self._inputs, inputs)
        return self._run().numpy(force=True)


def _fill(tensors: Sequence[torch.Tensor], arrays: Sequence[np.ndarray]) -> None:
    for tensor, array in zip(tensors, arrays, strict=True):
        tensor.copy_(torch.from_numpy(np.array(array, np.float32)))
