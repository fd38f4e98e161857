"""The parts of a 3D scene: lines, dots, a floor, and any robot's meshes."""

from collections import deque

import mujoco
import numpy as np
import trimesh
from viser import GridHandle, SceneApi

Colour = tuple[int, int, int]

NO_POINTS = np.empty((0, 3))
BLUE, WHITE, GREEN, RED = (77, 171, 247), (240, 240, 240), (81, 207, 102), (255, 90, 90)
GREY = (134, 142, 150)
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


def _drawable(points: np.ndarray) -> np.ndarray:
    few = points[:: 1 + len(points) // _MAX_POINTS]
    return few[(np.abs(few) < 1e6).all(1)].astype(np.float32)


class RobotMeshes:
    """A MuJoCo model in the scene: a frame for each body, and a mesh for each geom."""

    def __init__(self, scene: SceneApi, model: mujoco.MjModel, shadows: bool = False) -> None:
        self._frames = [
            scene.add_frame(f"/robot/{body}", show_axes=False) for body in range(model.nbody)
        ]
        for geom in map(model.geom, range(model.ngeom)):
            material = geom.matid[0]
            rgba = geom.rgba if material < 0 else model.mat_rgba[material]
            if rgba[3] and (mesh := _mesh(model, geom)):
                smooth = trimesh.graph.smooth_shade(mesh, _CREASE, facet_minarea=None)
                red, green, blue = (255 * rgba[:3]).astype(int).tolist()
                scene.add_mesh_simple(
                    f"/robot/{geom.bodyid[0]}/{geom.id}",
                    smooth.vertices,
                    smooth.faces,
                    color=(red, green, blue),
                    position=geom.pos,
                    wxyz=geom.quat,
                    cast_shadow=shadows,
                    receive_shadow=False,
                )

    def pose(self, data: mujoco.MjData) -> None:
        """Move the bodies. Rounding keeps a robot at rest from being drawn again and again."""
        for frame, position, turn in zip(self._frames, data.xpos, data.xquat, strict=True):
            frame.position, frame.wxyz = position.round(4), turn.round(4)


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
