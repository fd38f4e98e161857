"""What the experiments on CoinGrid share: its demonstrators, and a recipe."""

from typing import Any

import numpy as np

from zs_robot.environments.coin_grid import GREEN, RED, CoinGrid
from zs_robot.experiments.experiment import Experiment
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
