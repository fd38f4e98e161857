"""Rotations, polylines, and poses on the floor: x, y and heading, with points at z = 0."""

import math

import numpy as np

from zs_robot.arrays import Array
from zs_robot.errors import InputError

_LEVEL = math.cos(math.radians(10))


def wrapped(angles: Array) -> Array:
    """The angles, wrapped to [−π, π)."""
    return (angles + math.pi) % (2 * math.pi) - math.pi


def axes_at(heading: float) -> np.ndarray:
    """The axes (3, 3) of a base with this heading, as columns."""
    cosine, sine = math.cos(heading), math.sin(heading)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def heading_of(axes: np.ndarray) -> float:
    """The yaw of a rotation matrix (3, 3), in radians."""
    return math.atan2(axes[1, 0], axes[0, 0])


def level_heading(axes: np.ndarray, what: str) -> float:
    """The yaw of a rotation matrix that must be about level. An error names `what`."""
    if axes[2, 2] < _LEVEL:
        raise InputError(f"{what} is tilted: a base can only turn about the vertical")
    return heading_of(axes)


def point_at(pose: np.ndarray) -> np.ndarray:
    """The point (..., 3) under each pose (..., 3)."""
    return pose * [1, 1, 0]


def moved(poses: np.ndarray, arcs: np.ndarray) -> np.ndarray:
    """Poses (..., 3) after arcs (..., 2), each a length and a turn."""
    length, turn = arcs[..., 0], arcs[..., 1]
    mean_heading = poses[..., 2] + turn / 2
    return poses + np.stack(
        [length * np.cos(mean_heading), length * np.sin(mean_heading), turn], -1
    )


def seen_from(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points (..., 3) in the frame of a base at `pose`."""
    return (points - point_at(pose)) @ axes_at(pose[2])


def placed_by(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points (..., 3) in the world, from the frame of a base at `pose`."""
    return points @ axes_at(pose[2]).T + point_at(pose)


class Polyline:
    """Straight lines through points (n, 3), measured by the distance along them.

    Each line counts as at least its entry of `min_steps` (n - 1,) long.
    """

    def __init__(self, points: np.ndarray, min_steps: np.ndarray | float = 0.0) -> None:
        self._points = points
        steps = np.maximum(np.linalg.norm(np.diff(points, axis=0), axis=1), min_steps)
        self._distances = np.concatenate([[0], steps.cumsum()])
        self.length = float(self._distances[-1])

    def at(self, distances: np.ndarray | float) -> np.ndarray:
        """The points (..., 3) at these distances along the line, clamped to its ends."""
        return np.stack(
            [np.interp(distances, self._distances, axis) for axis in self._points.T], -1
        )


def angles_between(orientations: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The angles in radians between rotation matrices (..., 3, 3) and `axes` (3, 3)."""
    return np.arccos((((orientations * axes).sum((-2, -1)) - 1) / 2).clip(-1, 1))
