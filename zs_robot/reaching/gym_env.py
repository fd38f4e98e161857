"""A robot in MuJoCo as a Gymnasium environment, with a reward of where its tool or base is."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from zs_robot.imitation.task_space import places_of
from zs_robot.kinds.arm.batch import BatchSimulation
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.batch import MobileBatch
from zs_robot.robots.kinds import Robot


class RobotTask(gymnasium.Env[np.ndarray, np.ndarray]):
    """It observes the joints or the pose. An action is shares of the speeds, for one `period`."""

    def __init__(
        self,
        robot: Robot,
        period: float,
        reward: Callable[[np.ndarray], Any],
        draw_start: Callable[[np.random.Generator], np.ndarray],
    ) -> None:
        self._robot, self._period, self._reward, self._draw = robot, period, reward, draw_start
        self._places = places_of(robot, period)
        self._arm = BatchSimulation(robot, period) if isinstance(robot, Arm) else None
        self.observation_space = gymnasium.spaces.Box(
            -np.inf, np.inf, (len(robot.description.joints),)
        )
        self.action_space = gymnasium.spaces.Box(-1, 1, robot.speeds.shape)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        """Start anywhere."""
        super().reset(seed=seed)
        self._state = self._draw(self.np_random)[None]
        if not isinstance(self._robot, Arm):
            self._base = MobileBatch(self._robot, self._period, self._state)
        return self._state[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Hold the command."""
        robot, velocities = self._robot, self._robot.speeds * action[None]
        if isinstance(robot, Arm):
            assert self._arm
            self._state = self._arm.step(self._state, velocities)
        else:
            self._state = self._base.step(robot.feasible(velocities))
        point = self._places.of(self._state)[0]
        return self._state[0], float(self._reward(point)), False, False, {}
