"""A MuJoCo robot's controller in closed loop with a randomised simulation."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.kinds.mujoco.control import MujocoPipeline
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.safety import Phase
from zs_robot.kinds.mujoco.sim import Simulation
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, Velocity

JITTER = 0.25
"""The most that a tick is early or late, as a share of the period: 5 ms at 50 Hz."""
_FALLEN_UP, _FALLEN_HEIGHT = 0.5, 0.35  # the cosine of the tilt; a share of the standing height
_MAX_START_TIME = 10.0  # s

LeggedTask = Formula | Velocity | Goal


class Trajectory(NamedTuple):
    """The true states of a robot, with a row for each tick."""

    times: np.ndarray
    """In seconds."""
    qpos: np.ndarray
    features: dict[str, np.ndarray]
    feet: np.ndarray
    """(ticks, feet, 3) the lowest point of each foot, in the world."""
    fallen: np.ndarray
    """Whether by then the robot had tipped over or collapsed, or its controller had a fault."""

    def mean(self, feature: str) -> float:
        """The mean of a feature."""
        return float(self.features[feature].mean())

    @property
    def headings(self) -> np.ndarray:
        """The floating base's yaw in rad, without jumps of 2π."""
        w, x, y, z = self.qpos[:, 3:7].T
        return np.unwrap(np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)))


class MujocoRollout:
    """One episode from a stand, with random dynamics, sensor noise, delay and tick intervals.

    Args:
        controller: A new controller.
        rng: The source of the randomisation.
        second: Use the second simulation, with other contacts and a 2 ms step.
    """

    def __init__(self, controller: Controller, rng: np.random.Generator, second: bool) -> None:
        self.controller, self.robot = controller, controller.model.robot_as(MujocoRobot)
        self.simulation = Simulation(self.robot, standing=True, rng=rng, second=second)
        self.tasks: list[tuple[float, LeggedTask]] = []
        """Each task, with the time in seconds at which the policy began it."""
        self._rng, self._ticks, self._has_odometry = rng, 0, False
        self._rows: list[tuple[float, np.ndarray, np.ndarray, np.ndarray, bool]] = []

    def start(self, task: LeggedTask) -> None:
        """Send a task, and tick until the policy has taken over. Those ticks are not recorded."""
        if isinstance(task, Goal):
            self._has_odometry = True
            self.controller.set_odometry(self.simulation.odometry())
        if not self._faulted:
            self.controller.set_task(task)
        safety = MujocoPipeline.of(self.controller).safety
        deadline = self.simulation.time + _MAX_START_TIME
        while safety.phase is not Phase.ACTIVE and self.simulation.time < deadline:
            self._tick()
        self.tasks.append((self.simulation.time, task))

    def run(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        """Tick and record for `seconds`, or `until` that is true."""
        data = self.simulation.data
        for _ in range(round(seconds / self.robot.period)):
            self._tick()
            state = data.qpos.copy(), data.qvel.copy(), data.sensordata.copy()
            self._rows.append((data.time, *state, self._faulted))
            if until():
                break

    def trajectory(self, seconds: float = math.inf) -> Trajectory:
        """The last `seconds` of what was recorded."""
        times, qpos, qvel, sensors, faulted = map(np.array, zip(*self._rows, strict=True))
        robot, readings = self.robot, self.robot.read(qpos, qvel, sensors)
        fallen = faulted | (readings.up[:, 2] < _FALLEN_UP)
        if robot.floating and robot.description.feet:
            fallen |= qpos[:, 2] < _FALLEN_HEIGHT * robot.standing.qpos[2]
        rows = slice(-round(min(seconds / robot.period, len(times))), None)
        features = dict(zip(robot.feature_names, readings.features[rows].T, strict=True))
        fallen = np.logical_or.accumulate(fallen)
        return Trajectory(times[rows], qpos[rows], features, readings.feet[rows], fallen[rows])

    @property
    def _faulted(self) -> bool:
        return self.controller.status.message == "fault"

    def _tick(self) -> None:
        simulation = self.simulation
        if self._has_odometry:
            self.controller.set_odometry(simulation.odometry())
        simulation.command(self.controller.step(simulation.state()))
        self._ticks += 1
        due = self.robot.period * (self._ticks + self._rng.uniform(-JITTER, JITTER))
        simulation.advance(due - simulation.time)
