"""Reads an MJCF. MuJoCo itself resolves its includes, defaults and meshes."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.robots.importing.solids import Mesh, Primitive, Solid, moved, transform
from zs_robot.robots.importing.tree import Inertia, Joint, Link, Mimic, Tree

_SIZES = {"box": 3, "sphere": 1, "ellipsoid": 3, "cylinder": 2, "capsule": 2}


def read_mjcf(path: Path, tip: str, note: Callable[[str], None]) -> Tree:
    """The tree of an MJCF's bodies and sites. A site named `tip` displaces a body of that name."""
    model, links = _compiled(path), dict[str, Link]()
    names = [model.body(index).name or f"body {index}" for index in range(model.nbody)]
    sites = [model.site(index) for index in range(model.nsite)]
    if tip in names[1:] and any(site.name == tip for site in sites):
        names[names.index(tip)] = f"{tip} body"
    for index, name in enumerate(names):
        parent = names[model.body_parentid[index]] if index else None
        links |= {link.name: link for link in _links(model, index, name, parent, note)}
    for site in sites:
        if site.name and site.name not in links:
            links[site.name] = Link(site.name, names[site.bodyid[0]], _pose(site))
    name = model.names[: model.names.index(0)].decode()
    loops = bool((model.eq_type == mujoco.mjtEq.mjEQ_CONNECT).any())
    return Tree(path.stem if name == "MuJoCo Model" else name, links, _floor(model), loops)


def _compiled(path: Path) -> mujoco.MjModel:
    try:
        if path.suffix == ".xml":
            spec = mujoco.MjSpec.from_file(str(path))
        else:  # MuJoCo opens no other name, but includes any
            include = f"<include file={quoteattr(str(path.absolute()))}/>"
            spec = mujoco.MjSpec.from_string(f"<mujoco>{include}</mujoco>")
            spec.modelfiledir = str(path.absolute().parent)
        spec.compiler.boundmass = spec.compiler.boundinertia = 1e-9
        spec.compiler.balanceinertia = True
        spec.compiler.fusestatic = spec.compiler.discardvisual = False
        return spec.compile()
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"mend what MuJoCo refuses, or supply what it misses: {reason}") from None


def _links(
    model: mujoco.MjModel, index: int, name: str, parent: str | None, note: Callable[[str], None]
) -> Iterator[Link]:
    """A body with several joints becomes a link for each."""
    body = model.body(index)
    origin, joint = _pose(body), None
    for number in np.flatnonzero(model.jnt_bodyid == index).tolist():
        if joint:
            yield Link(f"{name} at {joint.name}", parent, origin, joint)
            parent, origin = f"{name} at {joint.name}", np.eye(4)
        joint = _joint(model, number)
        if joint.kind != "free":
            origin = origin @ joint.motion(-model.joint(number).qpos0[0])
    solids = functools.partial(_solids, model, index, name, note)
    inertia = Inertia(_transform(body.ipos, body.iquat), np.diag(body.inertia))
    yield Link(name, parent, origin, joint, body.mass[0], solids, lambda: inertia)


def _joint(model: mujoco.MjModel, index: int) -> Joint:
    joint, types = model.joint(index), mujoco.mjtJoint
    kind: Any = {
        int(types.mjJNT_SLIDE): "prismatic",
        int(types.mjJNT_HINGE): "revolute" if joint.limited[0] else "continuous",
    }.get(joint.type[0], "free")
    driving = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (
        model.actuator_trnid[:, 0] == index
    )
    motors = (model.actuator_biastype == mujoco.mjtBias.mjBIAS_NONE) & ~model.actuator_forcelimited
    commanded = model.actuator_ctrlrange * model.actuator_gainprm[:, :1]
    ranges = np.where(motors[:, None], commanded, model.actuator_forcerange)
    forces = np.abs(ranges[driving] * model.actuator_gear[driving, :1])
    return Joint(
        _joint_name(model, index),
        kind,
        np.array(joint.axis),
        np.array(joint.pos),
        range=(joint.range[0], joint.range[1]) if joint.limited[0] else None,
        effort=float(model.jnt_actfrcrange[index, 1] or forces.max(initial=0)) or None,
        mimic=_mimic(model, index),
    )


def _joint_name(model: mujoco.MjModel, index: int) -> str:
    return model.joint(index).name or f"joint_{index + 1}"


def _mimic(model: mujoco.MjModel, index: int) -> Mimic | None:
    ties = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & (model.eq_obj1id == index)
    for tie in np.flatnonzero(ties & (model.eq_obj2id >= 0) & model.eq_active0):
        leader = model.eq_obj2id[tie]
        rise = np.polynomial.Polynomial([-model.joint(leader).qpos0[0], 1])
        curve = np.polynomial.Polynomial(model.eq_data[tie, :5])(rise) + model.joint(index).qpos0[0]
        return Mimic(_joint_name(model, leader), tuple(curve.coef))
    return None


def _solids(
    model: mujoco.MjModel, body: int, name: str, note: Callable[[str], None]
) -> list[Solid]:
    """A body's colliding geoms, or else its visual ones. The world's decorations are neither."""
    own = (model.geom_bodyid == body) & (model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE)
    colliding = own & _colliding(model)
    if body and own.any() and not colliding.any() and model.body_mocapid[body] < 0:
        note(f"{name} has no collision shape, so its visual shape stands for one")
        colliding = own
    return [_solid(model, model.geom(index), name) for index in np.flatnonzero(colliding)]


def _colliding(model: mujoco.MjModel) -> np.ndarray:
    paired = np.isin(np.arange(model.ngeom), [model.pair_geom1, model.pair_geom2])
    return paired | (model.geom_contype != 0) | (model.geom_conaffinity != 0)


def _solid(model: mujoco.MjModel, geom: Any, body: str) -> Solid:
    kind: Any = mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_").lower()
    if kind in _SIZES:
        return Primitive(kind, tuple(geom.size[: _SIZES[kind]]), _pose(geom))
    if kind == "hfield":
        raise InputError(f"{body} has a height field: put boxes in its place")
    mesh = model.mesh(geom.dataid[0])
    faces = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
    return Mesh(moved(model.mesh_vert[mesh.vertadr[0] + faces], _pose(geom)))


def _floor(model: mujoco.MjModel) -> float | None:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    planes = model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
    level = np.isclose(data.geom_xmat[:, 8], 1)
    if (planes & ~level & _colliding(model)).any():
        raise InputError("a plane is not level: put a box in its place")
    return max(data.geom_xpos[planes & level, 2].tolist(), default=None)


def _pose(part: Any) -> np.ndarray:
    return _transform(part.pos, part.quat)


def _transform(position: np.ndarray, quaternion: np.ndarray) -> np.ndarray:
    return transform(position, Rotation.from_quat(np.roll(quaternion, -1)).as_matrix())
