"""The other specialist: TD3, trained for one reward on the transitions of a pretraining run.

    python benchmarks/td3.py RUN_FOLDER [UPDATES]

It prints, for the first `return` episode of each family, TD3's return from standing still (0) to
the planner (1). Wherever that is above 1, TD3 would be the specialist.
"""

import copy
import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from zs_robot.arrays import NUMPY
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.fb.run_folder import RunFolder
from zs_robot.kinds.arm.evaluation.rewards import ALL_FAMILIES
from zs_robot.kinds.arm.evaluation.suite import ArmSuite
from zs_robot.kinds.arm.observation import Observer
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.learning.transitions import Transitions

WIDTH, BATCH, DISCOUNT, RATE, TARGET_RATE = 128, 256, 0.95, 1e-3, 0.02


def network(inputs: int, outputs: int) -> nn.Sequential:
    """Two hidden layers."""
    layers = nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
    return nn.Sequential(*layers, nn.Linear(WIDTH, outputs))


class TD3:
    """Twin critics, target smoothing and a delayed actor. It then serves as a guide."""

    activity = "acting"

    def __init__(self, model: Model, data: Transitions, reward, updates: int) -> None:
        self._observe, self._speed = Observer(model.arm, NUMPY), model.arm.speeds.astype(np.float32)
        before, after = self._inputs(data.joints), self._inputs(data.next_joints)
        actions = torch.tensor(data.velocities / self._speed)
        tools, workspace = after[:, -3:].numpy() / 2, model.arm.description.workspace
        rewards = reward(tools)
        rewards = np.where(workspace.contains(tools), rewards, np.minimum(rewards, rewards.mean()))
        rewards = torch.tensor((rewards - rewards.mean()) / rewards.std()).float()[:, None]
        size = before.shape[1]
        self._actor = nn.Sequential(network(size, 6), nn.Tanh())
        critics = nn.ModuleList([network(size + 6, 1), network(size + 6, 1)])
        live = nn.ModuleList([self._actor, critics])
        slow = copy.deepcopy(live).requires_grad_(False)
        of_actor, of_critics = (
            torch.optim.Adam(part.parameters(), RATE, fused=True) for part in live
        )
        for update in range(updates):
            rows = torch.randint(len(before), (BATCH,))
            noise = (0.2 * torch.randn(BATCH, 6)).clamp(-0.5, 0.5)
            onward = torch.cat([after[rows], (slow[0](after[rows]) + noise).clamp(-1, 1)], 1)
            wanted = rewards[rows] + DISCOUNT * torch.minimum(*(one(onward) for one in slow[1]))
            taken = torch.cat([before[rows], actions[rows]], 1)
            descend(of_critics, sum((one(taken) - wanted).square().mean() for one in critics))
            if update % 2:
                chosen = torch.cat([before[rows], self._actor(before[rows])], 1)
                descend(of_actor, -critics[0](chosen).mean())
                for average, weight in zip(slow.parameters(), live.parameters(), strict=True):
                    average.lerp_(weight.detach(), TARGET_RATE)

    def track(self, setpoint, joints: np.ndarray) -> np.ndarray:
        """It knows its one reward already."""
        return setpoint.points[0]

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """The actor's action."""
        action = self._actor(self._inputs(joints[None]))[0]
        return VelocityCommand(self._speed * action.detach().double().numpy())

    def _inputs(self, joints: np.ndarray) -> torch.Tensor:
        state = self._observe(joints.astype(np.float32))
        return torch.tensor(np.hstack([state.posture, 2 * state.tool]))


def descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    """One gradient step."""
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    episodes = ArmSuite(Model.load("ur5e"), Settings())
    transitions = Transitions.load(RunFolder(Path(sys.argv[1])).dataset, episodes.model.arm)
    for number, family in enumerate(ALL_FAMILIES):
        budget = int(sys.argv[2] if sys.argv[2:] else 30_000)
        agent = TD3(episodes.model, transitions, episodes.return_task(number)[1], budget)
        marks = episodes.outcome("reference", number)
        won = episodes.return_of(agent, number) - marks["still"]
        print(
            json.dumps({family.__name__: won / (marks["specialist"] - marks["still"])}), flush=True
        )
