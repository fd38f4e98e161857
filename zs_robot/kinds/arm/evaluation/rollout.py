"""One run of the controller against MuJoCo."""

from collections.abc import Callable, Sequence

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.control.status import Status
from zs_robot.kinds.arm.sim import Simulation
from zs_robot.robots.obstacles import Obstacle

_IDLE_TIME = 0.2  # s for which the controller has seen the arm stand still, as a node would have


class Rollout:
    """Records the joints, the tool's position and the task's best points after each tick."""

    def __init__(
        self, controller: Controller, start: np.ndarray, obstacles: Sequence[Obstacle] = ()
    ) -> None:
        self.controller = controller
        self.simulation = Simulation(controller.model.arm, start, obstacles)
        self.tools: list[np.ndarray] = []
        self.states: list[np.ndarray] = []
        self.aims: list[np.ndarray | None] = []
        self.statuses: list[Status] = []
        controller.set_obstacles(obstacles)
        for _ in range(round(_IDLE_TIME * controller.settings.rate)):
            controller.step(self.simulation.positions)

    def run(self, seconds: float, until: Callable[[Status], bool] = lambda _: False) -> np.ndarray:
        """Go on for `seconds`, or `until` the status says so. Gives those positions (n, 3)."""
        rate, first = self.controller.settings.rate, len(self.tools)
        for _ in range(round(seconds * rate)):
            self.simulation.command(self.controller.step(self.simulation.positions))
            self.simulation.advance(1 / rate)
            self.tools.append(self.simulation.tool)
            self.states.append(self.simulation.positions)
            self.aims.append(setpoint.points if (setpoint := self.controller.target) else None)
            self.statuses.append(self.controller.status)
            if until(self.statuses[-1]):
                break
        return np.array(self.tools[first:])

    def conduct(self) -> dict[str, float]:
        """Whether the arm touched anything, and whether it took a detour."""
        detour = any(status.detail == "taking a detour" for status in self.statuses)
        return {"contact": float(self.simulation.touched), "detour": float(detour)}
