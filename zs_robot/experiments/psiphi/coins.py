"""ΨΦ-learning on CoinGrid: transfer to new rewards, and learning from pixels."""

from functools import partial
from typing import Any

import numpy as np

from zs_robot.environments.coin_grid import COINS, GREEN, RED, CoinGrid
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.experiments.psiphi.comparison import (
    TrainedRun,
    best_rate,
    draw_curves,
    learning_curve,
    summarise,
    train_method,
    tuned_runs,
)
from zs_robot.imitation.learning.environment import Demonstrations

COIN_REWARDS = {"red": (1, 0), "green": (0, 1)}
"""Each demonstrator's true rewards for a red and a green coin."""
RECIPE: dict[str, Any] = {
    "architecture": {"dimension": 4, "tallies": 16, "feature_hidden": (), "discount": 0.9},
    "itd_weight": 100.0,
    "ego_weight": 30.0,
    "preference_l1": 0.02,
    "epsilon": 0.2,
}
_EPISODES, _EPSILON = 100, 0.05


def demonstrations(experiment: Experiment, layout: int, pixels: bool = False) -> Demonstrations:
    """Episodes of ε-greedy experts, which each collect their colour's coins by shortest paths."""
    grid, rng = CoinGrid(layout=layout, pixels=pixels), np.random.default_rng(layout)

    def episode(colour: int) -> tuple[list[np.ndarray], list[int]]:
        observations, actions = [grid.reset(seed=int(rng.integers(2**31)))[0]], []
        while (action := grid.towards(colour)) is not None:
            actions.append(int(rng.integers(3)) if rng.random() < _EPSILON else action)
            observations.append(grid.step(actions[-1])[0])
        return observations, actions

    colours = zip(COIN_REWARDS, (RED, GREEN), strict=True)
    return {
        name: [episode(colour) for _ in range(experiment.pick(2, _EPISODES))]
        for name, colour in colours
    }


def grids(
    experiment: Experiment, prices: tuple[float, float], layout: int, pixels: bool = False
) -> list[CoinGrid]:
    """Copies of the environment, for evaluation."""
    return [CoinGrid(prices, layout, pixels) for _ in range(experiment.pick(1, 50))]


TASKS = {"R+G": (1, 1), "R-G": (1, -1), "-R+G": (-1, 1), "-R-G": (-1, -1)}
PUBLISHED: dict[str, dict[str, list[float]]] = {
    "psiphi": {"0": [1, 0.2, 0.2, -0.4], "1": [1, 1, 1, 1], "100": [1, 1, 1, 1]},
    "sqilv2": {"0": [1, 0, 0, -1], "1": [1, 0, 0, -1], "100": [1, 1, 1, 1]},
}
"""Scores by the number of episodes, in the order of `TASKS` (Filos et al. 2021, table 2)."""
_FIRST_LAYOUT = 10  # earlier ones have served in development
_EXPLORING: dict[str, Any] = {"epsilon": 0.4, "copies": 16}
_ADAPTING: dict[str, Any] = {"watching_share": 0, "epsilon": 0.1, "ridge": 20.0}


def run_transfer(experiment: Experiment) -> Figures:
    """An agent that has learned to take all coins meets other rewards for red and green.

    A score runs from −1, for the lowest possible return, to 1 for the highest.
    """
    updates, results = experiment.updates(quick=4, standard=3000), dict[str, Figures]()
    for method in PUBLISHED:
        first = partial(_first_task, experiment, method, updates)
        rate = best_rate(
            experiment, method, lambda *choice, first=first: np.mean(first(*choice).returns)
        )
        runs = [
            experiment.cached(
                f"{method}-{seed}", partial(_transfer, experiment, first(seed, rate), seed, rate)
            )
            for seed in (_FIRST_LAYOUT + number for number in experiment.seeds)
        ]
        results[method] = {"learning_rate": rate, "published": PUBLISHED[method]} | over_seeds(runs)
    with experiment.figure(10, 3.2) as figure:
        for axes, episodes in zip(
            figure.subplots(1, 3, sharey=True), PUBLISHED["psiphi"], strict=True
        ):
            for shift, (method, result) in zip((-0.2, 0.2), results.items(), strict=True):
                ticks, ours = np.arange(len(TASKS)) + shift, result[episodes]
                axes.bar(ticks, [ours.get(task, 0) for task in TASKS], 0.4, label=method)
                axes.plot(ticks, PUBLISHED[method][episodes], "k_", markersize=14)
            axes.set(
                xticks=range(len(TASKS)), xticklabels=TASKS, title=f"after {episodes} episodes"
            )
        figure.axes[0].set(ylabel="score; the paper's in black")
        figure.axes[0].legend()
    return {"updates": updates, **results}


