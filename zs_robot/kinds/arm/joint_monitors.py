"""Monitors of an arm's measured joints: whether they stand still, and whether they follow.

Distances are shares of each joint's `max_lead`.
"""

from collections import deque

import numpy as np

from zs_robot.kinds.arm.jerk_limiter import largest

SAME_PLACE, SAMPLE_NOISE = 0.05, 0.2
"""The tolerances between two resting positions, and between one of them and a single sample."""
_MEDIAN_TIME = 0.1  # s
_MOVED, _OVERDUE, MAX_UNFOLLOWED = 0.04, 0.28, 0.32
_STILL_TIME, _RESPONSE_TIME = 0.15, 0.5  # s


class Standstill:
    """A standstill detector: the median resting position, and its duration."""

    def __init__(self, leads: np.ndarray, period: float) -> None:
        self._leads, self._period = leads, period
        self._samples: deque[np.ndarray] = deque(maxlen=round(_MEDIAN_TIME / period) + 1)
        self.reset()

    def reset(self) -> None:
        """Forget all samples."""
        self._samples.clear()
        self.position: np.ndarray | None = None
        """The median of the latest samples."""
        self.duration = 0.0
        """The time at rest, in seconds."""

    def update(self, measured: np.ndarray) -> None:
        """Add one tick's sample."""
        self._samples.append(measured)
        median = np.sort(self._samples, axis=0)[len(self._samples) // 2]
        if (
            self.position is not None
            and largest((measured - self._anchor) / self._leads) <= SAMPLE_NOISE
            and largest((median - self._anchor) / self._leads) <= SAME_PLACE
        ):
            self.position, self.duration = median, self.duration + self._period
        else:
            self.reset()
            self._samples.append(measured)
            self._anchor: np.ndarray = measured
            self.position = measured


class Tracking:
    """A detector of an arm that stays while its target moves, as under an inactive controller.

    Only the lead gained since the arm last moved counts, so a servo that sags is no alarm.
    """

    def __init__(self, leads: np.ndarray, period: float, start: np.ndarray) -> None:
        self._leads, self._period = leads, period
        self.position = self._target = start
        """The joint positions when the arm last moved."""
        self._still, self._overdue = _STILL_TIME, 0.0
        self.unfollowed: np.ndarray | None = None
        """(j,) the lead that the target has gained on a still arm. None if that is slight."""

    @property
    def failed(self) -> bool:
        """Whether the arm has had ample time to respond to a large lead, and has not."""
        return self._overdue > _RESPONSE_TIME

    def update(self, measured: np.ndarray, target: np.ndarray) -> None:
        """Add one tick's sample, and the latest target."""
        self._still += self._period
        if largest((measured - self.position) / self._leads) > _MOVED:
            self.position, self._target, self._still = measured, target, 0.0
        self.unfollowed, size = None, 0.0
        if (
            self._still >= _STILL_TIME
            and largest((target - self._target) / self._leads) > SAME_PLACE
        ):
            lead = target - measured
            gained = (target - self._target).clip(lead.clip(max=0), lead.clip(min=0))
            size = largest(gained / self._leads)
            self.unfollowed = gained if size > SAME_PLACE else None
        self._overdue = self._overdue + self._period if size > _OVERDUE else 0.0
