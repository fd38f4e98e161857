"""Our speed as ratios to the baseline of published.py. docs/performance.md says what is timed.

    python benchmarks/speed.py [--json] [--thorough] [--device cuda]

Updates, the forward pass and inference are the baseline's time over ours: more is better. Ticks
are their 99th percentile over the time of an eager forward pass: less is better.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line and the nodes set it

import argparse
import json
import time

import numpy as np
import torch
from stopwatch import Stopwatch, processor
from ticks import SAMPLES, Bench
from updates import update_times

from zs_robot.errors import InputError
from zs_robot.fb.device import choose_device
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.planning.devices import step_time
from zs_robot.workers import usable_cores

MODES = ("policy", "assisted")
RATIOS = {
    "update_fp32": ("update_baseline", "update_fp32"),
    "update_bf16": ("update_baseline", "update_bf16"),
    "forward": ("forward_eager", "forward"),
    "tick_policy": ("tick_policy_p99", "forward_eager"),
    "tick_assisted": ("tick_assisted_p99", "forward_eager"),
    "reward_inference": ("samples_eager", "samples_to_z"),
    # Against the actor's layers alone, and with the search for the best points.
    "forward_layers": ("layers_eager", "layers"),
    "tick_policy_layers": ("tick_policy_p99", "layers_eager"),
    "tick_assisted_layers": ("tick_assisted_p99", "layers_eager"),
    "reward_inference_whole": ("samples_eager", "samples_to_setpoint"),
}
THOROUGH_RATIOS = {
    "update_fp32_plain_kernels": ("update_baseline", "update_fp32_plain_kernels"),
    "update_fp32_over_paper": ("update_paper_networks", "update_fp32"),
    "collection": ("rollout", "collection"),
}
GPU_RATIOS = {
    "update_fp32": ("update_baseline", "update_fp32"),
    "update_bf16": ("update_baseline", "update_bf16"),
    "update_fp32_over_graphed": ("update_baseline_graphed", "update_fp32"),
    "update_bf16_over_graphed": ("update_baseline_graphed", "update_bf16"),
    "look_ahead_step": ("look_ahead_step_cpu", "look_ahead_step_cuda"),
}


def percentiles(name: str, times: np.ndarray) -> dict[str, float]:
    """The median and the 99th percentile."""
    return {f"{name}_p{share}": float(np.percentile(times, share)) for share in (50, 99)}


def cpu_times(watch: Stopwatch, thorough: bool) -> dict[str, float]:
    """The times in seconds. The forward passes are timed between the ticks of the two modes."""
    bench = Bench(watch)
    times = percentiles("tick_policy", bench.tick_times("policy")) | bench.forward_times()
    times |= percentiles("tick_assisted", bench.tick_times("assisted"))
    times |= bench.inference_times() | {"goal_to_z": bench.goal_time()}
    if thorough:
        for mode in MODES:
            for kind in ("goal", "path"):
                times |= percentiles(f"tick_{mode}_{kind}", bench.tick_times(mode, [kind]))
        for count in (SAMPLES // 10, 10 * SAMPLES):
            times |= {f"{n}_{count}": t for n, t in bench.inference_times(count, False).items()}
        times |= bench.collection_times()
    return times | update_times(watch, torch.device("cpu"), thorough)


def gpu_times(watch: Stopwatch, device: torch.device) -> dict[str, float]:
    """The times on a GPU, in seconds."""
    times, bench = update_times(watch, device, thorough=False), Bench(watch)
    for name in ("cpu", "cuda"):
        times[f"look_ahead_step_{name}"] = step_time(Model.load("ur5e"), name)
        times |= percentiles(f"tick_assisted_{name}", bench.tick_times("assisted", device=name))
    return times


def measure(options: argparse.Namespace) -> dict:
    """The ratios, the times behind them, and the hardware."""
    device = choose_device(options.device)
    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    watch = Stopwatch(time.process_time if options.cpu_time else time.perf_counter, options.effort)
    hardware = {"cpu": processor(), "cores": usable_cores(), "threads": options.threads}
    if device.type == "cuda":
        times, ratios = gpu_times(watch, device), GPU_RATIOS
        hardware["gpu"] = torch.cuda.get_device_name(device)
    else:
        times = cpu_times(watch, options.thorough)
        ratios = RATIOS | (THOROUGH_RATIOS if options.thorough else {})
    figures = {
        name: round(times[above] / times[below], 2) if below in times else None
        for name, (above, below) in ratios.items()
    }
    microseconds = {name: round(1e6 * seconds, 1) for name, seconds in times.items()}
    return figures | {"microseconds": microseconds, "hardware": hardware}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one line of JSON")
    parser.add_argument("--thorough", action="store_true", help="add collection, paths and more")
    parser.add_argument("--device", default="cpu", help="cuda takes the GPU's figures")
    parser.add_argument("--threads", type=int, default=1, help="torch's, on both sides")
    parser.add_argument("--effort", type=float, default=1.0, help="scales the repeats")
    parser.add_argument("--cpu-time", action="store_true", help="not wall time: for a busy machine")
    arguments = parser.parse_args()
    try:
        print(json.dumps(measure(arguments), indent=None if arguments.json else 2))
    except InputError as error:
        parser.exit(1, f"error: {error}\n")
