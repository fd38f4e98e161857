"""The `training` part of a tabletop robot: off-policy FB, and a quick check with floating tools."""

from collections.abc import Mapping

import numpy as np
import torch

from zs_robot.arrays import NUMPY, norm
from zs_robot.fb.checkpoint import Run
from zs_robot.fb.job import Metric
from zs_robot.fb.learner import Learner
from zs_robot.kinds.mujoco.setup import SimulatingSetup
from zs_robot.kinds.tabletop.backward import CELLS, Tasks, nearest_turn
from zs_robot.kinds.tabletop.batch import BatchSimulation
from zs_robot.kinds.tabletop.learner import OffPolicyLearner, Recipe
from zs_robot.kinds.tabletop.networks import Networks, initial_weights
from zs_robot.kinds.tabletop.observation import ACTIONS, observe
from zs_robot.kinds.tabletop.policy import commands
from zs_robot.kinds.tabletop.robot import TabletopRobot

_EPISODES, _SECONDS = 48, 15.0
_TOLERANCES = 0.01, np.radians(5)


class Setup(SimulatingSetup[TabletopRobot, Recipe]):
    """Pretraining for a tabletop robot. Every torchrun process has a replay buffer of its own."""

    recipe_schema = Recipe

    def make_learner(
        self, run: Run, stored: Mapping[str, np.ndarray] | None, device: torch.device
    ) -> Learner:
        """A learner that simulates and learns on all of this process's cores."""
        robot, recipe = self.robot, self.recipe
        weights = stored or initial_weights(
            robot, recipe.architecture, np.random.default_rng(run.seed)
        )
        rng, (physics,) = self._start_process(run, device)
        return OffPolicyLearner(robot, recipe, weights, device, rng, physics)

    def validate(self, weights: Mapping[str, np.ndarray]) -> tuple[Metric, ...]:
        """The share of fixed goals that random objects reach: small ones, and wide ones."""
        networks = Networks(self.robot, self.recipe.architecture, weights, NUMPY)
        errors, small = goal_errors(networks, self.recipe.architecture.period, _EPISODES)
        reached = np.asarray((errors < _TOLERANCES).all(1))
        shares = {"place": reached[small].mean(), "push": reached[~small].mean()}
        return tuple(
            Metric(f"{task}_success", f"{task}/success", float(share), f"{task} {share:.0%}")
            for task, share in shares.items()
        )


def goal_errors(
    networks: Networks, period: float, count: int, seconds: float = _SECONDS
) -> tuple[np.ndarray, np.ndarray]:
    """The final errors (n, 2) in m and rad of episodes, and whether each object can be grasped."""
    backward, robot, rng = networks.backward, networks.backward.robot, np.random.default_rng(0)
    simulation = BatchSimulation(robot, period, rng)
    simulation.randomise(count)
    shapes, small = simulation.shapes, simulation.shapes.graspable(robot)
    poses, goals = rng.uniform(backward.lower, backward.upper, (2, count, 4))
    lifted = small & (np.arange(count) % 2 == 0)
    poses[:, 2] = goals[~lifted, 2] = backward.lower[2]
    square = shapes.object_half_size[:, 0] == shapes.object_half_size[:, 1]
    orders = np.where(square, 4, 2) * ~lifted * (shapes.cylinder == 0)
    tasks = Tasks(goals, orders, np.zeros((1, len(CELLS), len(CELLS))), np.zeros(count, int))

    tools = poses + rng.uniform([-1, -1, 1, -30], [1, 1, 1.5, 30], (count, 4)) * 0.1 * robot.scale
    state = simulation.reset(tools, np.full(count, robot.max_width), poses)
    actions = np.zeros((count, ACTIONS))
    for _ in range(round(seconds / period)):
        inputs, frames = observe(backward, state, shapes, actions, tasks)
        actions = frames.to_base(networks.actor(inputs))
        state, contacts = simulation.step(commands(robot, actions))
    misses = contacts.poses - goals
    turns = np.abs(nearest_turn(misses[:, 3], orders))
    return np.column_stack([norm(misses[:, :3]), turns]), small
