"""An arm's controller in closed loop with MuJoCo."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.control.status import Status
from zs_robot.kinds.arm.control import ArmPipeline
from zs_robot.kinds.arm.sim import Simulation
from zs_robot.reaching.evaluation.suite import ReachingRollout
from zs_robot.reaching.tasks.search import Reward
from zs_robot.robots.obstacles import Obstacle

_IDLE_TIME = 0.2  # s for which the controller has seen the arm stand still, as a node would have
_AT_REST = 1e-5  # rad/s or m/s, of every joint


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
        self.orientations: list[np.ndarray] = []
        """The tool's axes after each tick."""
        controller.set_obstacles(obstacles)
        for _ in range(round(_IDLE_TIME * controller.settings.rate)):
            controller.step(self.simulation.positions)

    def finish(
        self,
        seconds: float,
        is_done: Callable[[Status], bool] = lambda status: status.message != "running",
    ) -> np.ndarray:
        """Like `run`, but once the task is done and the arm is at rest, the last tick repeats."""
        first, ticks = len(self.tools), round(seconds * self.controller.settings.rate)
        self.run(seconds, lambda status: is_done(status) and self._is_at_rest())
        logs: list[list[Any]] = [
            self.tools,
            self.orientations,
            self.states,
            self.targets,
            self.statuses,
        ]
        for rows in logs:
            rows += rows[-1:] * (first + ticks - len(rows))
        return np.array(self.tools[first:])

    def features(self) -> dict[str, np.ndarray]:
        """The values of the arm's features after each tick, as measured in MuJoCo."""
        tools, axes = np.array(self.tools), np.array(self.orientations)[:, :, 2]
        steps = np.linalg.norm(np.diff(tools, axis=0, prepend=tools[:1]), axis=1)
        tilts, speeds = np.arccos((-axes[:, 2]).clip(-1, 1)), steps * self.controller.settings.rate
        columns = (*tools.T, *axes.T, tilts, speeds, *np.array(self.states).T)
        names = [feature.name for feature in self.controller.model.arm.features]
        return dict(zip(names, columns, strict=True))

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
        self.orientations.append(self.simulation.orientation)

    def _is_at_rest(self) -> bool:
        return bool(np.abs(self.simulation.velocities).max() < _AT_REST)
