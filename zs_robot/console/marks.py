"""Lines and dots in the scene, whose points come and go."""

import numpy as np
from viser import SceneApi

Colour = tuple[int, int, int]

NOWHERE = np.empty((0, 3))
_MOST = 20_000  # points drawn of one mark


class Line:
    """A strip through points (n, 3), `width` pixels wide."""

    def __init__(self, scene: SceneApi, name: str, colour: Colour, width: float) -> None:
        self._handle = scene.add_line_segments(
            name, np.zeros((1, 2, 3)), colour, thickness=width, thickness_units="screen"
        )
        self.show(NOWHERE)

    def show(self, points: np.ndarray) -> None:
        """Replace the points."""
        points = _drawable(points)
        self._handle.visible = len(points) > 1
        if len(points) > 1:
            self._handle.points = np.stack([points[:-1], points[1:]], 1)


class Dots:
    """Points (n, 3), `size` metres across."""

    def __init__(self, scene: SceneApi, name: str, colour: Colour, size: float) -> None:
        self._handle = scene.add_point_cloud(
            name, NOWHERE, colour, point_size=size, point_shape="circle", precision="float32"
        )

    def show(self, points: np.ndarray) -> None:
        """Replace the points."""
        self._handle.points = _drawable(points)


def _drawable(points: np.ndarray) -> np.ndarray:
    few = points[:: 1 + len(points) // _MOST]
    return few[(np.abs(few) < 1e6).all(1)].astype(np.float32)
