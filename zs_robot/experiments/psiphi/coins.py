"""ΨΦ-learning on CoinGrid: transfer to new rewards, and learning from pixels."""

from functools import partial
from typing import Any

import numpy as np

from zs_robot.environments.coin_grid import COINS, GREEN, RED, CoinGrid
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.experiments.psiphi.comparison import (
    Entry,
    best_rate,
    draw_curves,
    enter,
    progress_of,
    race,
    summed_up,
)
from zs_robot.imitation.learning.environment import Demonstrations

PRICES = {"red": (1, 0), "green": (0, 1)}
"""What each demonstrator truly wants."""
RECIPE: dict[str, Any] = {
    "architecture": {"dimension": 4, "tallies": 16, "feature_hidden": (), "discount": 0.9},
    "itd_weight": 100.0,
    "ego_weight": 30.0,
    "preference_l1": 0.02,
    "epsilon": 0.2,
}
_EPISODES, _EPSILON = 100, 0.05


def demonstrations(experiment: Experiment, layout: int, pixels: bool = False) -> Demonstrations:
    """Each takes the shortest way to the nearest coin of its colour, until none is left."""
    grid, rng = CoinGrid(layout=layout, pixels=pixels), np.random.default_rng(layout)

    def episode(colour: int) -> tuple[list[np.ndarray], list[int]]:
        observations, actions = [grid.reset(seed=int(rng.integers(2**31)))[0]], []
        while (action := grid.towards(colour)) is not None:
            actions.append(int(rng.integers(3)) if rng.random() < _EPSILON else action)
            observations.append(grid.step(actions[-1])[0])
        return observations, actions

    colours = zip(PRICES, (RED, GREEN), strict=True)
    return {
        name: [episode(colour) for _ in range(experiment.pick(2, _EPISODES))]
        for name, colour in colours
    }


def grids(
    experiment: Experiment, prices: tuple[float, float], layout: int, pixels: bool = False
) -> list[CoinGrid]:
    """Copies to score in."""
    return [CoinGrid(prices, layout, pixels) for _ in range(experiment.pick(1, 50))]


TASKS = {"R+G": (1, 1), "R-G": (1, -1), "-R+G": (-1, 1), "-R-G": (-1, -1)}
PUBLISHED: dict[str, dict[str, list[float]]] = {
    "psiphi": {"0": [1, 0.2, 0.2, -0.4], "1": [1, 1, 1, 1], "100": [1, 1, 1, 1]},
    "sqilv2": {"0": [1, 0, 0, -1], "1": [1, 0, 0, -1], "100": [1, 1, 1, 1]},
}
"""After that many episodes, in the order of `TASKS` (Filos et al. 2021, table 2)."""
_FIRST_LAYOUT = 10  # earlier ones have served in development
_EXPLORING: dict[str, Any] = {"epsilon": 0.4, "copies": 16}
_ADAPTING: dict[str, Any] = {"watching_share": 0, "epsilon": 0.1, "ridge": 20.0}


def run_transfer(experiment: Experiment) -> Figures:
    """A score runs from −1, for the least return there is, to 1 for the most."""
    updates, results = experiment.updates(quick=4, standard=3000), dict[str, Figures]()
    for method in PUBLISHED:
        first = partial(_first_task, experiment, method, updates)
        rate = best_rate(
            experiment, method, lambda *choice, first=first: np.mean(first(*choice).returns)
        )
        runs = [
            experiment.once(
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
                places, ours = np.arange(len(TASKS)) + shift, result[episodes]
                axes.bar(places, [ours.get(task, 0) for task in TASKS], 0.4, label=method)
                axes.plot(places, PUBLISHED[method][episodes], "k_", markersize=14)
            axes.set(
                xticks=range(len(TASKS)), xticklabels=TASKS, title=f"after {episodes} episodes"
            )
        figure.axes[0].set(ylabel="score; the paper's in black")
        figure.axes[0].legend()
    return {"updates": updates, **results}


def _first_task(experiment: Experiment, method: str, updates: int, seed: int, rate: float) -> Entry:
    recipe = RECIPE | _EXPLORING | {"episodes": experiment.pick(1, 640), "learning_rate": rate}
    grid, shown = partial(CoinGrid, layout=seed), demonstrations(experiment, seed)
    return enter(
        experiment, f"{seed}-{rate}", method, grid, shown, recipe, updates=updates, seed=seed
    )


def _transfer(experiment: Experiment, start: Entry, seed: int, rate: float) -> Figures:
    """After 0 episodes is the first one itself, in which w follows the rewards as they come."""
    scores: dict[str, dict[str, float]] = {"0": {}, "1": {}, "100": {}}
    shown = demonstrations(experiment, seed)

    def adapt(task: str, episodes: int, updates: int, trial: int) -> Entry:
        recipe = RECIPE | _ADAPTING | {"episodes": episodes, "learning_rate": rate}
        grid, part = partial(CoinGrid, TASKS[task], seed), f"{seed}{task}-{episodes}-{trial}"
        options = {"updates": experiment.updates(2, updates), "seed": 1000 * seed + trial}
        return enter(experiment, part, start.method, grid, shown, recipe, start, **options)

    for task in experiment.pick(["R-G"], list(TASKS)):
        copies = grids(experiment, TASKS[task], seed)
        trials = [adapt(task, 1, 1200, trial) for trial in range(experiment.pick(1, 2))]
        returns = {
            "0": np.mean([trial.returns[0] for trial in trials]),
            "1": np.mean([trial.greedy_return(copies) for trial in trials]),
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
    """The most that an episode can return is 4."""
    updates, episodes = experiment.updates(quick=4, standard=3000), experiment.pick(2, 320)

    def learn(method: str, seed: int, rate: float) -> Figures:
        recipe = _PIXEL_RECIPE | {"episodes": episodes, "learning_rate": rate}
        grid, shown = (
            partial(CoinGrid, (1, 1), seed, True),
            demonstrations(experiment, seed, True),
        )
        part = f"{seed}-{rate}"
        entry = enter(experiment, part, method, grid, shown, recipe, updates=updates, seed=seed)
        return progress_of(entry, grids(experiment, (1, 1), seed, True))

    runs = {method: race(experiment, method, partial(learn, method)) for method in ("psiphi", "rl")}
    with experiment.figure(8, 3.3) as figure:
        left, right = figure.subplots(1, 2, width_ratios=(1, 2))
        left.imshow(CoinGrid(pixels=True).reset(seed=0)[0])
        left.set(title="what the agent sees", xticks=[], yticks=[])
        draw_curves(right, runs, episodes)
        right.legend()
    return {"updates": updates, "episodes": episodes} | summed_up(runs)
