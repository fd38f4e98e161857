"""The parts of a 3D scene: lines, dots, obstacles, the task, a floor, and any robot's meshes."""

import itertools
from collections import deque
from collections.abc import Collection
from typing import Any

import mujoco
import numpy as np
import trimesh
from viser import GridHandle, SceneApi

from zs_robot.console.context import Context
from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros.sender import is_ours
from zs_robot.tasks.types import Path

Colour = tuple[int, int, int]

NO_POINTS = np.empty((0, 3))
BLUE, WHITE, GREEN, RED = (77, 171, 247), (240, 240, 240), (81, 207, 102), (255, 90, 90)
GREY = (134, 142, 150)
_OURS, _OTHERS = (240, 150, 60), (150, 155, 165)
LEGEND = {
    "Where it has been": BLUE,
    "Where it expects to go": WHITE,
    "The goal, or the path": GREEN,
    "Obstacle": _OURS,
}
"""What the colours of `Trail`, `TaskMarkers` and `Solids` mean."""
_AXES = {"x": (224, 108, 96), "y": (120, 190, 120), "z": (110, 140, 230)}
_MAX_POINTS, _TRAIL_POINTS = 20_000, 300
_GEOM = mujoco.mjtGeom
_CREASE = np.radians(35)  # edges sharper than this are not smoothed over


class Line:
    """A strip through points (n, 3), `width` pixels wide."""

    def __init__(self, scene: SceneApi, name: str, colour: Colour, width: float) -> None:
        self._handle = scene.add_line_segments(
            name, np.zeros((1, 2, 3)), colour, thickness=width, thickness_units="screen"
        )
        self.show(NO_POINTS)

    def show(self, points: np.ndarray) -> None:
        """Replace the points."""
        points = _drawable(points)
        self._handle.visible = len(points) > 1
        if len(points) > 1:
            self._handle.points = np.stack([points[:-1], points[1:]], 1)


class Trail:
    """The line of a point's last positions, which are `spacing` metres apart."""

    def __init__(self, scene: SceneApi, name: str, spacing: float) -> None:
        self._line, self._spacing = Line(scene, name, BLUE, 2.5), spacing
        self._points: deque[np.ndarray] = deque(maxlen=_TRAIL_POINTS)

    def extend(self, point: np.ndarray) -> None:
        """Add the present position."""
        if not self._points or np.linalg.norm(point - self._points[-1]) > self._spacing:
            self._points.append(point)
            self._line.show(np.array(self._points))


class Dots:
    """Points (n, 3), `size` metres across."""

    def __init__(self, scene: SceneApi, name: str, colour: Colour, size: float) -> None:
        self._handle = scene.add_point_cloud(
            name, NO_POINTS, colour, point_size=size, point_shape="circle", precision="float32"
        )

    def show(self, points: np.ndarray) -> None:
        """Replace the points."""
        self._handle.points = _drawable(points)


class Solids:
    """Obstacles: orange if an operator has placed them, and else grey."""

    def __init__(self, scene: SceneApi, name: str) -> None:
        self._scene, self._names = scene, (f"{name}/{count}" for count in itertools.count())
        self._drawn: dict[Obstacle, Any] = {}

    def show(self, obstacles: Collection[Obstacle]) -> dict[Obstacle, Any]:
        """Replace the obstacles, and return viser's handle of each new one."""
        for obstacle in self._drawn.keys() - set(obstacles):
            self._drawn.pop(obstacle).remove()
        new = {one: self._draw(one) for one in obstacles if one not in self._drawn}
        self._drawn |= new
        return new

    def _draw(self, obstacle: Obstacle) -> Any:
        name, (x, y, z) = next(self._names), obstacle.size
        look: dict[str, Any] = {
            "color": _OURS if is_ours(obstacle) else _OTHERS,
            "position": obstacle.position,
            "wxyz": np.roll(obstacle.orientation, 1),
        }
        if obstacle.shape == "box":
            return self._scene.add_box(name, dimensions=(x, y, z), **look)
        if obstacle.shape == "sphere":
            return self._scene.add_icosphere(name, max(x, y, z) / 2, **look)
        return self._scene.add_cylinder(name, max(x, y) / 2, z, **look)


class TaskMarkers:
    """The task's path and the runtime's markers, drawn `lift` metres higher than they are."""

    def __init__(self, context: Context, name: str, dot_size: float, lift: float) -> None:
        self._context, self._lift, scene = context, np.array([0, 0, lift]), context.server.scene
        self._predicted = Line(scene, f"{name}/predicted_path", WHITE, 3.5)
        self._path = Line(scene, f"{name}/path", GREEN, 2.0)
        self._best = Dots(scene, f"{name}/best_points", GREEN, dot_size)

    def refresh(self) -> None:
        """Draw those of the task in force."""
        subscribers = self._context.subscribers
        markers = subscribers.markers if subscribers.has_task else {}
        task = self._context.active.task if subscribers.has_task else None
        self._predicted.show(markers.get("predicted_path", NO_POINTS) + self._lift)
        self._best.show(markers.get("best_points", NO_POINTS) + self._lift)
        self._path.show(task.positions + self._lift if isinstance(task, Path) else NO_POINTS)


