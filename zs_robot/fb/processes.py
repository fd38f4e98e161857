"""Data-parallel training under `torchrun`. In a single process these functions do nothing.

Rank 0 alone reads and writes files, and measures the run's progress.
"""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, distributed

from zs_robot.errors import InputError
from zs_robot.fb.device import choose_device
from zs_robot.workers import usable_cores

_TIMEOUT = timedelta(hours=6)  # the others wait for as long as rank 0 reads data

T = TypeVar("T")


class _Share(NamedTuple):
    work: Callable[[], Any]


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
    yield
    # Not after an error: its traceback keeps CUDA graphs alive, and NCCL would wait for them for
    # ever. The process then exits, which the others see as a closed connection.
    gc.collect()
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
        message = make()
        with _as_connection_error():
            distributed.send_object_list([message], other)


def share_out(own: Callable[[], T], others: Callable[[], T]) -> list[T]:
    """On rank 0, call `own` while each other rank calls `others`. Returns the results by rank."""
    send_to_each(lambda: _Share(others))
    return [own(), *map(_receive_from, range(1, count()))]


def receive() -> Any:
    """The object that rank 0 sends with `send_to_each`. Any `share_out` before it is served."""
    while isinstance(message := _receive_from(0), _Share):
        result = message.work()
        with _as_connection_error():
            distributed.send_object_list([result], 0)
    return message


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


def _receive_from(source: int) -> Any:
    received = [None]
    with _as_connection_error():
        distributed.recv_object_list(received, source)
    return received[0]


@contextmanager
def _as_connection_error() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        reason = str(error).splitlines()[0]
        raise ConnectionError(f"another process of this run is out of reach: {reason}") from None
