"""The device on which an arm's MPC runs, and its number of candidates."""

import contextlib
import importlib.util
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zs_robot.control.settings import Device
from zs_robot.fb.model_folder import Model
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.workers import Workers

CANDIDATES = {"cpu": 24, "cuda": 96}
_GPU_FILES = ("/dev/nvidiactl", "/dev/nvgpu", "/dev/dxg")  # a card, a Jetson, WSL
_TRIALS = 200


class Rollouts(NamedTuple):
    """The networks on a device, ready for batches of `candidates`."""

    runtime: Runtime
    candidates: int


def rollouts_on(device: Device, model: Model) -> Rollouts:
    """The networks on a device. `auto` takes the GPU if it works and is the quicker."""
    if device == "auto":
        with contextlib.suppress(Exception):  # whatever is wrong with the GPU, the CPU will do
            return rollouts_on(_quicker(model), model)
        device = "cpu"
    if device == "cuda":
        from zs_robot.reaching.model.gpu import gpu_runtime

        runtime = gpu_runtime(model)
    else:
        runtime = Runtime(model.networks())
    count = CANDIDATES[device]
    return Rollouts(runtime.prepare(np.tile(model.arm.description.home, (count, 1))), count)


def step_time(model: Model, device: Device) -> float:
    """The seconds that the networks take for one step of all candidates."""
    (runtime, count), times = rollouts_on(device, model), []
    states = np.tile(model.arm.description.home, (count, 1))
    for _ in range(_TRIALS):
        began = time.perf_counter()
        runtime.step(states, runtime.act(states, runtime.blank))
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def _quicker(model: Model) -> Device:
    """The quicker device. The GPU is timed in a subprocess, so that this one imports no torch."""
    if not (any(map(Path.exists, map(Path, _GPU_FILES))) and importlib.util.find_spec("torch")):
        return "cpu"
    with contextlib.closing(Workers(partial(step_time, model), 1)) as workers:
        on_gpu = workers.submit("cuda").result()
    return "cuda" if on_gpu < step_time(model, "cpu") else "cpu"
