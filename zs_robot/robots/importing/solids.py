"""The shapes of a link, in its frame."""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_SIDES = 32


def transform(shift: ArrayLike = (0, 0, 0), turn: np.ndarray | None = None) -> np.ndarray:
    """The matrix (4, 4) that turns by `turn` (3, 3) and then shifts."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.eye(3) if turn is None else turn, shift
    return matrix


def moved(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Points (..., 3) under a transform (4, 4)."""
    return points @ pose[:3, :3].T + pose[:3, 3]


@dataclass(frozen=True)
class Primitive:
    """A solid as MuJoCo gives it: by radii and half lengths, along z."""

    kind: Literal["box", "sphere", "ellipsoid", "cylinder", "capsule"]
    size: tuple[float, ...]
    pose: np.ndarray

    @property
    def points(self) -> np.ndarray:
        """Points (n, 3) whose convex hull encloses the solid."""
        stretch = 1 / np.cos(np.pi / _SIDES)
        angles = np.linspace(0, 2 * np.pi, _SIDES, endpoint=False)
        ring = stretch * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        ball = stretch * np.vstack([np.cos(a) * ring + [0, 0, np.sin(a)] for a in angles])
        if self.kind == "box":
            points = CORNERS * self.size
        elif self.kind in ("sphere", "ellipsoid"):
            points = ball * self.size
        else:
            radius, half = self.size
            end = radius * (ring if self.kind == "cylinder" else ball)
            points = np.vstack([end + np.array([0, 0, side * half]) for side in (-1, 1)])
        return moved(points, self.pose)


@dataclass(frozen=True)
class Mesh:
    """A surface, which need be neither closed nor convex."""

    triangles: np.ndarray
    """(n, 3, 3) the corners of each triangle."""

    @property
    def points(self) -> np.ndarray:
        """The vertices (n, 3)."""
        return self.triangles.reshape(-1, 3)


Solid = Primitive | Mesh
