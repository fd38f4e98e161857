"""ITD on CoinGrid: the true return of an agent that is trained on the inferred reward."""

from collections import defaultdict
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from zs_robot.environments.coin_grid import FORWARD, GREEN, RED, SIDE, CoinGrid, floor, moved
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.experiments.psiphi import coins
from zs_robot.experiments.psiphi.comparison import TrainedRun, best_rate, train_method
from zs_robot.imitation.apprentice import Apprentice

PUBLISHED = {"itd": 0.77, "bc": 0.69, "sqil": 0.64}
"""Relative returns on CoinGrid (Filos et al. 2021, table 1)."""
_LEARNERS = {"true": "rl", "itd": "rl", "bc": "bc", "sqil": "sqil"}


class InferredReward(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Replaces the reward by the one that is inferred for a demonstrator, with ‖w‖ = 1."""

    def __init__(self, environment: gymnasium.Env[Any, Any], model: Apprentice, name: str) -> None:
        super().__init__(environment)
        self._reward = partial(model.reward, name)
        self._scale = np.linalg.norm(model.weights["preferences"][model.demonstrator(name)])

    def reset(self, **options: Any) -> tuple[Any, Any]:
        """Reset the environment, and keep the observation."""
        self._before, info = self.env.reset(**options)
        return self._before, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        """Step, and replace the reward."""
        before, (self._before, _, terminal, truncated, info) = self._before, self.env.step(action)
        return (
            self._before,
            self._reward(before, action, self._before) / self._scale,
            terminal,
            truncated,
            info,
        )


def run(experiment: Experiment) -> Figures:
    """Each method's true return, relative to that of an agent trained on the true reward."""
    updates = experiment.updates(quick=4, standard=1500)
    rates = {
        method: best_rate(
            experiment, method, partial(_true_return, experiment, updates, method, "red")
        )
        for method in _LEARNERS
    }

    def measure(seed: int) -> Figures:
        returns = {
            method: np.mean(
                [
                    _true_return(experiment, updates, method, name, seed, rate)
                    for name in experiment.pick(["red"], list(coins.COIN_REWARDS))
                ]
            )
            for method, rate in rates.items()
        }
        shares = {method: returns[method] / (returns["true"] or 1.0) for method in PUBLISHED}
        return {"true_return": returns["true"]} | shares

    runs = [experiment.cached(f"seed-{seed}", partial(measure, seed)) for seed in experiment.seeds]
    _draw(experiment, _itd(experiment, 0).model)
    return {"updates": updates, "learning_rates": rates, "published": PUBLISHED} | over_seeds(runs)


def _itd(experiment: Experiment, seed: int) -> TrainedRun:
    """An ITD model, trained on the demonstrations alone."""
    grid, demos = partial(CoinGrid, layout=seed), coins.demonstrations(experiment, seed)
    updates = experiment.updates(quick=4, standard=3000)
    return train_method(
        experiment, f"{seed}", "psiphi", grid, demos, coins.RECIPE, updates=updates, seed=seed
    )


def _true_return(
    experiment: Experiment, updates: int, method: str, name: str, seed: int, rate: float
) -> float:
    """The baselines are told whose demonstrations to use. Only `true` ever sees the reward."""
    model = _itd(experiment, seed).model if method == "itd" else None

    def grid() -> gymnasium.Env[Any, Any]:
        plain = CoinGrid(coins.COIN_REWARDS[name] if method == "true" else (0, 0), seed)
        return InferredReward(plain, model, name) if model else plain

    episodes = 1 if method == "bc" else experiment.pick(1, 200)
    recipe = coins.RECIPE | {"episodes": episodes, "watching_share": 0, "learning_rate": rate}
    demos = {name: coins.demonstrations(experiment, seed)[name]}
    part = f"{seed}-{name}-{method}-{rate}"
    trained = train_method(
        experiment, part, _LEARNERS[method], grid, demos, recipe, updates=updates, seed=seed
    )
    return trained.greedy_return(coins.grids(experiment, coins.COIN_REWARDS[name], seed))


def _draw(experiment: Experiment, model: Apprentice) -> None:
    """Plot each cumulant and reward of stepping into a cell, averaged over the directions."""
    grid, steps = CoinGrid(), defaultdict(list)
    for pose in ((cell, heading) for cell in floor() for heading in range(4)):
        if pose[0] not in grid.coins and (cell := moved(pose, FORWARD)[0]) != pose[0]:
            steps[cell].append([grid.reset(options={"pose": pose})[0], grid.step(FORWARD)[0]])
    cumulants = np.full((SIDE, SIDE, model.architecture.dimension), np.nan)
    for cell, pairs in steps.items():
        before, after = (model.spaces.state.encode(side) for side in zip(*pairs, strict=True))
        cumulants[cell] = model.cumulants(before, np.full(len(pairs), FORWARD), after).mean(0)
    maps = {f"Φ{index + 1}": cumulants[..., index] for index in range(cumulants.shape[-1] - 1)}
    for name, preferences in zip(coins.COIN_REWARDS, model.weights["preferences"], strict=True):
        maps[f"{name}'s reward"] = cumulants @ preferences / np.linalg.norm(preferences)
    with experiment.figure(2.3 * len(maps) + 0.6, 2.6) as figure:
        bound = np.nanmax(np.abs(list(maps.values())))
        for axes, (title, values) in zip(figure.subplots(1, len(maps)), maps.items(), strict=True):
            image = axes.imshow(values, cmap="PuOr_r", vmin=-bound, vmax=bound)
            for (row, column), colour in grid.coins.items():
                paint = {RED: "red", GREEN: "green"}.get(colour, "gold")
                axes.plot(column, row, "o", color=paint, markeredgecolor="white")
            axes.set(title=title, xticks=[], yticks=[])
        figure.colorbar(image)
