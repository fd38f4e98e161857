"""The ground that solids cover, seen from above."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from zs_robot.robots.obstacles import Obstacle

_SPACING = 0.02  # m
_SIDES = 48  # of the polygon around a circle
_RING = np.exp(2j * np.pi * np.arange(_SIDES) / _SIDES) / np.cos(np.pi / _SIDES)


class Footprint:
    """A solid's convex projection onto the floor."""

    def __init__(self, obstacle: Obstacle) -> None:
        corners = _corners(obstacle)
        self.name = obstacle.name
        self.heights = obstacle.position[2] + np.array([corners[:, 2].min(), corners[:, 2].max()])
        """The heights of the solid's bottom and top, in metres."""
        self._centre = np.array([*obstacle.position[:2], 0])
        hull = ConvexHull(corners[:, :2], qhull_options="QJ")  # which takes a thin wall too
        self._corners, self._sides = corners[hull.vertices] * [1, 1, 0], hull.equations

    def outline(self) -> np.ndarray:
        """Points (n, 3) on the outline, 2 cm apart at most."""
        sides = zip(self._corners, np.roll(self._corners, -1, 0), strict=True)
        lines = [
            np.linspace(a, b, 1 + int(np.linalg.norm(b - a) / _SPACING), False) for a, b in sides
        ]
        return self._centre + np.concatenate(lines)

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Whether each of the points (n, 3) is inside."""
        offsets = (points - self._centre)[:, :2]
        return (offsets @ self._sides[:, :2].T + self._sides[:, 2] <= 0).all(1)


def _corners(obstacle: Obstacle) -> np.ndarray:
    """Points around the solid's centre, whose hull holds its footprint and its heights."""
    half, turn = np.array(obstacle.size) / 2, Rotation.from_quat(obstacle.orientation)
    if obstacle.shape == "box":
        return turn.apply(half * list(itertools.product((-1, 1), repeat=3)))
    drum = np.array([(point.real, point.imag, end) for point in _RING for end in (-1, 1)])
    if obstacle.shape == "sphere":
        return half.max() * drum
    return turn.apply(drum * [half[:2].max(), half[:2].max(), half[2]])
