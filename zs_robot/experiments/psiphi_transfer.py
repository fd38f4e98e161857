"""CoinGrid: an agent that has learned to take all coins meets other prices for red and green."""

from functools import partial
from typing import Any

import numpy as np

from zs_robot.environments.coin_grid import COINS, CoinGrid
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.experiments.psiphi import coins
from zs_robot.experiments.psiphi.comparison import Entry, best_rate, enter

TASKS = {"R+G": (1, 1), "R-G": (1, -1), "-R+G": (-1, 1), "-R-G": (-1, -1)}
PUBLISHED: dict[str, dict[str, list[float]]] = {
    "psiphi": {"0": [1, 0.2, 0.2, -0.4], "1": [1, 1, 1, 1], "100": [1, 1, 1, 1]},
    "sqilv2": {"0": [1, 0, 0, -1], "1": [1, 0, 0, -1], "100": [1, 1, 1, 1]},
}
"""After that many episodes, in the order of `TASKS` (Filos et al. 2021, table 2)."""
_FIRST_LAYOUT = 10  # earlier ones have served in development
_EXPLORING: dict[str, Any] = {"epsilon": 0.4, "copies": 16}
_ADAPTING: dict[str, Any] = {"watching_share": 0, "epsilon": 0.1, "ridge": 20.0}


def run(experiment: Experiment) -> Figures:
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
    recipe = (
        coins.RECIPE | _EXPLORING | {"episodes": experiment.pick(1, 640), "learning_rate": rate}
    )
    grid, shown = partial(CoinGrid, layout=seed), coins.demonstrations(experiment, seed)
    return enter(
        experiment, f"{seed}-{rate}", method, grid, shown, recipe, updates=updates, seed=seed
    )


def _transfer(experiment: Experiment, start: Entry, seed: int, rate: float) -> Figures:
    """After 0 episodes is the first one itself, in which w follows the rewards as they come."""
    scores: dict[str, dict[str, float]] = {"0": {}, "1": {}, "100": {}}
    shown = coins.demonstrations(experiment, seed)

    def adapt(task: str, episodes: int, updates: int, trial: int) -> Entry:
        recipe = coins.RECIPE | _ADAPTING | {"episodes": episodes, "learning_rate": rate}
        grid, part = partial(CoinGrid, TASKS[task], seed), f"{seed}{task}-{episodes}-{trial}"
        options = {"updates": experiment.updates(2, updates), "seed": 1000 * seed + trial}
        return enter(experiment, part, start.method, grid, shown, recipe, start, **options)

    for task in experiment.pick(["R-G"], list(TASKS)):
        grids = coins.grids(experiment, TASKS[task], seed)
        trials = [adapt(task, 1, 1200, trial) for trial in range(experiment.pick(1, 2))]
        returns = {
            "0": np.mean([trial.returns[0] for trial in trials]),
            "1": np.mean([trial.greedy_return(grids) for trial in trials]),
            "100": adapt(task, experiment.pick(2, 100), 1200, 0).greedy_return(grids),
        }
        least, most = (COINS * np.sum(bound(TASKS[task], 0)) for bound in (np.minimum, np.maximum))
        for episodes, value in returns.items():
            scores[episodes][task] = 2 * (value - least) / (most - least) - 1
    return scores
