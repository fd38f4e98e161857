"""TD3, trained for one reward on the transitions of a UR5e's pretraining run, against the planner.

    python benchmarks/td3.py RUN_FOLDER [UPDATES]

It prints, for the first `return` episode of each family, TD3's return from standing still (0) to
the planner (1). Wherever that is above 1, TD3 would be the better specialist.
"""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import torch

from zs_robot.arrays import NUMPY
from zs_robot.control.settings import Settings
from zs_robot.environments.spaces import Actions, Layout, Part, Spaces
from zs_robot.experiments.td3 import TD3
from zs_robot.fb.methods import find_method
from zs_robot.fb.model_folder import Model
from zs_robot.fb.model_free.agent import Agent
from zs_robot.fb.model_free.collector import Collector
from zs_robot.fb.model_free.recipe import AgentRecipe
from zs_robot.fb.run_folder import RunFolder
from zs_robot.kinds.arm.evaluation.rewards import ALL_FAMILIES
from zs_robot.kinds.arm.evaluation.suite import ArmSuite
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.learning.transitions import Transitions

RECIPE = {
    "architecture": {"dimension": 1, "hidden": (128, 128), "feature_hidden": (1,)},
    "batch_size": 256,
    "own_share": 0,
    "learning_rate": 1e-3,
    "target_rate": 0.02,
}
CPU = torch.device("cpu")


class Specialist:
    """A `Policy` that TD3 has trained offline for one reward of the tool's position."""

    activity = "acting"

    def __init__(self, arm: Arm, data: Transitions, reward, updates: int) -> None:
        self._arm, self._observe = arm, Observer(arm, NUMPY)
        steps = self._episodes(data, reward)
        layout = Layout.of([Part(path=(), kind="vector", shape=steps["state"].shape[1:])])
        actions = Actions.of(gymnasium.spaces.Box(-1, 1, arm.speeds.shape))
        spaces = Spaces(name=arm.description.name, state=layout, outcome=layout, actions=actions)
        recipe = AgentRecipe(**RECIPE, capacity=len(steps["left"]))
        collector = Collector(spaces, [], recipe, np.random.default_rng(0), CPU)
        collector.replay.extend(steps)
        learner = TD3(collector, find_method("random"), recipe, CPU, task=0)
        for update in range(updates):
            learner.update(update / updates)
        self._agent = Agent(spaces, recipe.architecture, learner.export())

    def track(self, setpoint, joints: np.ndarray) -> np.ndarray:
        """Ignore the setpoint: the reward is built in."""
        return setpoint.points[0]

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """The actor's joint velocities."""
        action = self._agent.choose(self._states(joints[None]), np.ones((1, 1), np.float32))[0]
        return VelocityCommand(self._arm.speeds * action)

    def _states(self, joints: np.ndarray) -> np.ndarray:
        state = self._observe(joints.astype(np.float32))
        return np.hstack([state.posture, state.tool])

    def _episodes(self, data: Transitions, reward) -> dict[str, np.ndarray]:
        """Replay columns with one episode for each transition, and standardised rewards."""
        states = self._states(
            np.stack([data.joints, data.next_joints], 1).reshape(2 * len(data), -1)
        )
        tools = states[:, -3:]
        rewards, inside = reward(tools), self._arm.description.workspace.contains(tools)
        rewards = np.where(inside, rewards, np.minimum(rewards, rewards.mean()))
        return {
            "state": states,
            "action": (data.velocities / self._arm.speeds).repeat(2, 0),
            "reward": ((rewards - rewards.mean()) / rewards.std())[:, None],
            "terminal": np.zeros(len(states), bool),
            "skill": np.ones((len(states), 1)),
            "left": np.tile([1, 0], len(data)),
        }


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    suite = ArmSuite(Model.load("ur5e"), Settings())
    ur5e, budget = suite.model.arm, int(sys.argv[2] if sys.argv[2:] else 30_000)
    transitions = Transitions.load(RunFolder(Path(sys.argv[1])).dataset, ur5e)
    for number, family in enumerate(ALL_FAMILIES):
        specialist = Specialist(ur5e, transitions, suite.return_task(number)[1], budget)
        returns = suite.outcome("reference", number)
        gain = suite.return_of(specialist, number) - returns["still"]
        share = gain / (returns["specialist"] - returns["still"])
        print(json.dumps({family.__name__: share}), flush=True)
