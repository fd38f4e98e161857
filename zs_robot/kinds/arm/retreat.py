"""The way back out of an obstacle that appeared within an arm's braking distance."""

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.jerk_limiter import largest

_POSES = 20
_GAIN, _JOINT_SPEED = 4.0, 0.3  # 1/s, rad/s
_ARRIVED = 0.002  # rad


class Retreat:
    """The line in joint space from `rest`, where braking ends, back to `entry`, which was clear.

    Braking keeps its direction, so this is the way that the arm came.
    """

    def __init__(self, scene: Scene, entry: np.ndarray, rest: np.ndarray) -> None:
        self.begun = False
        self._scene, self._line = scene, np.linspace(entry, rest, _POSES)
        self._depths = self._gaps().clip(max=0)

    def is_open(self) -> bool:
        """Whether the line still ends free of collision, and no new obstacle is on it."""
        gaps, margin = self._gaps(), self._scene.arm.description.limits.clearance / 2
        return bool(gaps[0] > 0 and (gaps >= self._depths - margin).all())

    def is_done(self, target: np.ndarray, measured: np.ndarray) -> bool:
        """Whether the arm is free of collision, and has finished or never begun its retreat."""
        clear = all(self._scene.close.place(pose).clearance() > 0 for pose in (target, measured))
        return clear and (not self.begun or largest(target - self._line[0]) < _ARRIVED)

    def nearest(self, joints: np.ndarray) -> np.ndarray:
        """The pose on the line that is nearest to `joints`."""
        return self._line[np.linalg.norm(self._line - joints, axis=1).argmin()]

    def velocity(self, target: np.ndarray) -> np.ndarray:
        """The joint velocities that lead back from `target`."""
        velocity = _GAIN * (self._line[0] - target)
        return velocity / max(1.0, largest(velocity / self._scene.arm.scales) / _JOINT_SPEED)

    def _gaps(self) -> np.ndarray:
        return np.array([self._scene.close.place(pose).clearance() for pose in self._line])
