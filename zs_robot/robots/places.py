"""A place is what counts of a state in a demonstration: the tool's position, or a base's pose."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from zs_robot.arrays import NUMPY, norm
from zs_robot.robots.arm import Arm
from zs_robot.robots.kinds import Robot
from zs_robot.robots.mobile.base import MobileBase
from zs_robot.robots.mobile.poses import moved, point_at, wrapped
from zs_robot.robots.observation import Observer

Values = Callable[[np.ndarray], np.ndarray]
"""From places (n, 3) to their values (n,)."""

_NUDGE, _ROUNDS = 0.05, 2  # of an action; of the search for an arm's best
_SHARES = np.append(0, np.geomspace(0.005, 1, 12))[:, None]
_BOLDEST = 2.0  # times the action at which the busiest joint reaches its limit


class Places(ABC):
    """An action is a share of each of the robot's speeds, held for `period` seconds."""

    mobile: bool

    @abstractmethod
    def of(self, states: np.ndarray) -> np.ndarray:
        """The places (n, 3) of states (n, j)."""

    @abstractmethod
    def points(self, places: np.ndarray) -> np.ndarray:
        """Where they are."""

    @abstractmethod
    def strides(self, track: np.ndarray) -> np.ndarray:
        """Of places (n, 3) a period apart, the steps (n − 1,) in shares of the top speed."""

    @abstractmethod
    def shifted(self, places: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Places (..., 3) after steps (..., 3) in such shares, where nothing is in the way."""

    @abstractmethod
    def best_action(
        self, state: np.ndarray, values: Values, effort: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """The action a (j,) with the highest value of the place it leads to, less effort ‖a‖².

        The search may start from a `guess`.
        """


def places_of(robot: Robot, period: float) -> Places:
    """Those of that kind of robot."""
    return _ArmPlaces(robot, period) if isinstance(robot, Arm) else _BasePlaces(robot, period)


class _ArmPlaces(Places):
    mobile = False

    def __init__(self, arm: Arm, period: float) -> None:
        self._arm, self._observe = arm, Observer(arm, NUMPY)
        self._stride = arm.speeds * period
        self._tool_stride = arm.description.limits.tool_speed * period
        self._nudges = _NUDGE * np.vstack([np.eye(len(arm.speeds)), -np.eye(len(arm.speeds))])

    def of(self, states: np.ndarray) -> np.ndarray:
        return self._observe(states.astype(np.float32)).tool

    def points(self, places: np.ndarray) -> np.ndarray:
        return places

    def strides(self, track: np.ndarray) -> np.ndarray:
        return norm(np.diff(track, axis=0))[:, 0] / self._tool_stride

    def shifted(self, places: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        return places + self._tool_stride * shifts

    def best_action(
        self, state: np.ndarray, values: Values, effort: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """In each round, nudges give a direction, and actions along that are compared."""

        def worth(actions: np.ndarray) -> np.ndarray:
            joints = (state + self._stride * actions).clip(self._arm.lower, self._arm.upper)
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


class _BasePlaces(Places):
    mobile = True

    def __init__(self, base: MobileBase, period: float) -> None:
        self._stride = base.speeds * period
        grid = np.meshgrid([0, -1, 0.3, 0.6, 1], [0, -1, 1, -0.5, 0.5, -0.2, 0.2, -0.07, 0.07])
        self._grid = base.feasible(base.speeds * np.stack(grid, -1).reshape(-1, 2)) / base.speeds

    def of(self, states: np.ndarray) -> np.ndarray:
        return states

    def points(self, places: np.ndarray) -> np.ndarray:
        return point_at(places)

    def strides(self, track: np.ndarray) -> np.ndarray:
        x, y, turn = np.diff(track, axis=0).T
        return norm(np.column_stack([np.hypot(x, y), wrapped(turn)]) / self._stride)[:, 0]

    def shifted(self, places: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        return moved(places, self._stride * shifts[..., :2])

    def best_action(
        self, state: np.ndarray, values: Values, effort: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """The best arc of a grid, and then the best speed along it."""

        def best(actions: np.ndarray) -> np.ndarray:
            worth = values(self.shifted(state, actions)) - effort * (actions**2).sum(1)
            return actions[worth.argmax()]

        return best(_SHARES * best(self._grid[1:]))
