"""Edits of a tabletop robot's MJCF: mounting a gripper, freezing it, and adding the object."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from zs_robot.errors import InputError
from zs_robot.kinds.tabletop.config import ObjectConfig
from zs_robot.kinds.tabletop.gripper import Gripper
from zs_robot.robots.importing.solids import CORNERS
from zs_robot.robots.importing.writing import numbers_text

OBJECT, HELD = "the object", "the held object"
"""The names of the object's body and shape, and of their copies in the hand."""
_PLACEMENT = ("pos", "quat", "euler", "axisangle", "xyaxes", "zaxis")


def mounted(arm: str, gripper: str, site: str) -> str:
    """The arm's MJCF with a gripper's on a site. Shapes replace the arm's of the same name."""
    try:
        root, added = ElementTree.fromstring(arm), ElementTree.fromstring(gripper)
    except ElementTree.ParseError as error:
        raise InputError(f"an MJCF is not valid XML: {error}") from None
    names = {(part.tag, part.get("name")) for part in added.iter() if part.get("name")}
    _remove(root, [part for part in root.iter() if (part.tag, part.get("name")) in names])
    _body_at(root, site).extend(added.findall("worldbody/*"))
    root.extend(part for part in added if part.tag in ("asset", "equality", "contact"))
    return ElementTree.tostring(root, "unicode")


def frozen(mjcf: str, model: mujoco.MjModel, gripper: Gripper, tool_frame: str) -> str:
    """The MJCF of the arm alone, in which each moving shape of the gripper covers its travel."""
    root = ElementTree.fromstring(mjcf)
    bodies = [
        body
        for body in root.iter("body")
        if any(joint.get("name") in gripper.joints for joint in body.findall("joint"))
    ]
    drives = [one for one in root.findall("actuator/*") if one.get("joint") in gripper.joints]
    _remove(root, [*bodies, *drives, *root.findall("equality"), *root.findall("keyframe")])
    hand, asset = _body_at(root, tool_frame), SubElement(root, "asset")
    carriers = [model.joint(name).bodyid[0] for name in gripper.joints]
    for index in np.flatnonzero(np.isin(model.body_weldid, carriers)):
        body = SubElement(hand, "body", name=model.body(index).name)
        for geom in np.flatnonzero(model.geom_bodyid == index).tolist():
            name, points = model.geom(geom).name or f"shape {geom}", gripper.swept(geom)
            vertices = numbers_text(points[ConvexHull(points).vertices].ravel())
            SubElement(asset, "mesh", name=f"swept {name}", vertex=vertices, scale="1 1 1")
            SubElement(body, "geom", name=name, type="mesh", mesh=f"swept {name}", mass="0")
    return ElementTree.tostring(root, "unicode")


def with_object_shapes(mjcf: str, config: ObjectConfig, tool_frame: str) -> str:
    """The MJCF with the object's shape twice: on a mocap body, and on a body in the tool frame."""
    root, half = ElementTree.fromstring(mjcf), np.array(config.size) / 2
    shape = {"type": "cylinder", "size": numbers_text(half[1:])}
    if config.shape == "box":  # as a hull, for which MuJoCo's distances are more exact
        corners = numbers_text((CORNERS * half).ravel())
        SubElement(SubElement(root, "asset"), "mesh", name=OBJECT, vertex=corners, scale="1 1 1")
        shape = {"type": "mesh", "mesh": OBJECT}
    lying = SubElement(SubElement(root, "worldbody"), "body", mocap="true")
    held = SubElement(_body_at(root, tool_frame), "body", pos="0 0 0.01", quat="1 1 0 0")
    for body, name in (lying, OBJECT), (held, HELD):
        SubElement(body, "geom", shape | {"name": name})
    return ElementTree.tostring(root, "unicode")


def _body_at(root: Element, site: str) -> Element:
    """A new body, whose frame is that of a site."""
    for parent in root.iter("body"):
        for one in parent.findall("site"):
            if one.get("name") == site:
                place = {key: value for key, value in one.attrib.items() if key in _PLACEMENT}
                return SubElement(parent, "body", place | {"gravcomp": "1"})
    raise InputError(f"the MJCF has no site '{site}'")


def _remove(root: Element, parts: list[Element]) -> None:
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child not in parts]
