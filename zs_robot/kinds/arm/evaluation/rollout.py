"""An arm's controller in closed loop with MuJoCo."""

from collections.abc import Sequence

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.kinds.arm.control import ArmPipeline
from zs_robot.kinds.arm.sim import Simulation
from zs_robot.reaching.evaluation.suite import ReachingRollout
from zs_robot.reaching.tasks.search import Reward
from zs_robot.robots.obstacles import Obstacle

_IDLE_TIME = 0.2  # s for which the controller has seen the arm stand still, as a node would have


class Rollout(ReachingRollout):
    """An arm's rollout, from the joint positions `start`. The controller is told the obstacles."""

    simulation: Simulation

    def __init__(
        self, controller: Controller, start: np.ndarray, obstacles: Sequence[Obstacle] = ()
    ) -> None:
        super().__init__(controller)
        self.simulation = Simulation(controller.model.arm, start, obstacles)
        self.tools: list[np.ndarray] = []
        """The tool's position after each tick."""
        controller.set_obstacles(obstacles)
        for _ in range(round(_IDLE_TIME * controller.settings.rate)):
            controller.step(self.simulation.positions)

    @property
    def trajectory(self) -> list[np.ndarray]:
        """The tool's position after each tick."""
        return self.tools

    @property
    def reward(self) -> Reward | None:
        """The task's reward, unless the task is a goal."""
        setpoint = ArmPipeline.of(self.controller).task_manager.setpoint
        return setpoint.reward if setpoint and setpoint.goal is None else None

    def _tick(self) -> None:
        self.simulation.command(self.controller.step(self.simulation.positions))
        self.simulation.advance(1 / self.controller.settings.rate)
        self.tools.append(self.simulation.tool)
