"""The task space of a base."""

import numpy as np

from zs_robot.arrays import norm
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.reaching.task_space import LINE_SEARCH, TaskSpace, Values
from zs_robot.robots.poses import placed_by, point_at

_COMPASS = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]])
_SHORT = 0.3  # of a stride


class BaseTaskSpace(TaskSpace):
    """The position of the base on the floor, without its heading."""

    mobile, periods = True, 3

    def __init__(self, base: MobileBase, period: float) -> None:
        self._base, self._period = base, period
        self.stride, self.lag = base.speeds[0] * period * self.periods, np.pi / base.speeds[1]

    def of(self, states: np.ndarray) -> np.ndarray:
        """The point under each pose."""
        return point_at(states)

    def best_action(
        self, state: np.ndarray, values: Values, effort: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """Steer to the best position along the gradient. A base turns fast, so any way is open."""

        def objective(shifts: np.ndarray) -> np.ndarray:
            return values(placed_by(state, self.stride * shifts)) - effort * (shifts**2).sum(1)

        slope = objective(_COMPASS) @ _COMPASS
        shifts = LINE_SEARCH * slope / (norm(slope) + 1e-12)
        return self._towards(shifts[objective(shifts).argmax()])

    def _towards(self, shift: np.ndarray) -> np.ndarray:
        """The action for a shift in the base's frame. A short one behind is driven in reverse."""
        (ahead, aside, _), length, speeds = shift, float(np.linalg.norm(shift)), self._base.speeds
        sign = -1 if ahead < 0 and length < _SHORT else 1
        bearing = np.arctan2(sign * aside, sign * ahead)
        turn = np.clip(bearing / self._period / speeds[1], -1, 1) * min(length / _SHORT, 1)
        action = np.array([sign * length * max(np.cos(bearing), 0) ** 3, turn])
        return self._base.feasible(speeds * action) / speeds
