"""ΨΦ-learning on a motorway, among drivers with the agent's goal, the opposite, or various."""

from functools import cache, partial
from typing import Any

import numpy as np

from zs_robot.environments.highway import SETTINGS, Highway
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.experiments.psiphi.comparison import (
    TrainedRun,
    best_rate,
    draw_curves,
    learning_curve,
    summarise,
    train_method,
)
from zs_robot.imitation.learning.environment import Demonstrations

PUBLISHED_PREDICTION = {"bc": 0.8, "itd": 0.8, "psiphi": 0.95}
"""Approximate accuracies of action prediction on Roundabout (Filos et al. 2021, section 4.4)."""
_METHODS = ("psiphi", "rl", "rl+bc", "sqilv2", "bc")
_RECIPE: dict[str, Any] = {
    "architecture": {"dimension": 8, "hidden": (128,), "head": 32},
    "epsilon": 0.03,
    "copies": 2,
    "ego_weight": 4.0,
    "ramp": 3.0,
}
_RECORDED, _HELD_OUT = 40, 10  # episodes
_TUNED_ON = "multi-task"


def run(experiment: Experiment) -> Figures:
    """Learning curves in each setting, and action prediction. The highest possible return is 40."""
    updates, episodes = experiment.updates(quick=3, standard=3000), experiment.pick(1, 120)
    recorded = cache(partial(_record_drivers, experiment))

    def learn(setting: str, method: str, seed: int, rate: float, plays: bool = True) -> TrainedRun:
        count = 1 if method == "bc" else episodes
        recipe = _RECIPE | {"episodes": count * plays, "learning_rate": rate}
        part, demos = f"{setting}-{seed}-{rate}-{count * plays}", recorded(setting, seed)[0]
        road = partial(Highway, setting)
        return train_method(
            experiment, part, method, road, demos, recipe, updates=updates, seed=seed
        )

    def measure(setting: str, method: str, seed: int, rate: float) -> Figures:
        roads = [Highway(setting) for _ in range(experiment.pick(1, 25))]
        return experiment.cached(
            f"{setting}-{method}-{seed}-{rate}",
            lambda: learning_curve(learn(setting, method, seed, rate), roads),
        )

    def validation_score(method: str, seed: int, rate: float) -> float:
        figures = measure(_TUNED_ON, method, seed, rate)
        return figures["final" if method == "bc" else "while_learning"]

    rates = {
        method: best_rate(experiment, method, partial(validation_score, method))
        for method in _METHODS
    }
    results = {}
    with experiment.figure(12, 3.5) as figure:
        settings = experiment.pick([_TUNED_ON], list(SETTINGS))
        for axes, setting in zip(figure.subplots(1, len(SETTINGS)), settings, strict=False):
            runs = {
                method: [measure(setting, method, seed, rate) for seed in experiment.seeds]
                for method, rate in rates.items()
            }
            cloned = over_seeds([{"final": run["final"]} for run in runs.pop("bc")])
            results[setting] = summarise(runs) | {"bc": cloned}
            draw_curves(axes, runs, episodes)
            axes.axhline(cloned["final"], color="grey", linestyle="--", label="bc")
            axes.set(title=setting, ylim=(0, 40))
        figure.axes[0].legend()

    def predictions(seed: int) -> Figures:
        runs_by_method = {
            "bc": learn(_TUNED_ON, "rl+bc", seed, rates["bc"], plays=False),
            "itd": learn(_TUNED_ON, "psiphi", seed, rates["psiphi"], plays=False),
            "psiphi": learn(_TUNED_ON, "psiphi", seed, rates["psiphi"]),
        }
        unseen = recorded(_TUNED_ON, seed)[1]
        taken = np.concatenate([actions for some in unseen.values() for _, actions in some])
        commonest = {"commonest_action": np.bincount(taken).max() / len(taken)}
        return commonest | {
            name: _accuracy(trained, unseen) for name, trained in runs_by_method.items()
        }

    prediction = over_seeds([predictions(seed) for seed in experiment.seeds])
    return {
        "updates": updates,
        "episodes": episodes,
        "learning_rates": rates,
        **results,
        "prediction": prediction | {"published": PUBLISHED_PREDICTION},
    }


def _record_drivers(
    experiment: Experiment, setting: str, seed: int
) -> tuple[Demonstrations, Demonstrations]:
    """Each driver's training and held-out episodes. The driver model drives the agent's car."""
    road, held_out = Highway(setting), experiment.pick(1, _HELD_OUT)
    names = [f"driver{number}" for number in range(1, 1 + len(SETTINGS[setting]))]
    demos: dict[str, list[Any]] = {name: [] for name in names}
    for episode in range(experiment.pick(1, _RECORDED) + held_out):
        road.reset(seed=1000 * (1 + seed) + episode)
        logs = [([road.view(1 + number)], list[int]()) for number in range(len(names))]
        over = False
        while not over:
            *_, crashed, truncated, info = road.step(road.expert_action())
            for number, (views, actions) in enumerate(logs):
                views.append(road.view(1 + number))
                actions.append(info["actions"][number])
            over = crashed or truncated or any(info["crashed"])
        for name, log in zip(names, logs, strict=True):
            demos[name].append(log)
    return (
        {name: some[held_out:] for name, some in demos.items()},
        {name: some[:held_out] for name, some in demos.items()},
    )


def _accuracy(trained: TrainedRun, unseen: Demonstrations) -> float:
    """The share of the actions that are the argmax of their own driver's Q."""
    model, hits = trained.model, []
    for agent, episodes in enumerate(unseen.values()):
        for views, actions in episodes:
            values = model.values(model.spaces.state.encode(views[:-1]), agent)
            hits.append(values.argmax(-1) == actions)
    return float(np.concatenate(hits).mean())
