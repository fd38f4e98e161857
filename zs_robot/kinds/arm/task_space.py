"""The task space of an arm."""

import numpy as np

from zs_robot.arrays import NUMPY
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.task_space import LINE_SEARCH, TaskSpace, Values

_DELTA = 0.05  # of an action, for finite differences
_ROUNDS = 2  # of gradient ascent
_MAX_STEP = 2.0  # times the action at which the busiest joint reaches its speed limit


class ArmTaskSpace(TaskSpace):
    """The position of the tool."""

    mobile = False

    def __init__(self, arm: Arm, period: float) -> None:
        self._arm, self._observe = arm, Observer(arm, NUMPY)
        self._turns = arm.speeds * period
        self.stride = arm.description.limits.tool_speed * period
        self._deltas = _DELTA * np.vstack([np.eye(len(arm.speeds)), -np.eye(len(arm.speeds))])

    def of(self, states: np.ndarray) -> np.ndarray:
        """Forward kinematics."""
        return self._observe(states.astype(np.float32)).tool

    def best_action(
        self, state: np.ndarray, values: Values, effort: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """Gradient ascent on the joint velocities, by finite differences and a line search."""

        def objective(actions: np.ndarray) -> np.ndarray:
            joints = (state + self._turns * actions).clip(self._arm.lower, self._arm.upper)
            return values(self.of(joints)) - effort * (actions**2).sum(1)

        action = np.zeros(len(state))
        if guess is not None:
            action = (LINE_SEARCH * guess)[objective(LINE_SEARCH * guess).argmax()]
        for _ in range(_ROUNDS):
            slope = np.subtract(*objective(action + self._deltas).reshape(2, -1))
            slope *= action * np.sign(slope) < 1  # a joint at full speed can give no more
            actions = (action + _MAX_STEP * LINE_SEARCH * slope / (abs(slope).max() + 1e-12)).clip(
                -1, 1
            )
            action = actions[objective(actions).argmax()]
        return action
