"""The task space of a robot that reaches: the position of its tool or base."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from zs_robot.arrays import norm

Values = Callable[[np.ndarray], np.ndarray]
"""A value function, from positions (n, 3) to their values (n,)."""

LINE_SEARCH = np.append(0, np.geomspace(0.005, 1, 12))[:, None]
"""The step lengths (13, 1) that a search tries along a direction, as shares of the longest."""


class TaskSpace(ABC):
    """Maps states to positions, and finds the action that leads to the best position.

    An action has a share of each of the robot's speed limits, and is held for the model's period.
    """

    dimensions = 3
    """The number of coordinates that vary: 2 on a floor, where z is always 0."""
    periods = 1
    """Model periods in one step. Steps must be long enough for their values to differ."""
    stride: float
    """The longest step, in metres."""
    lag = 0.0
    """The time that the robot may need to set off in a new direction, in seconds."""

    @abstractmethod
    def of(self, states: np.ndarray) -> np.ndarray:
        """The positions (n, 3) of states (n, j), in metres."""

    def strides(self, track: np.ndarray) -> np.ndarray:
        """The lengths (n − 1,) of the steps through positions (n, 3), as shares of `stride`."""
        return norm(np.diff(track, axis=0))[:, 0] / self.stride

    def speed_shares(self, states: np.ndarray) -> np.ndarray:
        """The speeds (n − 1,) of the steps through states (n, j), as shares of the limit."""
        return self.strides(self.of(states))

    def in_model_frame(self, state: np.ndarray) -> np.ndarray:
        """The state (j,) in the frame in which task vectors are expressed."""
        return state

    @abstractmethod
    def best_action(
        self, state: np.ndarray, values: Values, effort: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """The action a (j,) that maximises the value of the next position, less effort · ‖a‖².

        `guess` warm-starts the search.
        """
