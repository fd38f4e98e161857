"""Writes an arm's parts as an MJCF that refers to no other file."""

from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from zs_robot.robots.importing.chain import Chain
from zs_robot.robots.importing.parts import Part
from zs_robot.robots.importing.solids import Primitive

TABLE = "the table"
_SKELETON = f"""<mujoco>
<compiler angle="radian" autolimits="true" boundmass="0.001" boundinertia="1e-7"/>
<option timestep="0.002" integrator="implicitfast"><flag multiccd="disable"/></option>
<default><geom condim="1" solref="0.01 1" rgba="0.75 0.76 0.78 1"/></default>
<worldbody>
<light pos="0 0 3" dir="0 0 -1"/>
<body name="{TABLE}"><geom name="{TABLE}" type="plane" rgba="0.82 0.77 0.68 1"/></body>
</worldbody>
<asset/>
</mujoco>"""
_LEAST_MASS = 1e-4  # kg; for less, MuJoCo takes the shapes to be as dense as water


def write_mjcf(chain: Chain, parts: Sequence[Part], table_height: float) -> str:
    """The file's text. Servos and the pairs that may touch belong to the YAML file."""
    root = ElementTree.fromstring(_SKELETON)
    root.set("model", chain.tree.name)
    (world,), (table,), (asset,) = map(root.findall, ("worldbody", "worldbody/*/geom", "asset"))
    extent = np.ceil(12 * chain.length) / 10
    table.attrib |= {"pos": _text([0, 0, table_height]), "size": _text([extent, extent, 0.1])}
    bodies = {None: world} | {part.name: Element("body") for part in parts}
    for part in parts:
        body = bodies[part.name]
        body.attrib = {"name": body_name(part.name)} | _placement(part.origin) | {"gravcomp": "1"}
        bodies[part.parent].append(body)
        _fill(body, part, asset)
    SubElement(bodies[chain.tip], "site", name=chain.tip)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"


def body_name(link: str) -> str:
    """A link's name, but for `world`: MuJoCo's own holds the obstacles, which nothing may touch."""
    return "the world" if link == "world" else link


def _fill(body: Element, part: Part, asset: Element) -> None:
    if joint := part.joint:
        kind = "slide" if joint.kind == "prismatic" else "hinge"
        place = {"pos": _text(joint.anchor)} if joint.anchor.any() else {}
        way = {"axis": _text(joint.axis), "range": _text(joint.range or ())}
        SubElement(body, "joint", {"name": joint.name, "type": kind} | place | way)
    for number, shape in enumerate(part.shapes, 1):
        name = part.name + (f" part {number}" if number > 1 else "")
        if isinstance(shape, Primitive):
            form = {"type": shape.kind, "size": _text(shape.size)} | _placement(shape.pose)
        else:
            form = {"type": "mesh", "mesh": name}
            SubElement(asset, "mesh", name=name, vertex=_text(shape.ravel()))
        mass = {"mass": f"{part.mass / len(part.shapes):.4g}"} if part.mass > _LEAST_MASS else {}
        SubElement(body, "geom", {"name": name} | form | mass)


def _placement(pose: np.ndarray) -> dict[str, str]:
    turn = np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(canonical=True), 1)
    values = {"pos": _text(pose[:3, 3]), "quat": _text(turn)}
    return {key: text for key, text in values.items() if text not in ("0 0 0", "1 0 0 0")}


def _text(values: ArrayLike) -> str:
    return " ".join(f"{value:.10g}" for value in np.round(np.asarray(values, float), 8) + 0.0)
