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

from zs_robot import Controller, Formula, MujocoSimulation
from zs_robot.arrays import NUMPY
from zs_robot.control.pipeline import task_encoder
from zs_robot.control.settings import Settings
from zs_robot.evaluation.report import summary
from zs_robot.evaluation.suite import load_suite
from zs_robot.fb.mlp import MLP
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco.evaluation.formulas import reward_suite

WARM_UP_TICKS, TICKS, REPEATS = 50, 250, 5  # for each formula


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


def times(model: Model, watch: Stopwatch) -> dict[str, float]:
    """z_R of each formula from its text, and a whole tick under it beside an eager pass.

    A step of the simulation precedes each tick and each pass, so both find the caches alike.
    """
    robot, encoder, eager = model.robot, task_encoder(model), eager_actor(model)
    laps = {"formula_to_z": [], "tick": [], "forward_eager": []}

    def infer(text: str) -> None:
        encoder.encode(Formula(text))

    for text in reward_suite(robot).values():
        laps["formula_to_z"] += [watch.time(partial(infer, text)) for _ in range(REPEATS)]
        controller = Controller(model, Settings(mode="policy"))
        simulation = MujocoSimulation(robot, standing=True, rng=np.random.default_rng(0))
        controller.set_task(Formula(text))
        for tick in range(WARM_UP_TICKS + watch.repeats(TICKS)):
            state, began = simulation.state(), watch.clock()
            command = controller.step(state)
            lap = watch.clock() - began
            simulation.command(command)
            simulation.advance(robot.period / 2)
            eager_lap = watch.time(eager)
            simulation.advance(robot.period / 2)
            if tick >= WARM_UP_TICKS and controller.status.message == "running":
                laps["tick"].append(lap)
                laps["forward_eager"].append(eager_lap)
    figures = {
        f"{name}_p{share}": float(np.percentile(values, share))
        for name, values in laps.items()
        for share in (50, 99)
    }
    return figures | {
        f"tick_p{share}_over_eager": figures[f"tick_p{share}"] / figures["forward_eager_p50"]
        for share in (50, 99)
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
