"""From how many rewards one Go2 model takes less CPU time than a PPO specialist for each.

    python benchmarks/legged_break_even.py [--steps MILLIONS ...] [--work FOLDER]

A model is pretrained for each number of steps. Then a specialist is trained from random weights
for each formula of the suite, and timed until it first earns what each model earns. Only updates
are timed, on one core. What is finished in --work is not trained again.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from legged_specialists import PPO, RECIPE, OneTask, mean_reward
from stopwatch import processor

from zs_robot import Formula
from zs_robot.control.pipeline import task_encoder
from zs_robot.fb.device import keep_freed_memory
from zs_robot.fb.job import shipped_recipe
from zs_robot.fb.model_folder import Model
from zs_robot.fb.on_policy.cosines import MIXING
from zs_robot.kinds.mujoco.evaluation.formulas import reward_suite
from zs_robot.kinds.mujoco.learner import Recipe
from zs_robot.kinds.mujoco.networks import initial_weights
from zs_robot.kinds.mujoco.physics import MujocoPhysics
from zs_robot.kinds.mujoco.training import new_learner
from zs_robot.schema import read_yaml

SHIPPED, DEFAULT = Model.load("go2"), read_yaml(Recipe, shipped_recipe("mujoco"))
ROBOT, FORMULAS, CPU = SHIPPED.robot, reward_suite(SHIPPED.robot), torch.device("cpu")
MAX_UPDATES, INTERVAL = 400, 20  # of a specialist: in all, and between two looks at it


def timed_updates(learner, count):
    """Make the updates of a whole schedule, and yield the CPU seconds so far after each."""
    seconds = 0.0
    for update in range(count):
        began = time.process_time()
        learner.update(update / count)
        seconds += time.process_time() - began
        yield seconds


def pretrained(steps, folder):
    """A new model's CPU seconds, and its mean reward for each formula."""
    rng = np.random.default_rng(0)
    weights = initial_weights(ROBOT, DEFAULT.architecture, rng)
    learner = new_learner(ROBOT, DEFAULT, weights, CPU, rng, [MujocoPhysics()])
    *_, seconds = timed_updates(learner, round(steps / DEFAULT.robots / DEFAULT.rollout_length))
    model = Model(ROBOT, DEFAULT.architecture, learner.export())
    folder.mkdir(exist_ok=True)
    model.save(folder, {"recipe": DEFAULT.model_dump(mode="json")}, {})
    rewards = {name: mean_reward(model, text, model.weights) for name, text in FORMULAS.items()}
    return {"steps": steps, "seconds": seconds, "rewards": rewards}


def specialist_curve(text, target):
    """(CPU seconds, mean reward) of a new specialist, until it earns `target`."""
    recipe, rng = DEFAULT.model_copy(update=RECIPE), np.random.default_rng(0)
    weights = initial_weights(ROBOT, recipe.architecture, rng) | {MIXING: SHIPPED.weights[MIXING]}
    task_vector = task_encoder(SHIPPED).encode(Formula(text)).task_vector
    collector = OneTask(task_vector, ROBOT, recipe, weights[MIXING], rng)
    reward = Formula(text).bind(ROBOT.feature_names)
    learner, curve = PPO(reward, True, ROBOT, recipe, weights, CPU, [collector]), []
    for update, seconds in enumerate(timed_updates(learner, MAX_UPDATES), 1):
        if update % INTERVAL == 0:
            curve.append((seconds, mean_reward(SHIPPED, text, learner.export())))
            if curve[-1][1] >= target:
                break
    return curve


def comparison(model, curves):
    """A specialist that never matches the model counts with the time that it had."""
    times = [
        next((seconds for seconds, reward in curves[name] if reward >= target), None)
        for name, target in model["rewards"].items()
    ]
    mean = np.mean([t or curve[-1][0] for t, curve in zip(times, curves.values(), strict=True)])
    unmatched, break_even = times.count(None), model["seconds"] / mean
    return model | {"specialist_seconds": mean, "unmatched": unmatched, "break_even": break_even}


def kept(path, work):
    """The result of `work`, which is kept at `path`."""
    if not path.exists():
        torch.manual_seed(0)
        path.write_text(json.dumps(work()))
    return json.loads(path.read_text())


def main():
    """Train, compare, and write results/go2-break-even.json."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, nargs="+", default=[3, 6, 12], metavar="MILLIONS")
    parser.add_argument("--work", type=Path, default=Path("runs/break_even"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    work, models, curves = options.work, [], {}
    work.mkdir(parents=True, exist_ok=True)
    for steps in options.steps:
        train = partial(pretrained, 10**6 * steps, work / f"{steps}M")
        models.append(kept(work / f"{steps}M.json", train))
    for name, text in FORMULAS.items():
        target = max(model["rewards"][name] for model in models)
        curves[name] = kept(work / f"{name}.json", partial(specialist_curve, text, target))
    result = {
        "processor": processor(),
        "models": [comparison(model, curves) for model in models],
        "specialists": curves,
    }
    (Path(__file__).parent / "results/go2-break-even.json").write_text(json.dumps(result) + "\n")


if __name__ == "__main__":
    main()
