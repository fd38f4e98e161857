"""FB in the continuous maze: goals, and composite rewards beside value iteration."""

from collections.abc import Callable
from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from zs_robot.environments import maze
from zs_robot.environments.grid_worlds import MOVES
from zs_robot.environments.registry import require
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.fb.model_free.agent import Agent

Policy = Callable[[np.ndarray], np.ndarray]

_STEPS, _EPSILON, _TOLERANCE, _DISCOUNT = 30, 0.02, 0.05, 0.9
_RECIPE = {
    "architecture": {
        "dimension": 100,
        "discount": _DISCOUNT,
        "hidden": (256, 256, 128),
    },
    "warm_up": 30_000,
    "episodes": 32,
    "cycle": 50,
    "capacity": 120_000,
    "batch_size": 160,
    "feature_learning_rate": 1e-3,
    "feature_share": 0.12,
    "temperature": 0.05,
    "value_weight": 20.0,
}
_COMPOSITES = {  # discs, as x, y, radius and reward
    "avoid": [(0.5, 0.85, 0.08, 1.0), (0.5, 0.5, 0.12, -1.0)],
    "nearer_of_two": [(0.1, 0.8, 0.08, 1.0), (0.9, 0.2, 0.08, 1.0)],
    "small_near_or_large_far": [(0.4, 0.15, 0.08, 0.6), (0.9, 0.85, 0.08, 1.0)],
}
_CELLS = 50  # along each side of the grid for value iteration, plots and inference
_GRID = (np.indices((_CELLS, _CELLS)).reshape(2, -1).T + 0.5) / _CELLS


def run(experiment: Experiment) -> Figures:
    """The share of goals reached, and returns on composite rewards relative to value iteration."""
    embed = require("sklearn.manifold").TSNE(random_state=0).fit_transform
    updates, episodes = experiment.updates(quick=20, standard=12_000), experiment.pick(50, 1000)
    recipe = _RECIPE | experiment.pick(quick={"warm_up": 1000}, standard={})
    agents = [
        experiment.agent(f"seed{seed}", "zs_robot/Maze-v0", recipe, updates=updates, seed=seed)
        for seed in experiment.seeds
    ]
    with experiment.figure(10.5, 7) as figure:
        above, below = figure.subplots(2, 3)
        for axes, name in zip(above, _COMPOSITES, strict=True):
            _draw_task(axes, agents[0], name)
        _draw_embeddings(below, agents[0], embed, experiment.pick(40, 1200))
    scores = [
        {"goals_reached": _goals_reached(agent, episodes)}
        | {name: _composite(agent, name, episodes) for name in _COMPOSITES}
        for agent in agents
    ]
    return {"updates": updates, "episodes": episodes, **over_seeds(scores)}


def _trajectories(policy: Policy, starts: np.ndarray) -> np.ndarray:
    """Points (steps + 1, n, 2) under the ε-greedy policy."""
    rng, trajectory = np.random.default_rng(1), [starts]
    for _ in range(_STEPS):
        random = rng.integers(len(MOVES), size=len(starts))
        actions = np.where(rng.random(len(starts)) < _EPSILON, random, policy(trajectory[-1]))
        trajectory.append(maze.step(trajectory[-1], actions, rng))
    return np.array(trajectory)


def _greedy(agent: Agent, tasks: np.ndarray) -> Policy:
    return lambda points: agent.choose(
        maze.observe(points), np.resize(tasks, (len(points), tasks.shape[-1]))
    )


def _goals_reached(agent: Agent, episodes: int) -> float:
    starts, goals = np.random.default_rng(0).random((2, episodes, 2))
    tasks = np.array([agent.task_from_goal(goal) for goal in maze.observe(goals)])
    trajectories = _trajectories(_greedy(agent, tasks), starts)[1:]
    return (abs(trajectories - goals) <= _TOLERANCE).all(-1).any(0).mean()


def _reward(name: str, points: np.ndarray) -> np.ndarray:
    discs = np.array(_COMPOSITES[name])
    inside = np.linalg.norm(points[..., None, :] - discs[:, :2], axis=-1) <= discs[:, 2]
    return inside @ discs[:, 3]


def _task(agent: Agent, name: str) -> np.ndarray:
    return agent.task_from_rewards(list(maze.observe(_GRID)), _reward(name, _GRID))


@cache
def _planned(name: str) -> Policy:
    """The greedy policy of value iteration on the grid, with the true reward and sampled noise."""

    def cell(points: np.ndarray) -> np.ndarray:
        return (points * _CELLS).astype(int).clip(max=_CELLS - 1) @ (_CELLS, 1)

    rng, values = np.random.default_rng(2), np.zeros(len(_GRID))
    ends = np.array(
        [
            [maze.step(_GRID, np.full(len(_GRID), a), rng) for _ in range(8)]
            for a in range(len(MOVES))
        ]
    )
    rewards, cells = _reward(name, ends).mean(1), cell(ends)
    for _ in range(150):
        options = rewards + _DISCOUNT * values[cells].mean(1)
        values = options.max(0)
    return lambda points: options.argmax(0)[cell(points)]


def _composite(agent: Agent, name: str, episodes: int) -> Figures:
    starts = np.random.default_rng(0).random((episodes, 2))
    starts = starts[_reward(name, starts) == 0]
    policies = _greedy(agent, _task(agent, name)), _planned(name)
    ours, planned = (_trajectories(policy, starts)[1:] for policy in policies)
    rewards, possible = _reward(name, ours), _reward(name, planned)
    weights = _DISCOUNT ** np.arange(_STEPS)
    return {
        "return_ratio": (weights @ rewards).mean() / (weights @ possible).mean(),
        "ends_as_planned": (np.linalg.norm(ours[-1] - planned[-1], axis=1) < 0.3).mean(),
        "trespasses": (rewards < 0).any(0).mean(),
    }


def _draw_task(axes: Axes, agent: Agent, name: str) -> None:
    task = _task(agent, name)
    values = agent.values(maze.observe(_GRID), np.tile(task, (len(_GRID), 1))).max(1)
    axes.contourf(*(part.reshape(_CELLS, _CELLS) for part in (*_GRID.T, values)), 16)
    trajectories = _trajectories(
        _greedy(agent, task), np.array([(0.1, 0.1), (0.5, 0.2), (0.85, 0.55), (0.4, 0.7)])
    )
    axes.plot(trajectories[..., 0], trajectories[..., 1], "w.-", lw=1, ms=3)
    for x, y, radius, reward in _COMPOSITES[name]:
        axes.add_patch(Circle((x, y), radius, fill=False, color="k" if reward > 0 else "r"))
    axes.vlines(*np.transpose(maze.WALLS), color="k", lw=3)
    axes.set(title=f"max Q: {name.replace('_', ' ')}", xticks=[], yticks=[])


def _draw_embeddings(row: np.ndarray, agent: Agent, embed: Policy, count: int) -> None:
    points = np.random.default_rng(0).random((count, 2))
    seen, networks = maze.observe(points), agent.networks
    backward = networks.features(seen)
    forward = networks.each_action(networks.encode(seen), 0 * backward).mean(1)
    pictures = {
        "states": points,
        "t-SNE of F, at z = 0": embed(forward),
        "t-SNE of B": embed(backward),
    }
    for axes, (title, embedded) in zip(row, pictures.items(), strict=True):
        axes.scatter(*embedded.T, s=8, c=np.column_stack([points, np.full(count, 0.5)]))
        axes.set(title=title, xticks=[], yticks=[])
    row[0].vlines(*np.transpose(maze.WALLS), color="k", lw=3)
