"""Predicted distances between an arm and the obstacles that move."""

import math

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.tracks import Track, TrackSettings

_TRACK = TrackSettings(degree=1, window=0.4, max_interval=0.35, patience=4.0, max_speed=3.0)
_LEAST_SPEED = 0.02  # m/s


class MovingObstacles:
    """A constant-velocity forecast for each obstacle, from its successive positions.

    An obstacle is known by its name, and among those of one name by its order.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._tracks: dict[tuple[str, int], tuple[Obstacle, Track]] = {}
        self._moved_at = -math.inf
        self._numbers: list[int] = []
        self.speed = 0.0
        """The speed of the fastest obstacle in m/s, as of `predict`."""

    def update(self, now: float) -> None:
        """Take the scene's changed obstacles. One that is sent again unchanged is no news."""
        before, self._tracks, counts = self._tracks, {}, dict[str, int]()
        for obstacle in self._scene.obstacles:
            count = counts[obstacle.name] = counts.get(obstacle.name, 0) + 1
            last, track = before.get((obstacle.name, count)) or (None, Track(_TRACK))
            if last is None or last.position != obstacle.position:
                track.add(np.array(obstacle.position), now)
                self._moved_at = self._moved_at if last is None else now
            self._tracks[obstacle.name, count] = obstacle, track

    def predict(self, now: float) -> bool:
        """Prepare `gap` for this moment, and return whether anything moves."""
        self._numbers, self.speed, motions = [], 0.0, []
        if now - self._moved_at > (_TRACK.patience + 1) * _TRACK.max_interval:
            return False
        for number, (_, track) in enumerate(self._tracks.values()):
            estimate = track.estimate(now)
            if estimate and (speed := math.hypot(*estimate.velocity)) > _LEAST_SPEED:
                self._numbers.append(number)
                self.speed = max(self.speed, speed)
                motions.append(estimate[:2])
        self._positions, self._velocities = np.reshape(motions, (-1, 2, 3)).swapaxes(0, 1)
        return bool(motions)

    def standing(self, now: float) -> tuple[Obstacle, ...]:
        """The scene's obstacles that do not move at this moment."""
        self.predict(now)
        return tuple(x for n, x in enumerate(self._scene.obstacles) if n not in self._numbers)

    def gap(self, joints: np.ndarray, ahead: float) -> float:
        """The distance in metres from the arm at `joints` to them, `ahead` seconds from now."""
        if not self._numbers:
            return math.inf
        positions = self._positions + ahead * self._velocities
        return self._scene.wide.gap_to(joints, self._numbers, positions)
