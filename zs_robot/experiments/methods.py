"""Every method on the UR5e, with the same transitions, updates and episodes."""

from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import scipy.stats
import yaml

from zs_robot.evaluation.statistics import Figures, bootstrapped
from zs_robot.evaluation.suite import load_suite
from zs_robot.experiments.experiment import Experiment
from zs_robot.fb.methods import METHODS
from zs_robot.fb.model_folder import Model
from zs_robot.fb.pretrain import pretrain
from zs_robot.reaching.learning.recipe import load_recipe
from zs_robot.reaching.learning.setup import ReachingSetup
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.robots.robot import load_robot

_ROBOT, _TASKS, _RESAMPLES = "ur5e", ("goal", "pose", "reward"), 1000
_QUICK = {"max_transitions": 1, "references": 256, "dictionary_size": 48, "batch_size": 32}


def run(experiment: Experiment) -> Figures:
    """The methods, ranked by their mean gain on reward tasks, in `policy` mode."""
    updates = experiment.updates(quick=20, standard=15_000, large=400_000)
    count = experiment.pick(quick=1, standard=max(24, round(100 * min(experiment.budget, 1))))
    robot = cast(ReachingRobot, load_robot(_ROBOT))
    recipe, results = _write_recipe(experiment, robot), {}
    for method in experiment.pick(quick=["fb", "laplacian"], standard=list(METHODS)):
        data = () if method == "fb" else experiment.work / "fb"
        job = experiment.job(
            method, robot=_ROBOT, method=method, updates=updates, recipe=recipe, data=data
        )
        pretrain(job, partial(experiment.report, method), ReachingSetup(job, robot, scored=False))
        results[method] = experiment.cached(
            method, partial(_measure, job.out, count, experiment.pick(_TASKS[::2], _TASKS))
        )
    gains = np.array([result.pop("gains") for result in results.values()])
    # All methods met the same episodes, so a resample picks the same ones for each.
    resamples = np.random.default_rng(0).integers(gains.shape[1], size=(_RESAMPLES, gains.shape[1]))
    ranks = scipy.stats.rankdata(-gains[:, resamples].mean(-1), "min", axis=0)
    ranking = [
        {"method": method, "rank_ci": np.percentile(rank, [2.5, 97.5], method="nearest")}
        | bootstrapped("gain", np.mean, gain)
        | result
        for (method, result), gain, rank in zip(results.items(), gains, ranks, strict=True)
    ]
    ranking.sort(key=lambda row: -row["gain"])
    with experiment.figure(9, 4) as figure:
        left, right = figure.subplots(1, 2, sharey=True)
        for row in reversed(ranking):
            error = row["goal"]["median_error_m"], row["goal"]["median_error_m_ci"]
            for axes, (value, interval) in ((left, (row["gain"], row["gain_ci"])), (right, error)):
                axes.plot(interval, [row["method"]] * 2, "C0", value, row["method"], "C0o")
        left.set(xlabel="mean share of the best gain, on rewards")
        right.set(xlabel="median goal error, m", xscale="log")
    return {"updates": updates, "transitions": experiment.transitions("fb"), "ranking": ranking}


def _write_recipe(experiment: Experiment, robot: ReachingRobot) -> Path:
    recipe = load_recipe(robot).model_dump(mode="json")
    recipe |= experiment.pick(_QUICK, {}, {"batch_size": 2048})
    recipe["architecture"] |= experiment.pick(
        {"dimension": 24, "hidden": [32]}, {}, {"hidden": [512] * 3}
    )
    path = experiment.work / "recipe.yaml"
    path.write_text(yaml.safe_dump(recipe))
    return path


def _measure(folder: Path, count: int, tasks: tuple[str, ...]) -> Figures:
    suite = load_suite(Model.load(folder), "policy")
    measured = suite.measure(suite.plan(count, tasks))
    figures = suite.score(measured)
    return {task: figures[task] for task in tasks} | {"gains": measured["reward"]["gain"]}
