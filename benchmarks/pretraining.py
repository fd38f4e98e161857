"""How soon pretraining reaches goals, and what a large dataset costs.

python benchmarks/pretraining.py ours [MINUTES]       one whole `zs-robot pretrain`
python benchmarks/pretraining.py published UPDATES    the baseline's error, as it learns
python benchmarks/pretraining.py large [MINUTES]      datasets of one and ten million rows
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from published import Published, mixed_tasks, paper_networks

from zs_robot.arrays import NUMPY
from zs_robot.evaluation.suite import Stream
from zs_robot.fb.model_folder import read_manifest
from zs_robot.kinds.arm.batch import BatchSimulation
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.training import explore

PERIOD, DISCOUNT, BATCH, TRANSITIONS = 0.2, 0.98, 1024, 1_000_000
EPISODES, SECONDS = 300, 10.0
ZS_ROBOT = [sys.executable, "-m", "zs_robot"]


def pretrain(out: Path, *options: object) -> dict:
    """The command's wall time, and the most memory that it held, less files that it only mapped."""
    began, most = time.monotonic(), 0
    command = [*ZS_ROBOT, "pretrain", "--device", "cpu", "--out", out, *options]
    with subprocess.Popen(map(str, command), stdout=sys.stderr) as process:
        while process.poll() is None:
            fields = Path(f"/proc/{process.pid}/statm").read_text().split()
            most = max(most, int(fields[1]) - int(fields[2]))
            time.sleep(0.05)
    training = read_manifest(out).training
    figures = {"seconds": round(time.monotonic() - began, 1), "megabytes": round(most * 4096e-6)}
    return figures | {name: training[name] for name in ("transitions", "updates")}


def ours(folder: Path, minutes: float) -> dict:
    """One run's cost, and its model's scores on goals in `policy` mode."""
    figures = pretrain(folder, "--minutes", minutes)
    options = ["--mode", "policy", "--tasks", "goal", "--episodes", "100", "--json"]
    scores = subprocess.check_output([*ZS_ROBOT, "eval", "--model", folder, *options])
    return figures | json.loads(scores)["goal"]


def large(folder: Path, minutes: float) -> dict:
    """The cost of a short job on each dataset. Repeated transitions stand for new ones."""
    arm, figures = Arm.load("ur5e"), {}
    data = explore(arm, PERIOD, np.random.default_rng(0), lambda count: count >= 16_384)
    for count in (TRANSITIONS, 10 * TRANSITIONS):
        path = folder / f"{count}.safetensors"
        data.save(path, arm, [data] * (count // len(data)))
        figures[count] = pretrain(folder / str(count), "--minutes", minutes, "--data", path)
        figures[count]["file_megabytes"] = round(path.stat().st_size / 1e6)
    return figures


def scaled(arm: Arm, points: np.ndarray) -> np.ndarray:
    """Positions of the tool, at about unit size."""
    return (points - arm.description.workspace.centre) * 2 / arm.reach


def states_of(arm: Arm, joints: np.ndarray) -> torch.Tensor:
    """The posture, and then the tool's position."""
    seen = Observer(arm, NUMPY)(joints.astype(np.float32))
    return torch.tensor(np.hstack([seen.posture, scaled(arm, seen.tool)]), dtype=torch.float32)


@torch.no_grad()
def median_goal_error(agent: Published, arm: Arm) -> float:
    """The median error in metres at the end of episodes in MuJoCo, with z = B(goal)."""
    draw = Generator(arm, np.random.default_rng([Stream.VALIDATION]))
    joints = np.array([draw.start() for _ in range(EPISODES)])
    goals = np.array([draw.goal() for _ in range(EPISODES)])
    z = agent.backward(torch.tensor(scaled(arm, goals), dtype=torch.float32))
    simulation = BatchSimulation(arm, PERIOD)
    for _ in range(round(SECONDS / PERIOD)):
        joints = simulation.step(
            joints, arm.speeds * agent.actor(states_of(arm, joints), z).numpy()
        )
    return float(np.median(np.linalg.norm(Observer(arm, NUMPY)(joints).tool - goals, axis=1)))


def published(updates: int) -> None:
    """Train the baseline on a million of our transitions. Its B sees only the tool."""
    torch.manual_seed(0)
    arm = Arm.load("ur5e")
    data = explore(arm, PERIOD, np.random.default_rng(0), lambda count: count >= TRANSITIONS)
    states, next_states = states_of(arm, data.joints), states_of(arm, data.next_joints)
    actions = torch.tensor(data.velocities / arm.speeds, dtype=torch.float32)
    agent = Published(paper_networks(states.shape[1], actions.shape[1], seen=3), DISCOUNT)
    for update in range(1, updates + 1):
        rows = torch.randint(len(data), (BATCH,))
        task = mixed_tasks(agent.backward, next_states[rows])
        agent.update(states[rows], actions[rows], next_states[rows], task)
        if update % 1000 == 0:
            error = median_goal_error(agent, arm)
            print(json.dumps({"updates": update, "median_error_m": error}), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "published":
        published(int(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as name:
            run = {"ours": ours, "large": large}[sys.argv[1]]
            print(json.dumps(run(Path(name), float(sys.argv[2]) if sys.argv[2:] else 0.5)))
