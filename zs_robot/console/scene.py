"""The scene: the robot on its table or floor, where it has been, and where it is going."""

import contextlib
from collections import deque
from typing import Any

import numpy as np
from viser import GridHandle

from zs_robot.console.bodies import BaseBody, Body
from zs_robot.console.context import Context
from zs_robot.console.heatmap import Square
from zs_robot.console.marks import NOWHERE, Dots, Line
from zs_robot.console.robot_view import Figure
from zs_robot.errors import InputError
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.ros.messages import map_from_grid
from zs_robot.tasks.types import Path

_TRAIL_POINTS, _TRAIL_STEP = 300, 0.008  # of the extent
_MAP_POINTS = 140  # along each side
_BLUE, _WHITE, _GREEN, _RED = (77, 171, 247), (240, 240, 240), (81, 207, 102), (255, 90, 90)


class SceneView:
    """It only shows, and takes no input."""

    def __init__(self, desk: Context) -> None:
        self._desk, scene, body = desk, desk.server.scene, desk.body
        scene.configure_default_lights(cast_shadow=False)
        self._figure = Figure(scene, body.model)
        self._ground = body.robot.description.table_height if isinstance(body.robot, Arm) else 0.0
        self._floor = _add_floor(desk)
        size = body.extent / (2 if body.flat else 1)
        self._lift = np.array([0, 0, 0.02 * body.flat])  # clear of the floor
        self._trail: deque[np.ndarray] = deque(maxlen=_TRAIL_POINTS)
        self._trail_line = Line(scene, "/trail", _BLUE, 2.5)
        self._predicted = Line(scene, "/predicted_path", _WHITE, 3.5)
        self._plumb = Line(scene, "/plumb_line", (134, 142, 150), 1.0)
        self._path = Line(scene, "/path", _GREEN, 2.0)
        self._best = Dots(scene, "/best_points", _GREEN, 0.03 * size)
        self._keep_outs = Dots(scene, "/keep_outs", _RED, 0.009 * size)
        self._returns = Dots(scene, "/scan", (255, 212, 59), 0.015 * size)
        self._walls = Dots(scene, "/walls", (222, 226, 230), 0.02 * size)
        self._costs = Dots(scene, "/reward_map", (134, 142, 150), 0.012 * size)
        if isinstance(body, BaseBody):
            Line(scene, "/robot/1/outline", _WHITE, 2.0).show(_outline(body) + self._lift)
        self._scan = self._grid = None
        self._mapped = body.centre
        self._views: dict[int, tuple[float, ...]] = {}
        _setpoint(desk.server.initial_camera, body, distance=1.0)

    def refresh(self) -> None:
        """Draw what has changed."""
        body, watch, asked = self._desk.body, self._desk.watch, self._desk.asked
        if self._desk.inbox.drag.target is None:  # or else the pointer would leap over the scene
            self._setpoint_cameras()
        self._floor.position = np.append(body.centre[:2].round(), self._ground - body.extent / 500)
        self._figure.pose(body.data)
        self._plumb.show(np.array([body.point, [*body.point[:2], self._ground]]).round(3))
        step = np.linalg.norm(body.point - self._trail[-1]) if self._trail else np.inf
        if body.heard and step > _TRAIL_STEP * body.extent:
            self._trail.append(body.point)
            self._trail_line.show(np.array(self._trail) + self._lift)
        markers = watch.markers if watch.has_task else {}
        self._predicted.show(markers.get("predicted_path", NOWHERE) + self._lift)
        self._best.show(markers.get("best_points", NOWHERE) + self._lift)
        path = asked.task if watch.has_task else None
        self._path.show(path.positions + self._lift if isinstance(path, Path) else NOWHERE)
        overlay = asked.overlay
        self._keep_outs.show(
            overlay.positions[overlay.rewards < 0] + self._lift if overlay else NOWHERE
        )
        if isinstance(body, BaseBody):
            self._draw_surroundings(body, watch.scan, watch.reward_map)

    def _setpoint_cameras(self) -> None:
        """Set each page's when it opens or changes shape, and when a base has driven out of it."""
        body, earlier, self._views = self._desk.body, self._views, {}
        for number, client in self._desk.server.get_clients().items():
            tallness = client.camera.image_height / max(client.camera.image_width, 1)
            distance = round(min(max(1.1 * tallness, 1), 3), 1)
            self._views[number] = (distance, *body.centre)
            if self._views[number] != earlier.get(number):
                _setpoint(client.camera, body, distance)

    def _draw_surroundings(self, body: BaseBody, scan: Any, grid: Any) -> None:
        """The runtime says why it refuses either."""
        with contextlib.suppress(InputError):
            if scan is not self._scan:
                self._scan = scan
                self._returns.show(body.returns(scan))
        with contextlib.suppress(InputError):
            if grid is not self._grid or (grid and body.centre is not self._mapped):
                self._grid, self._mapped = grid, body.centre
                costs = map_from_grid(grid, body.frames.place(grid.header))
                points = Square(body.centre, 2 * body.extent).grid(_MAP_POINTS)
                self._walls.show(costs.walls.data + self._lift if costs else NOWHERE)
                self._costs.show(points[costs.costs(points) > 0] + self._lift if costs else NOWHERE)


def _add_floor(desk: Context) -> GridHandle:
    scene, body = desk.server.scene, desk.body
    cell = 0.5 if body.flat else 0.1 if body.extent > 0.5 else 0.05
    side = 2 * cell * np.ceil((8 if body.flat else 1.05) * body.extent / cell)
    return scene.add_grid(
        "/ground",
        side,
        side,
        cell_size=cell,
        section_size=side / 2,
        cell_color=(74, 79, 90),
        section_color=(104, 111, 126),
        plane_color=(42, 45, 52),
        plane_opacity=1.0,
        shadow_opacity=0.0,
    )


def _outline(body: BaseBody) -> np.ndarray:
    """A drop that points ahead, for a robot that is small beside its room."""
    rim = (
        1.3
        * body.radius
        * np.array([1.6, *np.exp(1j * np.linspace(0.9, 2 * np.pi - 0.9, 24)), 1.6])
    )
    return np.column_stack([rim.real, rim.imag, 0 * rim.real])


def _setpoint(camera: Any, body: Body, distance: float) -> None:
    """At a `distance` of 1, the whole space fits a wide window."""
    away = np.array([-0.25, -1.45, 1.75] if body.flat else [2.0, -1.0, 1.35])
    camera.fov = np.radians(45)
    camera.position = body.centre + body.extent * away * distance
    camera.look_at = body.centre + body.extent * np.array([0, 0, 0 if body.flat else 0.05])
