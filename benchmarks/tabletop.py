"""The tabletop models' scores beside those of policies that need no model, as one JSON file.

    python benchmarks/tabletop.py [--episodes 60] [--seed 0] [--only NAME,...] [--panda YAML]

Each run replaces its own entry in the file. `--panda` is what `new-robot --tabletop` makes
of the Panda of example-robot-data. It is run with the UR5e's model.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line and the nodes set it

import argparse
import json
import math
from pathlib import Path
from typing import NamedTuple

from tabletop_baselines import SamplingMPC, ScriptedGrasp, ScriptedPush

from zs_robot.evaluation.report import summary
from zs_robot.evaluation.suite import load_suite
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.tabletop.evaluation.generators import formula_starts


class Run(NamedTuple):
    """One controller on one robot. `shares` has each task's share of the episodes."""

    robot: str
    mode: str
    shares: dict[str, float]
    policy: type | None = None


RUNS = {
    "assisted": Run("ur5e_cube", "assisted", {"place": 1, "push": 1, "knocked": 0.6}),
    "policy": Run("ur5e_cube", "policy", {"place": 1, "push": 1, "knocked": 0.3}),
    "so101_assisted": Run("so101_cube", "assisted", {"place": 0.6}),
    "so101_policy": Run("so101_cube", "policy", {"place": 0.3}),
    "panda_assisted": Run("panda", "assisted", {"place": 0.6}),
    "panda_policy": Run("panda", "policy", {"place": 0.3}),
    "scripted_grasp": Run("ur5e_cube", "policy", {"place": 0.4, "knocked": 0.2}, ScriptedGrasp),
    "scripted_push": Run("ur5e_cube", "policy", {"push": 0.4}, ScriptedPush),
    "mpc": Run("ur5e_cube", "policy", {"place": 0.1, "push": 0.1}, SamplingMPC),
    "formulas": Run("ur5e_cube", "policy", {"reward": 0.4}),
}


def main() -> None:
    """Measure, print, and write the file."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="ur5e_cube", help="in place of the shipped ur5e_cube")
    parser.add_argument("--episodes", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default=",".join(RUNS), help=f"some of {', '.join(RUNS)}")
    parser.add_argument("--panda", type=Path, help="without it, the Panda's runs are left out")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results/tabletop.json")
    options = parser.parse_args()
    names = options.only.split(",")
    if options.episodes < 1 or not options.out.parent.is_dir() or set(names) - RUNS.keys():
        parser.error("give at least 1 episode, known runs, and a folder that exists")

    models = {"ur5e_cube": Model.load(options.model)}
    if options.panda:
        models["panda"] = Model.load(options.model, options.panda)
    for name in names:
        run = RUNS[name]
        if run.robot == "panda" and not options.panda:
            continue
        model = models.get(run.robot) or Model.load(run.robot)
        suite = load_suite(model, run.mode, seed=options.seed, policy=run.policy)
        counts = {task: math.ceil(share * options.episodes) for task, share in run.shares.items()}
        if "reward" in counts:
            counts["reward"] += -counts["reward"] % (
                len(suite.formulas) * len(formula_starts(model.robot))
            )
        result = suite.score(suite.measure(counts))
        print(f"{name}: {summary(result)}", flush=True)
        results = json.loads(options.out.read_text()) if options.out.exists() else {}
        options.out.write_text(json.dumps(results | {name: result}, indent=2) + "\n")


if __name__ == "__main__":
    main()
