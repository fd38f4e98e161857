"""URDF parsing, and a check that a driver's URDF describes the model's type of arm."""

import codecs
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.kinds.arm.robot import Arm

_LENGTH_TOLERANCE = 0.005  # m
_MAX_ANGLE, _MAX_OFFSET = 13.0, 20.0  # rad, a little over two turns, and m
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)


def urdf_mismatch(urdf: str, arm: Arm, names: Sequence[str]) -> str | None:
    """How the URDF differs: empty if it does not, and None if it has no joints by `names`.

    Arms of one maker share joint names, so only the lengths of their links tell them apart.
    """
    ours = np.linalg.norm(np.diff(arm.at_zero().xanchor, axis=0), axis=1)
    try:
        joints = {joint.get("name"): joint for joint in parse_xml(urdf).findall("joint")}
        fixed = {linked(j, "child"): j for j in joints.values() if j.get("type") == "fixed"}
        for name, length in zip(names[1:], ours, strict=True):
            if name not in joints:
                return None
            joint, origin = joints[name], origin_of(joints[name])
            while (joint := fixed.pop(linked(joint, "parent"), joints[name])) is not joints[name]:
                origin = origin_of(joint) @ origin
            theirs = np.linalg.norm(origin[:3, 3])
            if abs(theirs - length) > _LENGTH_TOLERANCE:
                return (
                    f"the model is for another robot: the link before {name} is {length:.3f} m "
                    f"long, and {theirs:.3f} m in robot_description"
                )
    except InputError:
        return None
    return ""


def parse_xml(text: bytes | str) -> Element:
    """The root element. As in ROS, prefixes need not be declared, and comments may be anywhere."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    content = text.encode() if isinstance(text, str) else text.removeprefix(codecs.BOM_UTF8)
    try:
        parser.Parse(_COMMENT.sub(lambda c: b"\n" * c[0].count(b"\n"), content).lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"it is not well-formed XML: {error}") from None
    return builder.close()


def linked(joint: Element, end: str) -> str:
    """The name of a joint's `parent` or `child`, or an empty string."""
    element = joint.find(end)
    return "" if element is None else element.get("link", "")


def origin_of(part: Element) -> np.ndarray:
    """The transform (4, 4) that the <origin> of a joint or shape gives."""
    origin, pose = part.find("origin"), np.eye(4)
    angles, pose[:3, 3] = (numbers(origin, key, [0, 0, 0]) for key in ("rpy", "xyz"))
    if np.abs(angles).max() > _MAX_ANGLE:
        raise InputError(
            f"an <origin> turns by {max(angles, key=abs):g} rad: rpy is not in degrees"
        )
    if np.abs(pose[:3, 3]).max() > _MAX_OFFSET:
        raise InputError(f"an <origin> is over {_MAX_OFFSET:g} m away: give xyz in metres")
    pose[:3, :3] = Rotation.from_euler("xyz", angles).as_matrix()
    return pose


def numbers(element: Element | None, key: str, default: Sequence[float]) -> np.ndarray:
    """The numbers of an attribute, which must be as many as the `default` for its absence."""
    if element is None or key not in element.attrib:
        return np.array(default, float)
    try:
        values = np.array(element.attrib[key].split(), float)
    except ValueError:
        values = np.empty(0)
    if len(values) != len(default) or not np.isfinite(values).all():
        expected = (
            "a number" if len(default) == 1 else f"{len(default)} numbers, with spaces between"
        )
        raise InputError(f'<{element.tag} {key}="{element.attrib[key]}"> must be {expected}')
    return values
