"""One run of a base's controller against MuJoCo, at the stock driver's rates."""

from collections.abc import Callable, Sequence

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.control.status import Status
from zs_robot.kinds.diff_drive.poses import point_at
from zs_robot.kinds.diff_drive.sim import MobileSimulation
from zs_robot.robots.obstacles import Obstacle


def is_over(status: Status) -> bool:
    """Whether the task has ended, well or badly."""
    return status.message in ("reached", "blocked", "fault")


class MobileRollout:
    """The controller knows of the obstacles only through the lidar. Commands come a tick late."""

    def __init__(
        self, controller: Controller, start: np.ndarray, obstacles: Sequence[Obstacle] = ()
    ) -> None:
        self.controller, self.obstacles = controller, obstacles
        self.simulation = MobileSimulation(controller.model.base, start, obstacles)
        self.poses: list[np.ndarray] = []
        """By odometry, after each tick."""
        self.states: list[np.ndarray] = []
        self.aims: list[np.ndarray | None] = []
        self.statuses: list[Status] = []
        self.commands: list[np.ndarray] = []
        """Those that were sent."""

    @property
    def tools(self) -> np.ndarray:
        """The points (n, 3) under those poses."""
        return point_at(np.array(self.poses))

    def run(self, seconds: float, until: Callable[[Status], bool] = lambda _: False) -> np.ndarray:
        """Go on for `seconds`, or `until` the status says so. Gives those poses (n, 3)."""
        controller, simulation, first = self.controller, self.simulation, len(self.poses)
        rate = controller.settings.rate
        ticks_a_scan = max(1, round(rate / simulation.base.description.driver.scan_rate))
        for _ in range(round(seconds * rate)):
            if len(self.poses) % ticks_a_scan == 0:
                controller.set_scan(simulation.scan())
            simulation.command(self.commands[-1] if self.commands else None)
            if (command := controller.step(simulation.odometry)) is not None:
                self.commands.append(command)
            simulation.advance(1 / rate)
            self.poses.append(simulation.odometry)
            self.states.append(simulation.positions)
            self.aims.append(setpoint.points if (setpoint := controller.target) else None)
            self.statuses.append(controller.status)
            if until(self.statuses[-1]):
                break
        return np.array(self.poses[first:])

    def finish(self, seconds: float) -> np.ndarray:
        """Run until the task is over, and half a second more. Gives all poses so far."""
        self.run(seconds, is_over)
        self.run(0.5)
        return np.array(self.poses)

    def conduct(self) -> dict[str, float]:
        """Whether the base touched anything, and whether it took a detour."""
        detour = any(status.detail == "taking a detour" for status in self.statuses)
        return {"contact": float(self.simulation.touched), "detour": float(detour)}
