"""One task under way: how near it is to done, and whether there is any point in going on."""

from collections.abc import Callable

import numpy as np

from zs_robot.control.guidance import Wish
from zs_robot.control.status import Phase
from zs_robot.tasks.objective import Objective

TOLERANCE = 0.01
"""In metres: how near the tool must stay for `reached`."""
_DWELL = 0.5  # s within the tolerance before `reached`
_PROGRESS = 1e-4  # m
_PATIENCE_THERE, _PATIENCE_AWAY = 1.0, 10.0  # s without progress; the way round can be long
_STILLNESS, _STILL_TIME = 0.005, 1.5  # rad, s


class Pursuit:
    """Once the error stops falling the pursuit has settled, and the arm should hold still."""

    def __init__(
        self,
        objective: Objective,
        target: np.ndarray,
        guide: Callable[[np.ndarray], Wish],
        speed_scale: float,
    ) -> None:
        self.target, self.guide = target, guide
        self.error = np.inf
        self.phase: Phase = "running"
        self.settled = False
        self._objective, self._speed_scale = objective, speed_scale
        self._least_error = np.inf
        self._last_moved_to: np.ndarray | float = np.inf
        self._now = self._progressed = self._moved = self._away = 0.0

    def update(self, joints: np.ndarray, tool: np.ndarray, period: float) -> None:
        """Take in the state of one more tick."""
        self._now += period
        self.error = float(np.linalg.norm(self.target - tool))
        there = self.error <= TOLERANCE
        if self.settled:
            if self.error <= max(TOLERANCE, self._least_error + TOLERANCE / 2):
                self.phase = "reached" if there or self._objective.is_rewarding(tool) else "blocked"
                return
            self._least_error, self._last_moved_to = np.inf, np.inf  # the arm has been pushed away

        if self.error < self._least_error - _PROGRESS:
            self._least_error, self._progressed = self.error, self._now
        if np.abs(joints - self._last_moved_to).max() > _STILLNESS * self._speed_scale:
            self._last_moved_to, self._moved = joints, self._now
        if not there:
            self._away = self._now

        patience = _PATIENCE_THERE if there else _PATIENCE_AWAY / self._speed_scale
        self.settled = self._now > min(self._progressed + patience, self._moved + _STILL_TIME)
        if self.settled:
            self._least_error = self.error
        self.phase = "reached" if self._now - self._away >= _DWELL else "running"
