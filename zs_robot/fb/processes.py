"""Data-parallel training under `torchrun`. In a single process these functions do nothing.

Rank 0 alone reads and writes files, and measures the run's progress.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

from zs_robot.errors import InputError
from zs_robot.fb.device import choose_device
from zs_robot.workers import usable_cores

_TIMEOUT = timedelta(hours=6)  # the others wait for as long as rank 0 collects data


@contextmanager
def joined(device_name: str) -> Iterator[None]:
    """Join torchrun's process group, if there is one. With CUDA, each process takes one GPU."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    device = choose_device(device_name)
    if device.type == "cuda":
        if device.index is not None:
            raise InputError(f"several processes cannot share {device}: use cuda")
        torch.cuda.set_device(choose_device(f"cuda:{os.environ['LOCAL_RANK']}"))
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=_TIMEOUT)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def count() -> int:
    """The world size: the number of processes."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def own_cores() -> int:
    """This process's share of the machine's usable cores."""
    local = int(os.environ.get("LOCAL_WORLD_SIZE", "1")) if count() > 1 else 1
    return max(1, usable_cores() // local)


def rank() -> int:
    """This process's rank, from 0."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def send_to_each(make: Callable[[], Any]) -> None:
    """On rank 0, send each other rank the result of a new call of `make`."""
    for other in range(1, count()):
        distributed.send_object_list([make()], other)


def receive() -> Any:
    """The object that rank 0 sends with `send_to_each`."""
    received = [None]
    with _as_connection_error():
        distributed.recv_object_list(received, 0)
    return received[0]


def broadcast(number: float = 0.0) -> float:
    """Rank 0's `number`. It is sent between CPUs, so no GPU is waited for."""
    if count() == 1:
        return number
    shared = torch.tensor(number, dtype=torch.double)
    with _as_connection_error():
        distributed.broadcast(shared, 0)
    return shared.item()


def averaged(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """The mean of each tensor over all processes, in one exchange."""
    if count() == 1:
        return tensors
    flat = torch.cat([tensor.flatten() for tensor in tensors]) / count()
    with _as_connection_error():
        distributed.all_reduce(flat)
    parts = flat.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


@contextmanager
def _as_connection_error() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        reason = str(error).splitlines()[0]
        raise ConnectionError(f"another process of this run is out of reach: {reason}") from None
