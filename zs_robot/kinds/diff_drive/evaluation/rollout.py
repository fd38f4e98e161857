"""A base's controller in closed loop with MuJoCo, at the stock driver's rates."""

from collections.abc import Sequence

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.kinds.diff_drive.control import BasePipeline
from zs_robot.kinds.diff_drive.sim import MobileSimulation
from zs_robot.reaching.evaluation.suite import ReachingRollout, is_over
from zs_robot.reaching.tasks.search import Reward
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import point_at


class MobileRollout(ReachingRollout):
    """A base's rollout. Only the lidar reveals the obstacles, and commands act a tick late."""

    simulation: MobileSimulation

    def __init__(
        self, controller: Controller, start: np.ndarray, obstacles: Sequence[Obstacle] = ()
    ) -> None:
        super().__init__(controller)
        self.obstacles = obstacles
        self.simulation = MobileSimulation(controller.model.base, start, obstacles)
        self.poses: list[np.ndarray] = []
        """The pose by odometry after each tick."""
        self.commands: list[np.ndarray] = []
        """The twists that were sent."""

    @property
    def trajectory(self) -> list[np.ndarray]:
        """The pose by odometry after each tick."""
        return self.poses

    @property
    def tools(self) -> np.ndarray:
        """The points (n, 3) on the floor under the poses."""
        return point_at(np.array(self.poses))

    @property
    def reward(self) -> Reward | None:
        """The task's reward, unless the task is a goal or a path."""
        objective = BasePipeline.of(self.controller).task_manager.objective
        return objective.destination.reward if objective and objective.destination else None

    def finish(self, seconds: float) -> np.ndarray:
        """Run until the task is over or `seconds` pass, and 0.5 s more. Gives all poses so far."""
        self.run(seconds, is_over)
        self.run(0.5)
        return np.array(self.poses)

    def _tick(self) -> None:
        controller, simulation, rate = (
            self.controller,
            self.simulation,
            self.controller.settings.rate,
        )
        ticks_per_scan = max(1, round(rate / simulation.base.description.driver.scan_rate))
        if len(self.poses) % ticks_per_scan == 0:
            controller.set_scan(simulation.scan())
        simulation.command(self.commands[-1] if self.commands else None)
        if (command := controller.step(simulation.odometry)) is not None:
            self.commands.append(command)
        simulation.advance(1 / rate)
        self.poses.append(simulation.odometry)
