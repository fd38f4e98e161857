"""CoinGrid from RGB pictures: ΨΦ-learning against DQN, on taking both red and green coins."""

from functools import partial
from typing import Any

from zs_robot.environments.coin_grid import CoinGrid
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment
from zs_robot.experiments.psiphi import coins
from zs_robot.experiments.psiphi.comparison import draw_curves, enter, progress_of, race, summed_up

_RECIPE: dict[str, Any] = coins.RECIPE | {
    "architecture": {"dimension": 4, "hidden": ()},
    "itd_weight": 30.0,
    "batch_size": 32,
    "epsilon": 0.1,
    "ramp": 2.0,
}


def run(experiment: Experiment) -> Figures:
    """The most that an episode can return is 4."""
    updates, episodes = experiment.updates(quick=4, standard=3000), experiment.pick(2, 320)

    def learn(method: str, seed: int, rate: float) -> Figures:
        recipe = _RECIPE | {"episodes": episodes, "learning_rate": rate}
        grid, shown = (
            partial(CoinGrid, (1, 1), seed, True),
            coins.demonstrations(experiment, seed, True),
        )
        part = f"{seed}-{rate}"
        entry = enter(experiment, part, method, grid, shown, recipe, updates=updates, seed=seed)
        return progress_of(entry, coins.grids(experiment, (1, 1), seed, True))

    runs = {method: race(experiment, method, partial(learn, method)) for method in ("psiphi", "rl")}
    with experiment.figure(8, 3.3) as figure:
        left, right = figure.subplots(1, 2, width_ratios=(1, 2))
        left.imshow(CoinGrid(pixels=True).reset(seed=0)[0])
        left.set(title="what the agent sees", xticks=[], yticks=[])
        draw_curves(right, runs, episodes)
        right.legend()
    return {"updates": updates, "episodes": episodes} | summed_up(runs)
