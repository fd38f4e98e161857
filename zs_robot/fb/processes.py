"""The processes that `torchrun` starts. Without it there is one, and all this does nothing.

The first process leads: it alone reads and writes files, and keeps the clock.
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

_PATIENCE = timedelta(hours=6)  # the others wait for as long as the leader gathers data


@contextmanager
def joined(device_name: str) -> Iterator[None]:
    """Meet the other processes, if there are any. Each takes a GPU of its own, if it uses one."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    device = choose_device(device_name)
    if device.type == "cuda":
        if device.index is not None:
            raise InputError(f"several processes cannot share {device}: use cuda")
        torch.cuda.set_device(choose_device(f"cuda:{os.environ['LOCAL_RANK']}"))
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=_PATIENCE)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def count() -> int:
    """How many processes there are."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def own_cores() -> int:
    """This process's share of the machine's usable cores."""
    local = int(os.environ.get("LOCAL_WORLD_SIZE", "1")) if count() > 1 else 1
    return max(1, usable_cores() // local)


def rank() -> int:
    """This one's number. The leader's is 0."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def hand_out(make: Callable[[], Any]) -> None:
    """As the leader, make something for each of the others."""
    for other in range(1, count()):
        distributed.send_object_list([make()], other)


def receive() -> Any:
    """What the leader hands out."""
    parcel = [None]
    with _losing_touch():
        distributed.recv_object_list(parcel, 0)
    return parcel[0]


def agreed(number: float = 0.0) -> float:
    """The leader's `number`. It passes between the hosts, so no GPU is waited for."""
    if count() == 1:
        return number
    shared = torch.tensor(number, dtype=torch.double)
    with _losing_touch():
        distributed.broadcast(shared, 0)
    return shared.item()


def averaged(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """The mean of each over all processes, in one exchange."""
    if count() == 1:
        return tensors
    flat = torch.cat([tensor.flatten() for tensor in tensors]) / count()
    with _losing_touch():
        distributed.all_reduce(flat)
    parts = flat.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


@contextmanager
def _losing_touch() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        reason = str(error).splitlines()[0]
        raise ConnectionError(f"another process of this run is out of reach: {reason}") from None
