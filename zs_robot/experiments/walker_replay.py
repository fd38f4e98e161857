"""FB zero-shot on the walker, from data that it collects itself, beside TD3 on that same data."""

from functools import partial
from typing import Any

import numpy as np

from zs_robot.environments.walker import TASKS, Walker
from zs_robot.evaluation.statistics import Figures, bootstrapped
from zs_robot.experiments.experiment import Experiment
from zs_robot.experiments.td3 import TD3
from zs_robot.experiments.walker import LABELLED, PUBLISHED, plot, returns
from zs_robot.fb.model_free.replay import read_steps
from zs_robot.fb.run_folder import RunFolder

_PLATEAU = 1.03  # TD3 has levelled off once twice the updates gain less than 3%
_RECIPE: dict[str, Any] = {
    "architecture": {
        "dimension": 20,
        "normalised": False,
        "discount": 0.96,
        "hidden": (256, 256),
        "feature_hidden": (64,),
    },
    "warm_up": 10_000,
    "episodes": 16,
    "episode_length": 125,
    "cycle": 250,
    "epsilon": 0.02,
    "capacity": 4_000_000,
    "batch_size": 256,
    "goal_share": 0.9,
    "goals": "rewards",
    "own_share": 0.3,
    "learning_rate": 2e-3,
    "feature_learning_rate": 1e-4,
    "feature_share": 0.2,
    "target_rate": 0.1,
    "value_weight": 50,
}
_QUICK: dict[str, Any] = {"warm_up": 100, "episodes": 1, "episode_length": 50, "batch_size": 16}
_LARGE: dict[str, Any] = {
    "architecture": {
        "dimension": 24,
        "normalised": False,
        "discount": 0.97,
        "hidden": (1024, 1024, 1024),
        "feature_hidden": (256,),
    },
    "batch_size": 1024,
    "learning_rate": 2e-4,
    "target_rate": 0.01,
}


def run(experiment: Experiment) -> Figures:
    """Returns over 25 s. FB infers each z from 5,120 labelled states of its data."""
    updates = experiment.updates(quick=5, standard=120_000, large=1_000_000)
    recipe = _RECIPE | experiment.pick(_QUICK, {}, _LARGE)
    agent = experiment.agent("fb", Walker, recipe, updates=updates)
    steps = read_steps(RunFolder(experiment.work / "fb").dataset, agent.spaces)
    arrivals = np.flatnonzero(steps["left"][:-1]) + 1
    rows = np.random.default_rng(0).choice(arrivals, LABELLED)
    vectors = agent.infer(agent.features_of(steps["outcome"][rows]), steps["reward"][rows].T)
    results: dict[str, Figures] = {}
    for task, name in enumerate(TASKS):
        ours = bootstrapped("fb", np.mean, returns(experiment, agent, vectors[task], task))
        curve = _td3_curve(experiment, recipe, task)
        results[name] = ours | {"td3": max(curve.values()), "td3_by_updates": curve}
        results[name] |= {"td3_levelled_off": _level(curve), "published_fb": PUBLISHED[name]}
    plot(experiment, results, {"fb": "FB, zero-shot", "td3": "TD3"})
    ratio = np.mean([one["fb"] / one["td3"] for one in results.values()])
    return {"updates": updates, "transitions": len(arrivals), "share_of_td3": ratio, **results}


def _td3_curve(experiment: Experiment, recipe: dict[str, Any], task: int) -> dict[int, float]:
    """The mean return after runs of ever more updates."""
    recipe = recipe | {"architecture": recipe["architecture"] | {"dimension": 1}, "own_share": 0}
    curve: dict[int, float] = {}
    while len(curve) <= experiment.pick(0, 2, 4) and not _level(curve):
        updates = 2 ** len(curve) * experiment.updates(quick=2, standard=20_000, large=100_000)
        part, learner = f"td3-{TASKS[task]}-{updates}", partial(TD3, task=task)
        agent = experiment.agent(
            part,
            Walker,
            recipe,
            learner,
            updates=updates,
            method="random",
            data=experiment.work / "fb",
        )
        curve[updates] = returns(experiment, agent, np.ones(1, np.float32), task).mean()
    return curve


def _level(curve: dict[int, float]) -> bool:
    means = list(curve.values())
    return len(means) > 1 and bool(means[-1] < _PLATEAU * max(means[:-1]))
