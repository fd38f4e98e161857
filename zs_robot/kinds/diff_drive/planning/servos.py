"""A base's hand-written controllers: steering along a path, and parking."""

import math

import numpy as np

from zs_robot.robots.poses import seen_from, wrapped

_BEGIN, _ABANDON = 0.1, 0.2  # m
_ARRIVED, _LEFT = 0.008, 0.018  # m
_ALIGNED, _FACING = 0.008, 0.4  # rad
_GAINS = np.array([2.2, 3.5])  # 1/s
_FULL_SPEED = 0.12  # m; a farther point draws no harder
_SLOWEST = np.array([0.015, 0.025])  # a driver cuts less than 0.01 down to zero


def steer(offsets: np.ndarray) -> np.ndarray:
    """Twists (..., 2) that head for points (..., 3) of the base's own frame."""
    bearings = np.arctan2(offsets[..., 1], offsets[..., 0])
    ahead = offsets[..., 0].clip(0, _FULL_SPEED) * np.cos(bearings) ** 2
    return _GAINS * np.stack([ahead, bearings], -1)


class Parking:
    """A turn-drive-turn controller for the last 10 cm, since a base cannot move sideways."""

    def __init__(self) -> None:
        self._begun = self._arrived = False

    def twist(
        self, pose: np.ndarray, target: np.ndarray, heading: float | None
    ) -> np.ndarray | None:
        """The twist at `pose`. None while the target is too far."""
        ahead, aside, _ = seen_from(pose, target)
        distance = math.hypot(ahead, aside)
        self._begun = distance < (_ABANDON if self._begun else _BEGIN)
        self._arrived = distance < (_LEFT if self._arrived else _ARRIVED)
        if not self._begun:
            return None
        if self._arrived:
            errors = np.array([0, 0 if heading is None else wrapped(heading - pose[2])])
        else:
            bearing = math.atan(aside / (ahead or 1e-9))  # of the nearer end: it may reverse
            errors = np.array([ahead * (abs(bearing) < _FACING), bearing])
        errors[1] *= abs(errors[1]) > _ALIGNED
        return np.sign(errors) * np.maximum(_GAINS * np.abs(errors), _SLOWEST)