def _first_task(
    experiment: Experiment, method: str, updates: int, seed: int, rate: float
) -> TrainedRun:
    recipe = RECIPE | _EXPLORING | {"episodes": experiment.pick(1, 640), "learning_rate": rate}
    grid, demos = partial(CoinGrid, layout=seed), demonstrations(experiment, seed)
    return train_method(
        experiment, f"{seed}-{rate}", method, grid, demos, recipe, updates=updates, seed=seed
    )


def _transfer(experiment: Experiment, start: TrainedRun, seed: int, rate: float) -> Figures:
    """Scores on each new task. "0" is the first episode, during which w is already refitted."""
    scores: dict[str, dict[str, float]] = {"0": {}, "1": {}, "100": {}}
    demos = demonstrations(experiment, seed)

    def adapt(task: str, episodes: int, updates: int, repeat: int) -> TrainedRun:
        recipe = RECIPE | _ADAPTING | {"episodes": episodes, "learning_rate": rate}
        grid, part = partial(CoinGrid, TASKS[task], seed), f"{seed}{task}-{episodes}-{repeat}"
        options = {"updates": experiment.updates(2, updates), "seed": 1000 * seed + repeat}
        return train_method(experiment, part, start.method, grid, demos, recipe, start, **options)

    for task in experiment.pick(["R-G"], list(TASKS)):
        copies = grids(experiment, TASKS[task], seed)
        repeats = [adapt(task, 1, 1200, repeat) for repeat in range(experiment.pick(1, 2))]
        returns = {
            "0": np.mean([repeat.returns[0] for repeat in repeats]),
            "1": np.mean([repeat.greedy_return(copies) for repeat in repeats]),
            "100": adapt(task, experiment.pick(2, 100), 1200, 0).greedy_return(copies),
        }
        least, most = (COINS * np.sum(bound(TASKS[task], 0)) for bound in (np.minimum, np.maximum))
        for episodes, value in returns.items():
            scores[episodes][task] = 2 * (value - least) / (most - least) - 1
    return scores


_PIXEL_RECIPE: dict[str, Any] = RECIPE | {
    "architecture": {"dimension": 4, "hidden": ()},
    "itd_weight": 30.0,
    "batch_size": 32,
    "epsilon": 0.1,
    "ramp": 2.0,
}


def run_pixels(experiment: Experiment) -> Figures:
    """ΨΦ-learning against DQN from RGB images, on taking red and green coins. The best is 4."""
    updates, episodes = experiment.updates(quick=4, standard=3000), experiment.pick(2, 320)

    def learn(method: str, seed: int, rate: float) -> Figures:
        recipe = _PIXEL_RECIPE | {"episodes": episodes, "learning_rate": rate}
        grid = partial(CoinGrid, (1, 1), seed, True)
        demos = demonstrations(experiment, seed, True)
        part = f"{seed}-{rate}"
        trained = train_method(
            experiment, part, method, grid, demos, recipe, updates=updates, seed=seed
        )
        return learning_curve(trained, grids(experiment, (1, 1), seed, True))

    runs = {
        method: tuned_runs(experiment, method, partial(learn, method))
        for method in ("psiphi", "rl")
    }
    with experiment.figure(8, 3.3) as figure:
        left, right = figure.subplots(1, 2, width_ratios=(1, 2))
        left.imshow(CoinGrid(pixels=True).reset(seed=0)[0])
        left.set(title="what the agent sees", xticks=[], yticks=[])
        draw_curves(right, runs, episodes)
        right.legend()
    return {"updates": updates, "episodes": episodes} | summarise(runs)
