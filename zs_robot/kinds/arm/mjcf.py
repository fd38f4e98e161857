"""Edits of an arm's MJCF from its YAML file: servos, tool, table, box and calibration."""

from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.kinds.arm.config import Description, Servo, Shape
from zs_robot.robots.obstacles import Obstacle
from zs_robot.schema import Schema, read_yaml

_ROD_RADIUS = 0.02  # m
_POINT_RADIUS = 1e-6  # m
_OTHER_ROTATIONS = ("euler", "axisangle", "xyaxes", "zaxis")


class _Origin(Schema):
    x: float
    y: float
    z: float
    roll: float
    pitch: float
    yaw: float


class _Kinematics(Schema):
    shoulder: _Origin
    upper_arm: _Origin
    forearm: _Origin
    wrist_1: _Origin
    wrist_2: _Origin
    wrist_3: _Origin
    hash: str | int = ""


class _CalibrationFile(Schema):
    kinematics: _Kinematics


def calibrate(mjcf: str, path: Path) -> str:
    """The MJCF with a Universal Robots calibration file built in. Links have the maker's names."""
    root = ElementTree.fromstring(mjcf)
    for link, origin in read_yaml(_CalibrationFile, path).kinematics:
        if isinstance(origin, _Origin):
            body = root.find(f".//body[@name='{link}_link']")
            if body is None:
                raise InputError(f"{path} places {link}_link, which the MJCF does not have")
            turn = Rotation.from_euler("xyz", [origin.roll, origin.pitch, origin.yaw]).as_quat()
            body.attrib = {k: v for k, v in body.attrib.items() if k not in _OTHER_ROTATIONS} | {
                "pos": f"{origin.x} {origin.y} {origin.z}",
                "quat": " ".join(map(str, np.roll(turn, 1))),
            }
    return ElementTree.tostring(root, "unicode")


def add_equipment(spec: mujoco.MjSpec, description: Description) -> None:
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
    """Add the workspace box as walls that only the tool's point collides with."""
    box, site = description.workspace.box, spec.site(description.tool_frame)
    if box is None:
        return
    no_contact = {"contype": 0, "conaffinity": 0, "mass": 0}
    sphere, plane = mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_PLANE
    site.parent.add_geom(
        name="the tool", type=sphere, size=3 * [_POINT_RADIUS], pos=site.pos, **no_contact
    )
    for side, corner, sign in (("lower", box.lower, 1), ("upper", box.upper, -1)):
        for axis, inward in zip("xyz", sign * np.eye(3), strict=True):
            name = f"the box's {side} {axis} wall"
            place = corner - description.limits.clearance * inward
            spec.worldbody.add_geom(
                name=name, type=plane, size=[0, 0, 1], pos=place, quat=_facing(inward), **no_contact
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
    """A MuJoCo quaternion that rotates z onto `direction`."""
    quaternion = np.empty(4)
    mujoco.mju_quatZ2Vec(quaternion, direction)
    return quaternion


def _quaternion(spec: mujoco.MjSpec, site: str) -> np.ndarray:
    """A site's orientation on its body, in whichever form the MJCF gives it."""
    return np.array(spec.copy().compile().site(site).quat)
