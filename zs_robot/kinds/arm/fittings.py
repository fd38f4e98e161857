"""Adds to a robot's MJCF what its YAML file says of it: servos, the tool, the table and the box."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.kinds.arm.config import Description, Servo, Shape
from zs_robot.robots.obstacles import Obstacle

_ROD_RADIUS = 0.02  # m
_POINT_RADIUS = 1e-6  # m


def fit_out(spec: mujoco.MjSpec, description: Description) -> None:
    """Add the servos, move the table, mount the tool, and move the tool's frame to its tip."""
    for joint in description.joints if description.servos else ():
        _add_servo(spec, joint, description.servos[joint])
    for first, second in description.touching:
        spec.add_exclude(bodyname1=first, bodyname2=second)
    for geom in spec.geoms:
        if geom.type == mujoco.mjtGeom.mjGEOM_PLANE:
            geom.pos[2] += description.table_height
    tool, site = description.tool, spec.site(description.tool_frame)
    if not (tool.shapes or any(tool.offset)):
        return
    flange = site.parent.add_body(pos=site.pos, quat=_quaternion(spec, site.name))
    for number, shape in enumerate(tool.shapes or [_rod(np.array(tool.offset))], 1):
        Obstacle(**shape.model_dump(), name="tool").add_to(flange, f"tool {number}")
    site.pos = site.pos + Rotation.from_quat(np.roll(flange.quat, -1)).apply(tool.offset)


def add_box(spec: mujoco.MjSpec, description: Description) -> None:
    """Add walls that only the tool's point meets, so that its clearance ends just at the box."""
    box, site = description.workspace.box, spec.site(description.tool_frame)
    if box is None:
        return
    ghost = {"contype": 0, "conaffinity": 0, "mass": 0}
    sphere, plane = mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_PLANE
    site.parent.add_geom(
        name="the tool", type=sphere, size=3 * [_POINT_RADIUS], pos=site.pos, **ghost
    )
    for side, corner, sign in (("lower", box.lower, 1), ("upper", box.upper, -1)):
        for axis, inward in zip("xyz", sign * np.eye(3), strict=True):
            name, place = (
                f"the box's {side} {axis} wall",
                corner - description.limits.clearance * inward,
            )
            spec.worldbody.add_geom(
                name=name, type=plane, size=[0, 0, 1], pos=place, quat=_facing(inward), **ghost
            )
            spec.add_pair(geomname1=name, geomname2="the tool", condim=1)


def _add_servo(spec: mujoco.MjSpec, joint: str, servo: Servo) -> None:
    spec.joint(joint).armature = servo.rotor_inertia(servo.effort)
    actuator = spec.add_actuator(
        target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=[-servo.effort, servo.effort]
    )
    actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    actuator.gainprm[0] = servo.stiffness
    actuator.biasprm[:3] = [0, -servo.stiffness, -servo.damping]


def _rod(offset: np.ndarray) -> Shape:
    size = (2 * _ROD_RADIUS, 2 * _ROD_RADIUS, float(np.linalg.norm(offset)))
    turn = np.roll(_facing(offset), -1)
    return Shape(shape="cylinder", position=tuple(offset / 2), size=size, orientation=tuple(turn))


def _facing(direction: np.ndarray) -> np.ndarray:
    """A MuJoCo quaternion that turns z to `direction`."""
    quaternion = np.empty(4)
    mujoco.mju_quatZ2Vec(quaternion, direction)
    return quaternion


def _quaternion(spec: mujoco.MjSpec, site: str) -> np.ndarray:
    """A site's turn on its body, in whichever form the MJCF gives it."""
    return np.array(spec.copy().compile().site(site).quat)
