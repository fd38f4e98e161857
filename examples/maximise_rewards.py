"""Give one model three rewards that it has never seen, with nothing but the learned policy."""

import numpy as np

from zs_robot import Controller, RewardFunction, Simulation

REWARDS = {
    "high up": lambda p: p[:, 2],
    "near a point": lambda p: -np.linalg.norm(p - [0.3, 0.4, 0.3], axis=1),
    "far ahead, and low": lambda p: p[:, 0] - np.abs(p[:, 2] - 0.2),
}

controller = Controller.load("ur5e", mode="policy")
robot = Simulation(controller.model.arm)

for name, reward in REWARDS.items():
    controller.set_task(RewardFunction(reward))
    while controller.status.message not in ("reached", "blocked", "fault"):
        robot.command(controller.step(robot.positions))
        robot.advance(1 / controller.settings.rate)
    print(f"{name}: {controller.status.message} at {robot.tool.round(2)}")
