"""The level sheet on which an operator draws, and on which the heat map lies."""

from collections.abc import Callable
from typing import Any

import numpy as np

from zs_robot.console.context import Context
from zs_robot.console.fields import SliderField
from zs_robot.console.marks import NOWHERE, Line

_STEP = 0.01  # of the extent, between the points of a stroke
_BLUE = (120, 150, 200)


class Sheet:
    """While `pen` is set, a drag on the sheet draws, and any other drag turns the camera."""

    def __init__(self, desk: Context) -> None:
        self.pen: Callable[[np.ndarray], None] | None = None
        """Is given each finished stroke (n, 3). A click is a stroke of one point."""
        self.trace: Callable[[np.ndarray], np.ndarray] = np.asarray
        """Gives the points that the pen will send for a stroke, which are those shown."""
        self._desk, body, scene = desk, desk.body, desk.server.scene
        self._height = None if body.flat else _add_height(desk)
        vertices, faces = _disc(body.extent)
        self._surface = scene.add_mesh_simple(
            "/sheet",
            vertices,
            faces,
            color=_BLUE,
            opacity=0.12,
            cast_shadow=False,
            receive_shadow=False,
        )
        Line(scene, "/sheet/rim", _BLUE, 2.0).show(np.vstack([vertices, vertices[:1]]))
        self._surface.on_drag(desk.later(self._on_drag, after_reply=True))
        self._surface.on_click(desk.later(self._on_click, after_reply=True))
        self._ink = Line(scene, "/stroke", (255, 255, 255), 5.0)
        self._stroke: list[np.ndarray] = []
        self._followed = b""

    @property
    def height(self) -> float:
        """Of the sheet, in metres."""
        return self._height.slider.value if self._height else 0.0

    def refresh(self) -> None:
        """Unless someone is drawing on it, the sheet moves to where each new task is done."""
        desk, best = self._desk, self._desk.watch.markers.get("best_points", NOWHERE)
        if self._height and not self.pen and len(best) and best.tobytes() != self._followed:
            self._followed, slider = best.tobytes(), self._height.slider
            self._height.show(round(float(best[0, 2].clip(slider.min, slider.max)), 2))
        if self._stroke and desk.inbox.drag.target is not self._surface:
            self._lift_pen()
        self._surface.visible = self.pen is not None
        self._surface.position = np.array([*desk.body.centre[:2], self.height - 1e-3])

    def _on_click(self, event: Any) -> None:
        point = self._hit(np.array(event.ray_origin), np.array(event.ray_direction))
        if self.pen and point is not None:
            self.pen(point[None])

    def _on_drag(self, event: Any) -> None:
        eye, step = event.client.camera.position, _STEP * self._desk.body.extent
        if event.phase == "start":
            self._stroke = [np.array([*event.start_position[:2], self._typed_height()])]
        point = self._hit(eye, event.end_position - eye)
        if not (self._stroke and self.pen):
            return
        if point is not None:
            last = self._stroke[-1]
            count = int(np.linalg.norm(point - last) / step)
            self._stroke.extend(np.linspace(last, point, count + 1)[1:])
        stroke = np.array(self._stroke)
        self._ink.show(self.trace(stroke))
        if event.phase == "end":
            self._lift_pen()
            self.pen(stroke)

    def _lift_pen(self) -> None:
        self._stroke = []
        self._ink.show(NOWHERE)

    def _typed_height(self) -> float:
        return self._height.read() if self._height else 0.0

    def _hit(self, origin: np.ndarray, direction: np.ndarray) -> np.ndarray | None:
        """Where a ray meets the sheet's plane, unless that is far towards the horizon."""
        rise = self._typed_height() - origin[2]
        if direction[2] * rise <= 0:
            return None
        point = origin + direction * rise / direction[2]
        body = self._desk.body
        return point if np.linalg.norm(point - body.centre) < 4 * body.extent else None


def _add_height(desk: Context) -> SliderField:
    body = desk.body
    lowest = float(np.ceil(100 * body.survey(2000)[:, 2].min()) / 100)
    highest = round(float(body.centre[2] + 0.9 * body.extent), 2)
    usual, hint = (
        0.7 * lowest + 0.3 * highest,
        "Of the sheet that you draw on, and of the heat maps",
    )
    return SliderField(desk, "Height (m)", round(usual, 2), (lowest, highest), 0.01, hint)


def _disc(radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces. It has only a top: viser would outline a solid under the pointer."""
    rim = np.arange(96)
    points = radius * np.exp(2j * np.pi * rim / len(rim))
    faces = np.column_stack([0 * rim, rim, rim + 1])[1:-1]
    return np.column_stack([points.real, points.imag, 0 * rim]), faces
