"""The level sheet on which an operator draws, and on which the heat map lies."""

from collections.abc import Callable
from typing import Any

import numpy as np

from zs_robot.console.desk import Desk
from zs_robot.console.marks import NOWHERE, Line

_STEP = 0.01  # of the extent, between the points of a stroke
_FLOOR = 100.0  # m


class Sheet:
    """While `pen` is set, a drag on the sheet draws, and does not turn the camera."""

    def __init__(self, desk: Desk) -> None:
        self.pen: Callable[[np.ndarray], None] | None = None
        """Is given each finished stroke (n, 3). A click is a stroke of one point."""
        self._desk, body, scene = desk, desk.body, desk.server.scene
        lowest, highest = body.survey(2000)[:, 2].min(), body.centre[2] + 0.9 * body.extent
        self._height: Any = desk.server.gui.add_slider(
            "Height (m)",
            min=0 if body.flat else float(np.ceil(100 * lowest) / 100),
            max=round(float(highest), 2),
            step=0.01,
            initial_value=0 if body.flat else round(float(0.7 * lowest + 0.3 * highest), 2),
            marks=(),
            visible=not body.flat,
            hint="Of the sheet that you draw on, and of the heat maps",
        )
        self._surface = scene.add_mesh_simple(
            "/sheet",
            *_disc(_FLOOR if body.flat else body.extent),
            color=(120, 150, 200),
            opacity=0.0 if body.flat else 0.12,
            cast_shadow=False,
            receive_shadow=False,
        )
        self._surface.on_drag(desk.later(self._on_drag))
        self._surface.on_click(desk.later(self._on_click))
        self._ink = Line(scene, "/stroke", (255, 255, 255), 5.0)
        self._stroke: list[np.ndarray] = []
        self._followed = b""

    @property
    def height(self) -> float:
        """Of the sheet, in metres."""
        return float(self._height.value)

    def refresh(self) -> None:
        """Unless someone is drawing on it, the sheet moves to where each new task is done."""
        desk, best = self._desk, self._desk.watch.markers.get("best_points", NOWHERE)
        if not (self.pen or desk.body.flat) and len(best) and best.tobytes() != self._followed:
            self._followed = best.tobytes()
            self._height.value = round(
                float(best[0, 2].clip(self._height.min, self._height.max)), 2
            )
        self._surface.visible = self.pen is not None
        self._surface.position = np.array([*desk.body.centre[:2], self.height - 1e-3])

    def _on_click(self, event: Any) -> None:
        point = self._hit(np.array(event.ray_origin), np.array(event.ray_direction))
        if self.pen and point is not None:
            self.pen(point[None])

    def _on_drag(self, event: Any) -> None:
        eye, step = event.client.camera.position, _STEP * self._desk.body.extent
        if event.phase == "start":
            self._stroke = [np.array([*event.start_position[:2], self.height])]
        point = self._hit(eye, event.end_position - eye)
        if self._stroke and point is not None:
            last = self._stroke[-1]
            count = int(np.linalg.norm(point - last) / step)
            self._stroke.extend(np.linspace(last, point, count + 1)[1:])
        stroke = np.reshape(self._stroke, (-1, 3))
        self._ink.show(NOWHERE if event.phase == "end" else stroke)
        if event.phase == "end" and self.pen and self._stroke:
            self._stroke = []
            self.pen(stroke)

    def _hit(self, origin: np.ndarray, direction: np.ndarray) -> np.ndarray | None:
        """Where a ray meets the sheet, unless that is far towards the horizon."""
        if direction[2] * (self.height - origin[2]) <= 0:
            return None
        point = origin + direction * (self.height - origin[2]) / direction[2]
        body = self._desk.body
        return point if np.linalg.norm(point - body.centre) < 4 * body.extent else None


def _disc(radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces. It has only a top: viser would outline a solid under the pointer."""
    rim = np.arange(96)
    points = radius * np.exp(2j * np.pi * rim / len(rim))
    faces = np.column_stack([0 * rim, rim, rim + 1])[1:-1]
    return np.column_stack([points.real, points.imag, 0 * rim]), faces
