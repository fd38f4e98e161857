"""Arms other than the UR5e. `train` needs example-robot-data.

    python benchmarks/arms.py train FOLDER [MINUTES]
    python benchmarks/arms.py orientation [MODEL] [EPISODES]

`train` takes three arms through new-robot, pretrain and eval, all at once. `orientation` asks for
random orientations, and compares where the tool ends with a brute-force search.
"""

import json
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot import Controller, Goal
from zs_robot.evaluation.statistics import share
from zs_robot.fb.model_folder import Model, read_manifest
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.ik import damped_steps, joint_bounds
from zs_robot.robots.rotation_vector import turn_between

DATA = Path(sysconfig.get_path("purelib"), "cmeel.prefix/share/example-robot-data/robots")
ARMS = {
    "panda": ("panda_description/urdf/panda.urdf", "panda_hand_tcp"),
    "xarm7": ("xarm_description/urdf/xarm7.urdf", "link_eef"),
    "kinova": ("kinova_description/robots/kinova.urdf", "j2s6s200_end_effector"),
}
SECONDS = 20.0


def zs_robot(*arguments: object) -> str:
    """The output of a `zs-robot` command."""
    command = [sys.executable, "-m", "zs_robot", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train(folder: str, minutes: str = "15") -> None:
    """Print each arm's goal scores in both modes."""

    def walk_through(name: str) -> None:
        (file, tip), robot, model = ARMS[name], Path(folder, f"{name}.yaml"), Path(folder, name)
        zs_robot("new-robot", DATA / file, "--tip", tip, "--out", robot)
        zs_robot("pretrain", "--robot", robot, "--out", model, "--minutes", minutes)
        updates = read_manifest(model).training["updates"]
        for mode in ("assisted", "policy"):
            options = ("--mode", mode, "--tasks", "goal", "--episodes", 100, "--json")
            scores = json.loads(zs_robot("eval", "--model", model, *options))
            print(json.dumps({"updates": updates} | scores), flush=True)

    with ThreadPoolExecutor(len(ARMS)) as pool:
        list(pool.map(walk_through, ARMS))


def least_angle(scene: Scene, target: np.ndarray, turn: np.ndarray, samples: int) -> float:
    """The least angle to `turn` among random postures, each moved to `target` by position alone.

    They keep the controller's distances from surfaces and joint limits.
    """
    lower, upper = joint_bounds(scene.arm)
    postures = np.random.default_rng(0).uniform(lower, upper, (samples, len(lower)))
    for damping in np.geomspace(0.05, 0.002, 16):
        postures += damped_steps(scene.observe, postures, target, None, damping)
        postures = postures.clip(lower, upper)
    state = scene.observe(postures)
    angles = Rotation.from_matrix(state.orientation @ turn.T).magnitude()
    rows = np.flatnonzero(np.linalg.norm(state.tool - target, axis=1) < 1e-4)
    least = scene.arm.description.limits.standoff
    for row in rows[angles[rows].argsort()]:
        if scene.close.place(postures[row]).clearance() >= least:
            return float(angles[row])
    return np.inf


def orientation(model: str = "so101", episodes: str = "100", seed: str = "0") -> None:
    """Print how far the tool's final angle to the goal exceeds the least that is possible."""
    arm, rows = Model.load(model).arm, []
    for number in range(int(episodes)):
        draw = Generator(arm, np.random.default_rng([int(seed), number]))
        rollout = Rollout(Controller.load(model), draw.start())
        target, turn = draw.goal(), Rotation.from_quat(draw.rng.normal(size=4))
        rollout.controller.set_task(Goal(target, turn.as_quat()))
        tool = rollout.run(SECONDS, until=lambda status: status.message != "running")[-1]
        status = rollout.statuses[-1]
        angle = np.linalg.norm(turn_between(rollout.simulation.orientation, turn.as_matrix()))
        excess = angle - least_angle(Scene(arm), target, turn.as_matrix(), samples=8000)
        told = status.message == "reached" or "orientation" in status.detail
        seconds = len(rollout.tools) / rollout.controller.settings.rate
        rows.append((np.linalg.norm(tool - target), np.degrees(excess), told, seconds))
    errors, excesses, told, seconds = np.transpose(rows)
    figures = (
        share("within_3mm", errors <= 0.003)
        | share("and_within_1_degree_of_nearest", (errors <= 0.003) & (excesses <= 1))
        | share("status_says_so", told > 0)
        | {"worst_excess_degrees": excesses.max(), "median_time_s": np.median(seconds)}
    )
    print(json.dumps(figures))


if __name__ == "__main__":
    {"train": train, "orientation": orientation}[sys.argv[1]](*sys.argv[2:])
