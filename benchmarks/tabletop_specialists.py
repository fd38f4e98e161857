"""Train a specialist for each formula of a tabletop robot's suite, and store their returns.

    python benchmarks/tabletop_specialists.py [MODEL]

A specialist starts from the model's weights, and learns on its one true reward with the robot's own
object. Its return is the best of its checkpoints, the first included, on the very episodes that
`eval` runs in `policy` mode. So it is never below the model's.
"""

import dataclasses
import sys

import numpy as np
import torch

from zs_robot import Formula
from zs_robot.evaluation.specialists import write_returns
from zs_robot.evaluation.suite import load_suite
from zs_robot.fb.job import shipped_recipe
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.tabletop.backward import Tasks
from zs_robot.kinds.tabletop.evaluation.generators import formula_starts, reward_suite
from zs_robot.kinds.tabletop.inference import RewardInference
from zs_robot.kinds.tabletop.learner import OffPolicyLearner, Recipe
from zs_robot.kinds.tabletop.robot import FEATURES
from zs_robot.schema import read_yaml

UPDATES, CHECKPOINTS = 24, (12, 24)
SETTINGS = {
    "robots": 48,
    "gradient_steps": 120,
    "learning_rate": 4e-4,
    "action_noise": (0.3, 0.2),
    "contact_share": (0, 0),
}
REWARD_WEIGHT, SHAPING = 1.5, 0.3  # of the true reward, and of B·z, which leads to a sparse one


class OneReward:
    """In place of `TrainingTasks`: one formula. Its z from each start is a "region" of its own."""

    def __init__(self, backward, text):
        self._backward, self._formula = backward, Formula(text).bind(FEATURES)
        inference, formula = RewardInference(backward), self._formula
        starts = formula_starts(backward.robot)
        self._vectors = np.array(
            [inference.infer(formula, formula.names, start, formula.guide)[0] for start in starts]
        )
        self._described = Tasks(
            *map(np.concatenate, zip(*map(backward.describe, self._vectors), strict=True))
        )
        self._rng = np.random.default_rng(0)

    def tasks(self, goals, orders, regions):
        """The task of each start. Region 0 stands for any."""
        rows = np.where(regions > 0, regions, self.random_regions(len(regions), self._rng))
        peaks, orders, maps, _ = self._described
        return Tasks(peaks[rows // 2], orders[rows // 2], maps, rows)

    def depths(self, points, regions):
        """No region is preferred."""
        return np.zeros(points.shape[:2])

    def random_regions(self, count, rng):
        """Each start's row among the maps, of which every other one is empty."""
        return 2 * rng.integers(len(self._vectors), size=count) + 1

    def vectors(self, tasks):
        """Each start's z."""
        return self._vectors[tasks.rows // 2]

    def shortfalls(self, tasks, poses):
        """The cost of the true reward, and a little shaping."""
        backward, vectors = self._backward, self.vectors(tasks)
        shaping = backward.rewards(tasks.peaks, vectors) - backward.rewards(poses, vectors)
        inside = poses.clip([*backward.lower[:3], -np.inf], [*backward.upper[:3], np.inf])
        inside[:, 3] = (inside[:, 3] + np.pi) % (2 * np.pi) - np.pi
        rewards = self._formula(dict(zip(FEATURES, inside.T, strict=True)))
        return REWARD_WEIGHT * (1 - rewards) + SHAPING * shaping


def mean_return(model, index):
    """The return for one formula, over its starts, with the whole arm."""
    suite = load_suite(model, "policy")
    count, name = len(suite.formulas), [*suite.formulas][index]
    turns = range(len(formula_starts(model.robot)))
    return np.mean([suite.outcome("reward", turn * count + index)[name] for turn in turns])


def checkpoint_returns(model, index, text):
    """The return before training, and at each of a specialist's checkpoints."""
    robot, rng = model.robot, np.random.default_rng(index)
    recipe = read_yaml(Recipe, shipped_recipe("tabletop")).model_copy(update=SETTINGS)
    recipe = recipe.model_copy(update={"architecture": model.architecture})
    tasks = OneReward(model.networks().backward, text)
    learner = OffPolicyLearner(robot, recipe, model.weights, torch.device("cpu"), rng, tasks=tasks)
    learner.simulation.own_share = 1
    yield mean_return(model, index)
    for update in range(1, UPDATES + 1):
        learner.update((update - 1) / UPDATES)
        if update in CHECKPOINTS:
            yield mean_return(dataclasses.replace(model, weights=learner.export()), index)


def main(name="ur5e_cube"):
    """Print each specialist's curve, and store its best return."""
    torch.set_num_threads(1)
    model, returns = Model.load(name), {}
    for index, (family, text) in enumerate(reward_suite(model.robot).items()):
        curve = [*checkpoint_returns(model, index, text)]
        print(f"{family:20}", *(f"{value:.3f}" for value in curve), flush=True)
        returns[text] = max(curve)
    write_returns(model.robot, returns)


if __name__ == "__main__":
    main(*sys.argv[1:])
