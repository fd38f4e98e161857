"""VISR on an open grid, against exact optimal values, with and without GPI."""

import numpy as np
from matplotlib.axes import Axes

from zs_robot.arrays import norm
from zs_robot.environments.grid_worlds import open_grid
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.fb.model_free.agent import Agent

_SIDE, _BOX, _TILES = 10, 4, 7
_WORLD = open_grid(_SIDE)
_DISCOUNT, _GPI = 0.95, 10
_RECIPE = {
    "architecture": {"hidden": (256, 128), "feature_hidden": (100,), "discount": _DISCOUNT},
    "warm_up": 2000,
    "episodes": 16,
    "cycle": 100,
    "capacity": 20_000,
    "learning_rate": 3e-3,
    "batch_size": 512,
    "feature_learning_rate": 3e-3,
    "feature_share": 0.25,
    "target_rate": 0.3,
    "value_weight": 30.0,
}


def run(experiment: Experiment) -> Figures:
    """Mean values on 49 rewards of each family, from 0 (a random policy) to 1 (the optimal one).

    Rewards φ·w are in the span of the features. Sums of two boxes are not, and w is regressed.
    """
    updates = experiment.updates(quick=20, standard=5000)
    agents = {
        method: [
            experiment.agent(
                f"{method}-seed{seed}",
                "zs_robot/OpenGrid-v0",
                _RECIPE,
                updates=updates,
                seed=seed,
                method=method,
            )
            for seed in experiment.seeds
        ]
        for method in ("visr", "visr-random")
    }
    agent = agents["visr"][0]
    rewards, tasks = _tasks(agent)["in_span"]
    maps = {
        "49 rewards φ·w": rewards,
        "max Q": np.array([_values(agent, task, 0).max(1) for task in tasks]),
        "max Q, with GPI": np.array([_values(agent, task, _GPI).max(1) for task in tasks]),
        "V*": np.array([_WORLD.optimal_values(reward, _DISCOUNT) for reward in rewards]),
    }
    with experiment.figure(14, 3.8) as figure:
        for axes, (title, values) in zip(figure.subplots(1, len(maps)), maps.items(), strict=True):
            _draw_tiles(axes, title, values)
    scores = {name: over_seeds([_score(one) for one in some]) for name, some in agents.items()}
    return {"updates": updates, **scores}


def _tasks(agent: Agent) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Rewards (49, states) of each family, with the task vectors that are inferred from them."""
    rng, features = np.random.default_rng(0), agent.features(list(_WORLD.cells))
    directions = rng.normal(size=(_TILES**2, features.shape[1]))
    boxes = np.zeros((_TILES**2, _SIDE, _SIDE))
    for grid in boxes:
        for row, column in rng.integers(_SIDE - _BOX + 1, size=(2, 2)):
            grid[row : row + _BOX, column : column + _BOX] += 1
    families = {
        "in_span": directions / norm(directions) @ features.T,
        "boxes": boxes.reshape(_TILES**2, -1),
    }
    return {
        family: (rewards, agent.infer(features, rewards)) for family, rewards in families.items()
    }


def _values(agent: Agent, task: np.ndarray, gpi: int) -> np.ndarray:
    states = agent.spaces.state.encode(list(_WORLD.cells))
    return agent.values(states, np.tile(task, (len(states), 1)), gpi)


def _score(agent: Agent) -> Figures:
    choices, scores = np.eye(agent.spaces.actions.size), {}
    uniform = np.full(_WORLD.successors.shape, 1 / len(choices))
    for family, (rewards, tasks) in _tasks(agent).items():
        for name, gpi in ((family, 0), (f"{family}_with_gpi", _GPI)):
            shares = []
            for reward, task in zip(rewards, tasks, strict=True):
                policies = choices[_values(agent, task, gpi).argmax(1)], uniform
                ours, floor = (_WORLD.values(p, reward, _DISCOUNT).mean() for p in policies)
                best = _WORLD.optimal_values(reward, _DISCOUNT).mean()
                shares.append((ours - floor) / (best - floor))
            scores[name] = np.mean(shares)
    return scores


def _draw_tiles(axes: Axes, title: str, values: np.ndarray) -> None:
    scaled = (values - values.min(1, keepdims=True)) / np.ptp(values, axis=1, keepdims=True)
    tiles = scaled.reshape(_TILES, _TILES, _SIDE, _SIDE)
    tiles = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    axes.imshow(tiles.swapaxes(1, 2).reshape(_TILES * (_SIDE + 1), -1))
    axes.set(title=title)
    axes.set_axis_off()
