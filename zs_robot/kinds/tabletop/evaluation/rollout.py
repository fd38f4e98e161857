"""A tabletop robot's controller in closed loop with MuJoCo and a noisy, late tracker."""

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.control.status import Status
from zs_robot.kinds.tabletop.robot import FEATURES, TabletopRobot
from zs_robot.kinds.tabletop.sim import Simulation
from zs_robot.reaching.evaluation.suite import ReachingRollout
from zs_robot.reaching.tasks.search import Reward

_IDLE_TIME = 0.3  # s for which the controller has seen the scene, as a node would have


class _Scene:
    """The simulation as a rollout records it: with the object among the positions."""

    def __init__(self, simulation: Simulation) -> None:
        self.model, self.touched, self._data = simulation.model, False, simulation.data

    @property
    def positions(self) -> np.ndarray:
        return np.array(self._data.qpos)


class Rollout(ReachingRollout):
    """One episode, with the arm at home and the object at `pose`: x, y, z and yaw."""

    def __init__(self, controller: Controller, pose: np.ndarray, seed: int) -> None:
        super().__init__(controller)
        self.world = Simulation(controller.model.robot_as(TabletopRobot))
        self.world.reset(pose=pose[[0, 1, 3]], seed=seed)
        self.simulation = _Scene(self.world)
        self.poses: list[np.ndarray] = []
        """The object's true pose after each tick."""
        for _ in range(round(_IDLE_TIME * controller.settings.rate)):
            self._tick()
        self.poses.clear()

    def finish(self, seconds: float) -> np.ndarray:
        """The poses (ticks, 4) over `seconds`. Once all is done and still, the last one repeats."""

        def is_done(status: Status) -> bool:
            still = self.world.at_rest and np.abs(self.world.velocities).max() < 1e-3
            return status.message != "running" and bool(still)

        poses, ticks = self.run(seconds, is_done), round(seconds * self.controller.settings.rate)
        return np.pad(poses, ((0, ticks - len(poses)), (0, 0)), mode="edge")

    @property
    def trajectory(self) -> list[np.ndarray]:
        """The object's true pose after each tick."""
        return self.poses

    @property
    def reward(self) -> Reward | None:
        """No heat map is drawn, as it would hide the object."""
        return None

    def _tick(self) -> None:
        world = self.world
        world.command(self.controller.step(world.state()))
        world.advance(1 / self.controller.settings.rate)
        self.simulation.touched = world.forbidden_contacts > 0
        features = world.features()
        self.poses.append(np.array([features[name] for name in FEATURES]))
