"""The tables of speed."""

import math
import re
from statistics import fmean

from table_format import MODES, MS, PLAIN, RATIO, US, WHOLE, Result, Unit, markdown


def legged_times(result: Result) -> str:
    """The times of a legged robot's runtime."""
    names = {
        "formula_to_z": ("A formula's text to z_R", MS),
        "tick": ("A tick in `policy` mode", US),
        "streamed_tick": ("A tick under a stream of velocities", US),
        "velocity_to_z": ("`set_task` with a new velocity", US),
        "forward_eager": ("The actor's layers alone, in eager torch", US),
    }
    rows = [
        [name, *(unit.value(1e6 * result["times"][f"{key}_p{share}"]) for share in (50, 99))]
        for key, (name, unit) in names.items()
    ]
    return markdown([f"On one core of an {result['processor']}", "Median", "p99"], rows)


def peers(result: Result) -> str:
    """The Go2's pretraining beside PPO libraries."""
    rates, schedules = result["steps_per_second"], result["schedules"]
    names = {
        "rsl_rl": "rsl_rl",
        "stable_baselines3": "stable-baselines3",
        "rsl_rl_bf16": "rsl_rl, with its mixed precision turned on",
    }

    def cell(key: str) -> str:
        return f"{WHOLE.value(rates[key])} ({PLAIN.value(rates['ours'] / rates[key])}×)"

    rows = [[name, *(cell(f"{key}/{one}") for one in schedules)] for key, name in names.items()]
    rows.append(["Ours", "", WHOLE.value(rates["ours"])])
    columns = [f"{epochs} epochs of {count} minibatches" for epochs, count in schedules.values()]
    return markdown(["Steps a second (and ours, as a ratio)", *columns], rows)


def break_even(result: Result) -> str:
    """The Go2's pretraining beside a specialist for each reward."""
    rows = [
        [
            f"{model['steps'] // 10**6} million steps",
            PLAIN.value(fmean(model["rewards"].values())),
            *(f"{model[key]:.0f} s" for key in ("seconds", "specialist_seconds")),
            f"{math.ceil(model['break_even'])} rewards",
        ]
        for model in result["models"]
    ]
    header = ["Model", "Mean reward", "Its CPU time", "A specialist's", "It pays from"]
    return markdown(header, rows)


def gpu(result: Result) -> str:
    """What `make gpu-report` found."""
    steps = result["steps"]

    def figure(step: str, unit: Unit, *keys: str) -> str:
        found = steps.get(step, {}).get("figures")
        for key in keys:
            found = found and found[key]
        return "not measured" if found is None else unit.value(found)

    simulator = "MuJoCo Warp" if result["warp"] else "MuJoCo on the CPU"
    error = Unit(" m/s", 3), "velocity", "error_mps"
    rows = [
        [
            f"`{name}.py`",
            re.split(r", \d+ deselected| in ", step["summary"])[0] if step["passed"] else "failed",
        ]
        for name, step in steps.items()
        if name.startswith("test_")
    ]
    rows += [
        ["An arm's update in fp32, over the eager baseline", figure("speed", RATIO, "update_fp32")],
        ["The same with bf16", figure("speed", RATIO, "update_bf16")],
        [
            f"A Go2's velocity error after two minutes, with {simulator}",
            figure("go2_score", *error),
        ],
        ["That of the shipped Go2, from a CPU", figure("shipped_go2_score", *error)],
    ]
    return markdown([result["device"], ""], rows)


def speed_of_learning(result: Result) -> str:
    """The time of one update."""
    times = result["microseconds"]
    names = {
        "update_baseline": "The baseline",
        "update_paper_networks": "The baseline, on the paper's networks of that width",
        "update_fp32_plain_kernels": "Ours in fp32, with torch's plain kernels",
        "update_fp32": "Ours in fp32",
        "update_bf16": "Ours with bf16",
    }
    rows = [
        [name, MS.value(times[key]), RATIO.value(times["update_baseline"] / times[key])]
        for key, name in names.items()
        if key in times
    ]
    return markdown(["Update", "Time", "Speed-up"], rows)


def speed_of_runtime(result: Result) -> str:
    """The times of the arm's networks, of its reward inference, and of its ticks."""
    times = result["microseconds"]
    pairs = [
        ("The policy, for one state", "forward_eager", "forward", US),
        ("Its layers alone", "layers_eager", "layers", US),
        ("100,000 reward samples to z", "samples_eager", "samples_to_z", MS),
        ("The same, with the best points", "samples_eager", "samples_to_setpoint", MS),
    ]
    rows = [
        [name, unit.value(times[a]), unit.value(times[b]), RATIO.value(times[a] / times[b])]
        for name, a, b, unit in pairs
    ]
    rows.append(["A new goal to z", "", US.value(times["goal_to_z"]), ""])
    kinds = {"": "Goals, poses, rewards and obstacles", "_goal": "Goals alone", "_path": "Paths"}
    ticks = [
        [name, *(US.value(times[f"tick_{m}{kind}_p{p}"]) for m in MODES for p in (50, 99))]
        for kind, name in kinds.items()
        if f"tick_policy{kind}_p50" in times
    ]
    return "\n\n".join(
        [
            markdown(["Step", "Eager torch", "Ours", "Speed-up"], rows),
            markdown(["Ticks of", "`assisted` median", "p99", "`policy` median", "p99"], ticks),
        ]
    )