class Cameras:
    """The cameras of the open pages. From `offset` (3,), in metres, the scene fills a wide one."""

    def __init__(self, context: Context, offset: np.ndarray, centre: np.ndarray) -> None:
        self._context, self._offset = context, offset
        self._framings: dict[int, tuple[float, ...]] = {}
        self._place(context.server.initial_camera, 1.0, centre)

    def aim(self, centre: np.ndarray) -> None:
        """Set a page's camera when the page opens or is resized, or the centre moves."""
        if self._context.actions.drag.target is not None:  # the pointer would jump
            return
        earlier, self._framings = self._framings, {}
        for client_id, client in self._context.server.get_clients().items():
            tallness = client.camera.image_height / max(client.camera.image_width, 1)
            distance = round(min(max(1.1 * tallness, 1), 3), 1)
            self._framings[client_id] = (distance, *centre)
            if self._framings[client_id] != earlier.get(client_id):
                self._place(client.camera, distance, centre)

    def _place(self, camera: Any, distance: float, centre: np.ndarray) -> None:
        camera.fov = np.radians(45)
        camera.position, camera.look_at = centre + distance * self._offset, centre


def _drawable(points: np.ndarray) -> np.ndarray:
    few = points[:: 1 + len(points) // _MAX_POINTS]
    return few[(np.abs(few) < 1e6).all(1)].astype(np.float32)


class RobotMeshes:
    """A MuJoCo model in the scene: a frame for each body, and a mesh for each geom."""

    def __init__(self, scene: SceneApi, model: mujoco.MjModel, name: str = "/robot") -> None:
        self._frames = [
            scene.add_frame(f"{name}/{body}", show_axes=False) for body in range(model.nbody)
        ]
        for geom in map(model.geom, range(model.ngeom)):
            material = geom.matid[0]
            rgba = geom.rgba if material < 0 else model.mat_rgba[material]
            if rgba[3] and (mesh := _mesh(model, geom)):
                smooth = trimesh.graph.smooth_shade(mesh, _CREASE, facet_minarea=None)
                red, green, blue = (255 * rgba[:3]).astype(int).tolist()
                scene.add_mesh_simple(
                    f"{name}/{geom.bodyid[0]}/{geom.id}",
                    smooth.vertices,
                    smooth.faces,
                    color=(red, green, blue),
                    position=geom.pos,
                    wxyz=geom.quat,
                    cast_shadow=False,
                    receive_shadow=False,
                )

    def pose(self, data: mujoco.MjData) -> None:
        """Move the bodies. Rounding keeps a robot at rest from being drawn again and again."""
        for frame, position, turn in zip(self._frames, data.xpos, data.xquat, strict=True):
            frame.position, frame.wxyz = position.round(4), turn.round(4)


def disc(radius: float) -> tuple[np.ndarray, np.ndarray]:
    """A disc's vertices and faces. It is flat: viser would outline a solid under the pointer."""
    rim = np.arange(96)
    points = radius * np.exp(2j * np.pi * rim / len(rim))
    faces = np.column_stack([0 * rim, rim, rim + 1])[1:-1]
    return np.column_stack([points.real, points.imag, 0 * rim]), faces


def add_floor(scene: SceneApi, radius: float, cell: float) -> GridHandle:
    """Add a square grid that covers a radius. Lengths are in metres."""
    side = 2 * cell * np.ceil(radius / cell)
    return scene.add_grid(
        "/floor",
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


def add_axes(scene: SceneApi, name: str, axes: str, length: float, lift: float) -> None:
    """Add the axes of the tasks' frame, each labelled with its name and length in metres."""
    origin, length = np.array([0, 0, lift]), float(f"{length:.1g}")
    for axis, direction in zip(axes, np.eye(3), strict=False):
        end = origin + length * direction
        Line(scene, f"{name}/{axis}", _AXES[axis], 1.5).show(np.array([origin, end]))
        scene.add_label(f"{name}/{axis}/label", f"{axis} = {length:g} m", position=end)


def _mesh(model: mujoco.MjModel, geom: mujoco._structs._MjModelGeomViews) -> trimesh.Trimesh | None:
    """A geom's mesh, or None for a plane or a height field."""
    size, make = geom.size, trimesh.creation
    match _GEOM(geom.type[0]):
        case _GEOM.mjGEOM_SPHERE:
            return make.icosphere(2, size[0])
        case _GEOM.mjGEOM_ELLIPSOID:
            ball = make.icosphere(3)
            return trimesh.Trimesh(ball.vertices * size, ball.faces)
        case _GEOM.mjGEOM_CAPSULE:
            return make.capsule(2 * size[1], size[0], count=[16, 16])
        case _GEOM.mjGEOM_CYLINDER:
            return make.cylinder(size[0], 2 * size[1])
        case _GEOM.mjGEOM_BOX:
            return make.box(2 * size)
        case _GEOM.mjGEOM_MESH:
            mesh = model.mesh(geom.dataid[0])
            return trimesh.Trimesh(
                model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]],
                model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]],
            )
    return None
