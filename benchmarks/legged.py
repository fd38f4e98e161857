"""A legged model's scores in both simulations, and its speed, as one JSON file.

    python benchmarks/legged.py [--model go2] [--episodes 1000] [--seed 0] [--out FILE] [--cpu-time]
                                [--times-only]

`policy` has every task of `zs-robot eval --mode policy`, and `assisted` has the goals. The second
simulation has other contact settings and a 2 ms step. Times are in seconds, on one core.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line and the nodes set it

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from stopwatch import Stopwatch, processor
from torch import nn

from zs_robot import Controller, Formula, MujocoSimulation, Velocity
from zs_robot.arrays import NUMPY
from zs_robot.control.pipeline import task_encoder
from zs_robot.control.settings import Settings
from zs_robot.evaluation.report import summary
from zs_robot.evaluation.suite import load_suite
from zs_robot.fb.mlp import MLP
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco.evaluation.formulas import reward_suite

WARM_UP_TICKS, TICKS, REPEATS = 50, 250, 5  # for each formula
STREAM_SECONDS = 75


def scores(model: Model, episodes: int, seed: int, second: bool) -> dict[str, dict]:
    """The results of both modes in one simulation."""
    results = {}
    for mode in ("policy", "assisted"):
        suite = load_suite(model, mode, seed=seed, second=second)
        tasks = [task for task in suite.tasks if (task == "goal") == (mode == "assisted")]
        if tasks:
            results[mode] = suite.score(suite.measure(suite.plan(episodes, tasks)))
            print(summary(results[mode]), flush=True)
    return results


def eager_actor(model: Model):
    """One forward pass of plain torch layers with the actor's sizes, on one observation."""
    layers = []
    for weight, _ in MLP("actor", model.weights, NUMPY).layers:
        layers += [nn.Linear(*weight.shape[::-1]), nn.SiLU()]
    network = nn.Sequential(*layers[:-1])
    return partial(network, torch.randn(1, network[0].in_features))


def joystick(seconds: float) -> Velocity:
    """A velocity that differs in every tick, but for a sudden stop of 1.5 s in every 15."""
    if seconds % 15 > 13.5:
        return Velocity()
    return Velocity(*([0.4, 0, 0] + [1.1, 0.4, 1.0] * np.sin(seconds * np.array([0.6, 0.9, 1.3]))))


def ticks(model: Model, watch: Stopwatch, count: int, task, eager) -> np.ndarray:
    """The times (3, ticks) of `set_task`, of the tick, and of an eager pass, while it runs.

    `task` is a formula, or a function of the time that gives a new task before each tick.
    A step of the simulation precedes each tick and each pass, so both find the caches alike.
    """
    robot, controller, laps = model.robot, Controller(model, Settings(mode="policy")), []
    simulation = MujocoSimulation(robot, standing=True, rng=np.random.default_rng(0))
    for tick in range(WARM_UP_TICKS + watch.repeats(count)):
        new = task(simulation.time) if callable(task) else None if tick else task
        state, began = simulation.state(), watch.clock()
        if new:
            controller.set_task(new)
        taken = watch.clock()
        command = controller.step(state)
        ended = watch.clock()
        simulation.command(command)
        simulation.advance(robot.period / 2)
        eager_lap = watch.time(eager)
        simulation.advance(robot.period / 2)
        if tick >= WARM_UP_TICKS and controller.status.message == "running":
            laps.append((taken - began, ended - taken, eager_lap))
    return np.reshape(laps, (-1, 3)).T


def times(model: Model, watch: Stopwatch) -> dict[str, float]:
    """z_R of each formula from its text, and a whole tick beside an eager pass.

    Ticks are timed under each formula, and under a stream of velocities as on `cmd_vel`.
    """
    encoder, eager = task_encoder(model), eager_actor(model)
    texts = reward_suite(model.robot).values()

    def infer(text: str) -> None:
        encoder.encode(Formula(text))

    laps = {"formula_to_z": [watch.time(partial(infer, x)) for x in texts for _ in range(REPEATS)]}
    runs = [ticks(model, watch, TICKS, Formula(text), eager) for text in texts]
    _, laps["tick"], laps["forward_eager"] = np.hstack(runs)
    if "vx" in model.robot.feature_names:
        count = round(STREAM_SECONDS / model.robot.period)
        laps["velocity_to_z"], laps["streamed_tick"], _ = ticks(
            model, watch, count, joystick, eager
        )
    figures = {
        f"{name}_p{share}": float(np.percentile(values, share))
        for name, values in laps.items()
        for share in (50, 99)
    }
    return figures | {
        f"{name}_over_eager": seconds / figures["forward_eager_p50"]
        for name, seconds in figures.items()
        if "tick" in name
    }


def main() -> None:
    """Measure, print, and write the file."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="go2")
    parser.add_argument("--episodes", type=int, default=1000, help="of velocity commands")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="by default, benchmarks/results/ROBOT.json")
    parser.add_argument("--cpu-time", action="store_true", help="not wall time: for a busy machine")
    parser.add_argument("--times-only", action="store_true", help="keep the scores in the file")
    options = parser.parse_args()
    model = Model.load(options.model)
    out = options.out or Path(__file__).parent / f"results/{model.robot.description.name}.json"
    if options.episodes < 1 or not out.parent.is_dir():
        parser.error("--episodes must be at least 1, and the folder of --out must exist")

    torch.set_num_threads(1)
    clock = time.process_time if options.cpu_time else time.perf_counter
    result = {"model": model.identity, "processor": processor(), "clock": clock.__name__}
    with torch.inference_mode():
        result["times"] = times(model, Stopwatch(clock))
    print(json.dumps(result, indent=2), flush=True)
    if options.times_only:
        result = json.loads(out.read_text()) | result
    else:
        for name, second in (("training_simulation", False), ("second_simulation", True)):
            print(name)
            result[name] = scores(model, options.episodes, options.seed, second)
    out.write_text(json.dumps(result, indent=2) + "\n")


if __name__ == "__main__":
    main()
