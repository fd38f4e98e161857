"""Parsing of a URDF's XML, as leniently as ROS does it."""

import codecs
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError

_MAX_ANGLE, _MAX_OFFSET = 13.0, 20.0  # rad, a little over two turns, and m
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)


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
