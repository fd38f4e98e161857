"""Any robot in the scene, drawn from its MuJoCo model."""

import mujoco
import numpy as np
import trimesh
from viser import SceneApi

_KINDS = mujoco.mjtGeom
_CREASE = np.radians(35)  # edges sharper than this are not smoothed over


class Figure:
    """A frame for each body, holding a mesh for each of its shapes."""

    def __init__(self, scene: SceneApi, model: mujoco.MjModel) -> None:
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
                    cast_shadow=False,
                    receive_shadow=False,
                )

    def pose(self, data: mujoco.MjData) -> None:
        """Move the bodies. Rounding keeps a robot at rest from being drawn again and again."""
        for frame, position, turn in zip(self._frames, data.xpos, data.xquat, strict=True):
            frame.position, frame.wxyz = position.round(4), turn.round(4)


def _mesh(model: mujoco.MjModel, geom: mujoco._structs._MjModelGeomViews) -> trimesh.Trimesh | None:
    """Planes are left to the stage."""
    size, make = geom.size, trimesh.creation
    match _KINDS(geom.type[0]):
        case _KINDS.mjGEOM_SPHERE:
            return make.icosphere(2, size[0])
        case _KINDS.mjGEOM_ELLIPSOID:
            ball = make.icosphere(3)
            return trimesh.Trimesh(ball.vertices * size, ball.faces)
        case _KINDS.mjGEOM_CAPSULE:
            return make.capsule(2 * size[1], size[0], count=[16, 16])
        case _KINDS.mjGEOM_CYLINDER:
            return make.cylinder(size[0], 2 * size[1])
        case _KINDS.mjGEOM_BOX:
            return make.box(2 * size)
        case _KINDS.mjGEOM_MESH:
            mesh = model.mesh(geom.dataid[0])
            return trimesh.Trimesh(
                model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]],
                model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]],
            )
    return None
