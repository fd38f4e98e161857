"""Run every GPU test and benchmark, and write benchmarks/results/gpu.json. It needs no ROS.

    python benchmarks/gpu_report.py [--out FILE] [--device cpu]

The tests run side by side, and meanwhile fill the compilers' caches. Each timing then has the
machine to itself. Every stage has a deadline, and the last is under eight minutes. A step that
fails is recorded with the end of its output, and the others still run.

`--device cpu` is a short rehearsal with no deadlines. It writes a file only with `--out`.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

ROOT = Path(__file__).parents[1]
DEADLINES = 190, 275, 425, 465  # s from the start, for each stage
SIZES = {"cuda": (0.3, 2, 50), "cpu": (0.01, 0.25, 2)}  # effort, minutes of training, episodes


def run(arguments, seconds):
    """A Python command's success, wall time and last line, and its output if it fails."""
    began, command = time.monotonic(), [sys.executable, *map(str, arguments)]
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    options = {"cwd": ROOT, "env": os.environ | {"PYTHONPATH": path}, "capture_output": True}
    try:
        done = subprocess.run(command, timeout=seconds, **options)
        passed, last = not done.returncode, text(done.stdout).strip().rpartition("\n")[2]
    except subprocess.TimeoutExpired as error:
        done, passed, last = error, False, "not done in time"
    outcome = {"passed": passed, "seconds": round(time.monotonic() - began, 1)}
    if passed and "--json" in arguments:
        return outcome | {"figures": json.loads(last)}
    output = text(done.stdout)[-6000:] + text(done.stderr)[-6000:]
    return outcome | {"summary": last} | ({} if passed else {"output": output})


def text(output):
    """What a command has printed, which may be nothing."""
    return (output or b"").decode(errors="replace")


def stages(device, folder):
    """For each stage, the commands that run side by side, by name."""
    effort, minutes, episodes = SIZES[device]
    choice = ["-m", "gpu"] if device == "cuda" else ["-k", "cpu"]
    tests = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *choice]
    files = sorted(path for path in ROOT.glob("test/test_*.py") if "mark.gpu" in path.read_text())
    speed = ["benchmarks/speed.py", "--device", device, "--json", "--effort"]
    train = ["-m", "zs_robot", "pretrain", "--robot", "go2", "--device", device, "--out"]
    score = ["-m", "zs_robot", "eval", "--mode", "policy", "--tasks", "velocity", "--json"]
    score += ["--episodes", episodes, "--model"]
    first = {path.stem: [*tests, path] for path in files}
    if device == "cuda":
        first["speed_warm_up"] = [*speed, 0]
        first["go2_warm_up"] = [*train, folder / "warm_up", "--updates", 2]
    return [
        first,
        {"speed": [*speed, effort]},
        {"go2": [*train, folder / "go2", "--minutes", minutes]},
        {"go2_score": [*score, folder / "go2"], "shipped_go2_score": [*score, "go2"]},
    ]


def outcomes(commands, deadlines):
    """Each step's name and outcome, stage by stage. Time that one leaves goes to the next."""
    began = time.monotonic()
    for stage, deadline in zip(commands, deadlines, strict=True):
        seconds = deadline and began + deadline - time.monotonic()
        with ThreadPoolExecutor(len(stage)) as pool:
            yield from zip(
                stage, pool.map(run, stage.values(), [seconds] * len(stage)), strict=True
            )


def main():
    """Run the steps, and write the file after each, so that an interruption loses nothing."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--device", default="cuda", choices=SIZES)
    options = parser.parse_args()
    on_gpu, steps = options.device == "cuda", {}
    if on_gpu and not torch.cuda.is_available():
        parser.exit(1, "error: torch finds no GPU, so there is nothing to report\n")
    out = options.out or (ROOT / "benchmarks" / "results" / "gpu.json" if on_gpu else os.devnull)
    report = {
        "device": torch.cuda.get_device_name() if on_gpu else "cpu",
        "torch": torch.__version__,
        "warp": on_gpu and bool(importlib.util.find_spec("mujoco_warp")),
        "steps": steps,
    }
    deadlines = DEADLINES if on_gpu else [None] * len(DEADLINES)
    with tempfile.TemporaryDirectory() as folder:
        for name, step in outcomes(stages(options.device, Path(folder)), deadlines):
            steps[name] = step
            print(f"{name}: {'passed' if step['passed'] else 'FAILED'} in {step['seconds']} s")
            print(step.get("output", ""), end="", flush=True)
            Path(out).write_text(json.dumps(report, indent=2) + "\n")
    sys.exit(not all(step["passed"] for step in steps.values()))


if __name__ == "__main__":
    main()
