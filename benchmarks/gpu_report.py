"""Run every GPU test and benchmark, and write benchmarks/results/gpu.json. It needs no ROS.

    python benchmarks/gpu_report.py [--out FILE]

Each step has a time limit, and together they stay under eight minutes. A step that fails is
recorded as such, and the others still run. `--device cpu` rehearses the steps without a GPU.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

ROOT = Path(__file__).parents[1]
GPU_TESTS = ("learning", "losses", "runtime", "warp")
LIMITS = {"tests": 140, "speed": 110, "go2": 150, "go2_score": 60}  # s
GO2_MINUTES = 2


def run(step, *arguments):
    """A Python command's success, wall time and output, within its step's limit."""
    began, command = time.monotonic(), [sys.executable, *map(str, arguments)]
    try:
        done = subprocess.run(
            command, cwd=ROOT, capture_output=True, text=True, timeout=LIMITS[step]
        )
        passed, output = not done.returncode, done.stdout + done.stderr * bool(done.returncode)
    except subprocess.TimeoutExpired:
        passed, output = False, f"not done in {LIMITS[step]} s"
    seconds = round(time.monotonic() - began, 1)
    print(f"{step}: {'passed' if passed else 'FAILED'} in {seconds} s", flush=True)
    if not passed:
        print(output[-4000:], file=sys.stderr)
    return {"passed": passed, "seconds": seconds}, output


def figures(step, *arguments):
    """The outcome of a command that prints JSON, with what it printed."""
    outcome, output = run(step, *arguments)
    return outcome | ({"figures": json.loads(output)} if outcome["passed"] else {})


def report(device):
    """The outcome of every step."""
    files = [f"test/test_{name}.py" for name in GPU_TESTS]
    tests, output = run("tests", "-m", "pytest", "-q", "-m", "gpu", *files)
    speed = ["benchmarks/speed.py", "--json", "--effort", 0.3, "--device", device]
    steps = {
        "tests": tests | {"summary": output.splitlines()[-1]},
        "speed": figures("speed", *speed),
    }
    with tempfile.TemporaryDirectory() as folder:
        training = ["--robot", "go2", "--minutes", GO2_MINUTES, "--device", device]
        steps["go2"], _ = run("go2", "-m", "zs_robot", "pretrain", *training, "--out", folder)
        scoring = ["--mode", "policy", "--tasks", "velocity", "--episodes", 50, "--json"]
        steps["go2_score"] = figures(
            "go2_score", "-m", "zs_robot", "eval", "--model", folder, *scoring
        )
    return steps


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "benchmarks" / "results" / "gpu.json")
    parser.add_argument("--device", default="cuda", choices=("cuda", "cpu"))
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.exit(1, "error: torch finds no GPU, so there is nothing to report\n")
    about = {
        "device": torch.cuda.get_device_name() if options.device == "cuda" else "cpu",
        "torch": torch.__version__,
        "warp": options.device == "cuda" and bool(importlib.util.find_spec("mujoco_warp")),
    }
    steps = report(options.device)
    options.out.write_text(json.dumps(about | steps, indent=2) + "\n")
    sys.exit(not all(step["passed"] for step in steps.values()))
