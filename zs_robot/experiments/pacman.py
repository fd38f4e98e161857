"""FB in Ms. Pac-Man: reach the position of any pellet, from pixels, before a ghost strikes."""

from typing import Any

import numpy as np

from zs_robot.environments.pacman import Pacman
from zs_robot.evaluation.statistics import Figures, share
from zs_robot.experiments.experiment import Experiment
from zs_robot.fb.model_free.agent import Agent
from zs_robot.fb.model_free.collector import play

_TOLERANCE = 6  # pixels along each axis
_EPSILON, _STEPS, _COPIES = 0.02, 50, 10
_RECIPE: dict[str, Any] = {
    "architecture": {"dimension": 50, "discount": 0.9, "feature_hidden": (128, 128)},
    "batch_size": 64,
    "cycle": 40,
    "learning_rate": 1e-3,
}
_LARGE: dict[str, Any] = {
    "architecture": {
        "dimension": 100,
        "discount": 0.9,
        "hidden": (512, 512),
        "feature_hidden": (256, 256),
    },
    "batch_size": 256,
    "learning_rate": 5e-4,
    "memory_gb": 8.0,
}


def run(experiment: Experiment) -> Figures:
    """The share of the 150 goals that are reached, beside that of uniformly random actions."""
    shrink = experiment.pick(4, 4, 2)
    updates = experiment.updates(quick=10, standard=10_000, large=400_000)
    recipe = _RECIPE | experiment.pick({"warm_up": 50, "episodes": 1, "batch_size": 16}, {}, _LARGE)
    agent = experiment.agent("fb", lambda: Pacman(shrink), recipe, updates=updates)
    games = [Pacman(shrink) for _ in range(experiment.pick(1, _COPIES))]
    pellets = games[0].pellets[:: experiment.pick(75, 1)]
    goals = np.tile(pellets, (experiment.pick(1, 3), 1))
    ours, chance = (_reached(agent, games, goals, epsilon) for epsilon in (_EPSILON, 1.0))
    with experiment.figure(8.5, 4) as figure:
        for axes, name, reached in zip(
            figure.subplots(1, 2), ("FB", "random"), (ours, chance), strict=True
        ):
            dots = axes.scatter(
                *pellets.T, c=reached.reshape(-1, len(pellets)).mean(0), vmin=0, vmax=1
            )
            axes.set(title=f"{name}: {reached.mean():.0%} of goals", xticks=[], yticks=[])
            axes.invert_yaxis()
        figure.colorbar(dots, label="share reached")
    return {
        "updates": updates,
        "transitions": experiment.transitions("fb"),
        "frame": agent.spaces.state.image,
        "episodes": len(goals),
        **share("success", ours),
        **share("random_success", chance),
    }


def _reached(agent: Agent, games: list[Pacman], goals: np.ndarray, epsilon: float) -> np.ndarray:
    rng, reached = np.random.default_rng(0), []
    for some in goals.reshape(-1, len(games), 2):
        tasks = np.array([agent.task_from_goal({"achieved_goal": goal}) for goal in some])

        def policy(states: np.ndarray, tasks: np.ndarray = tasks) -> np.ndarray:
            actions = agent.spaces.actions.random(len(states), rng)
            greedy = rng.random(len(states)) >= epsilon
            return (
                np.where(greedy, agent.choose(states, tasks), actions) if greedy.any() else actions
            )

        for goal, episode in zip(some, play(games, agent.spaces, policy, _STEPS, rng), strict=True):
            reached.append((abs(episode["outcome"] - goal) <= _TOLERANCE).all(1).any())
    return np.array(reached)
