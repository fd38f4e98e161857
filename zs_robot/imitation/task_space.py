"""A place is what counts of a state in a demonstration: where the tool or the base is."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from zs_robot.arrays import NUMPY, norm
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.poses import placed_by, point_at
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.robots.kinds import Robot

Values = Callable[[np.ndarray], np.ndarray]
"""From places (n, 3) to their values (n,)."""

_NUDGE, _ROUNDS = 0.05, 2  # of an action; of the search for an arm's best
_SHARES = np.append(0, np.geomspace(0.005, 1, 12))[:, None]
_BOLDEST = 2.0  # times the action at which the busiest joint reaches its limit
_COMPASS = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]])
_SHORT = 0.3  # of a base's stride


class TaskSpace(ABC):
    """An action is a share of each of the robot's speeds, held for `period` seconds."""

    mobile: bool
    periods = 1
    """In one step. Values cannot tell apart steps that are tiny beside the region."""
    stride: float
    """In metres, the longest step."""
    lag = 0.0
    """The seconds that it may need to set off in a new direction."""

    @abstractmethod
    def of(self, states: np.ndarray) -> np.ndarray:
        """The places (n, 3) of states (n, j)."""

    def strides(self, track: np.ndarray) -> np.ndarray:
        """The lengths (n − 1,) of the steps through places (n, 3), in shares of the longest."""
        return norm(np.diff(track, axis=0))[:, 0] / self.stride

    @abstractmethod
    def best_action(
        self, state: np.ndarray, values: Values, effort: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """The action a (j,) with the highest value of the place it leads to, less effort ‖a‖².

        The search may start from a `guess`.
        """


def places_of(robot: Robot, period: float) -> TaskSpace:
    """Those of that kind of robot."""
    return _ArmTaskSpace(robot, period) if isinstance(robot, Arm) else _BaseTaskSpace(robot, period)


class _ArmTaskSpace(TaskSpace):
    mobile = False

    def __init__(self, arm: Arm, period: float) -> None:
        self._arm, self._observe = arm, Observer(arm, NUMPY)
        self._turns = arm.speeds * period
        self.stride = arm.description.limits.tool_speed * period
        self._nudges = _NUDGE * np.vstack([np.eye(len(arm.speeds)), -np.eye(len(arm.speeds))])

    def of(self, states: np.ndarray) -> np.ndarray:
        return self._observe(states.astype(np.float32)).tool

    def best_action(
        self, state: np.ndarray, values: Values, effort: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """In each round, nudges give a direction, and actions along that are compared."""

        def worth(actions: np.ndarray) -> np.ndarray:
            joints = (state + self._turns * actions).clip(self._arm.lower, self._arm.upper)
            return values(self.of(joints)) - effort * (actions**2).sum(1)

        action = np.zeros(len(state))
        if guess is not None:
            action = (_SHARES * guess)[worth(_SHARES * guess).argmax()]
        for _ in range(_ROUNDS):
            slope = np.subtract(*worth(action + self._nudges).reshape(2, -1))
            slope *= action * np.sign(slope) < 1  # a joint at full speed can give no more
            actions = (action + _BOLDEST * _SHARES * slope / (abs(slope).max() + 1e-12)).clip(-1, 1)
            action = actions[worth(actions).argmax()]
        return action


class _BaseTaskSpace(TaskSpace):
    mobile, periods = True, 3

    def __init__(self, base: MobileBase, period: float) -> None:
        self._base, self._period = base, period
        self.stride, self.lag = base.speeds[0] * period * self.periods, np.pi / base.speeds[1]

    def of(self, states: np.ndarray) -> np.ndarray:
        return point_at(states)

    def best_action(
        self, state: np.ndarray, values: Values, effort: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """A base turns quickly, so any way is open. It heads for the best place up the slope."""

        def worth(shifts: np.ndarray) -> np.ndarray:
            return values(placed_by(state, self.stride * shifts)) - effort * (shifts**2).sum(1)

        slope = worth(_COMPASS) @ _COMPASS
        shifts = _SHARES * slope / (norm(slope) + 1e-12)
        return self._towards(shifts[worth(shifts).argmax()])

    def _towards(self, shift: np.ndarray) -> np.ndarray:
        """It reverses for a short way, and turns the less briskly for that."""
        (ahead, aside, _), length, speeds = shift, float(np.linalg.norm(shift)), self._base.speeds
        sign = -1 if ahead < 0 and length < _SHORT else 1
        bearing = np.arctan2(sign * aside, sign * ahead)
        turn = np.clip(bearing / self._period / speeds[1], -1, 1) * min(length / _SHORT, 1)
        action = np.array([sign * length * max(np.cos(bearing), 0) ** 3, turn])
        return self._base.feasible(speeds * action) / speeds
