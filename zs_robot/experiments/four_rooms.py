"""FB in the four rooms, against exact optimal values, for every goal."""

import numpy as np
import scipy.special

from zs_robot.environments.grid_worlds import four_rooms
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.fb.model_free.agent import Agent

_WORLD = four_rooms()
_SCORED_DISCOUNT = 0.99
_DRAWN_GOAL = 52
_RECIPE = {"epsilon": 1.0, "own_share": 0, "warm_up": 20_000, "cycle": 500, "learning_rate": 3e-3}


def run(experiment: Experiment) -> Figures:
    """Mean V^π over mean V*, where π is the softmax of F·B(goal) at temperature 1."""
    updates, agents = experiment.updates(quick=100, standard=3000), {}
    for d in experiment.pick(quick=[25], standard=[25, 50, 75, 100]):
        recipe = _RECIPE | {"architecture": {"dimension": d, "discount": 0.9}}
        recipe |= experiment.pick(quick={"warm_up": 2000}, standard={})
        agents[d] = [
            experiment.agent(
                f"d{d}-seed{seed}", "zs_robot/FourRooms-v0", recipe, updates=updates, seed=seed
            )
            for seed in experiment.seeds
        ]
    scores = {d: over_seeds([_score(agent) for agent in some]) for d, some in agents.items()}
    with experiment.figure(3 * len(agents) + 3.5, 3) as figure:
        first, *others = figure.subplots(1, 1 + len(agents))
        first.plot(list(scores), [score["value_ratio"] for score in scores.values()])
        first.plot(list(scores), [score["value_ratio_by_seed"] for score in scores.values()], "k.")
        first.set(xlabel="d", ylabel="value over optimal value", xticks=list(scores))
        for axes, (d, (agent, *_)) in zip(others, agents.items(), strict=True):
            axes.imshow(_WORLD.picture(_values(agent, _DRAWN_GOAL).max(1)))
            axes.plot(*divmod(_WORLD.cells[_DRAWN_GOAL], _WORLD.shape[1])[::-1], "r*")
            axes.set(title=f"max Q, d = {d}", xticks=[], yticks=[])
    return {"updates": updates, "by_dimension": scores}


def _values(agent: Agent, goal: int) -> np.ndarray:
    """Q (states, actions) for z = B(goal), whose length is √d."""
    states = agent.spaces.state.encode(list(_WORLD.cells))
    tasks = np.tile(agent.task_from_goal(_WORLD.cells[goal]), (len(states), 1))
    return agent.architecture.dimension**0.5 * agent.values(states, tasks)


def _score(agent: Agent) -> Figures:
    ratios = []
    for goal, rewards in enumerate(np.eye(len(_WORLD.cells))):
        values = _values(agent, goal).astype(float)
        policies = scipy.special.softmax(values, 1), np.eye(values.shape[1])[values.argmax(1)]
        best = _WORLD.optimal_values(rewards, _SCORED_DISCOUNT).mean()
        ratios.append([_WORLD.values(p, rewards, _SCORED_DISCOUNT).mean() / best for p in policies])
    return dict(zip(("value_ratio", "greedy_value_ratio"), np.mean(ratios, 0), strict=True))
