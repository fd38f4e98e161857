"""The text of an imported arm's YAML file, and of an MJCF that needs no other file."""

from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from zs_robot.kinds.arm.importing.chain import Chain
from zs_robot.kinds.arm.importing.parts import Part
from zs_robot.kinds.arm.robot import Arm
from zs_robot.robots.importing.solids import Primitive
from zs_robot.robots.importing.writing import (
    body_name,
    comment,
    flow,
    numbers_text,
    placement,
    with_comment,
)

TABLE = "the table"
_TEMPLATE = f"""<mujoco>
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
    """The MJCF's text. Servos and the pairs that may touch belong to the YAML file."""
    root = ElementTree.fromstring(_TEMPLATE)
    root.set("model", chain.tree.name)
    (world,), (table,), (asset,) = map(root.findall, ("worldbody", "worldbody/*/geom", "asset"))
    extent = np.ceil(12 * chain.length) / 10
    table.attrib |= {
        "pos": numbers_text([0, 0, table_height]),
        "size": numbers_text([extent, extent, 0.1]),
    }
    bodies = {None: world} | {part.name: Element("body") for part in parts}
    for part in parts:
        body = bodies[part.name]
        body.attrib = {"name": body_name(part.name)} | placement(part.origin) | {"gravcomp": "1"}
        bodies[part.parent].append(body)
        _fill(body, part, asset)
    SubElement(bodies[chain.tip], "site", name=chain.tip)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"


def _fill(body: Element, part: Part, asset: Element) -> None:
    if joint := part.joint:
        kind = "slide" if joint.kind == "prismatic" else "hinge"
        place = {"pos": numbers_text(joint.anchor)} if joint.anchor.any() else {}
        way = {"axis": numbers_text(joint.axis)}
        way |= {"range": numbers_text(joint.range)} if joint.range else {}
        SubElement(body, "joint", {"name": joint.name, "type": kind} | place | way)
    for number, shape in enumerate(part.shapes, 1):
        name = part.name + (f" part {number}" if number > 1 else "")
        if isinstance(shape, Primitive):
            form = {"type": shape.kind, "size": numbers_text(shape.size)} | placement(shape.pose)
        else:
            form = {"type": "mesh", "mesh": name}
            SubElement(asset, "mesh", name=name, vertex=numbers_text(shape.ravel()))
        mass = {"mass": f"{part.mass / len(part.shapes):.4g}"} if part.mass > _LEAST_MASS else {}
        SubElement(body, "geom", {"name": name} | form | mass)


def write_yaml(arm: Arm, notes: Sequence[str], share: float, source: str) -> str:
    """The YAML file's text. `source` names the file that the arm came from."""
    values = arm.description.model_dump(mode="json")
    ranges = zip(values["joints"], arm.lower, arm.upper, arm.prismatic, strict=True)

    def keys(**remarks: str) -> list[str]:
        return [
            with_comment(f"{key}: {flow(values[key])}", remark) for key, remark in remarks.items()
        ]

    lines = [
        *comment(f"Written by zs-robot new-robot from {source}. Units: metres, radians, seconds."),
        *(line for note in notes for line in comment(note, "- ")),
        *keys(
            name="", kind="", mjcf="relative to this file; holds the shapes and the joint ranges"
        ),
        *keys(base_frame="", tool_frame="", rate="commands a second"),
        "",
        "# In the order of the position controller's command array.",
        "joints:",
        *(
            with_comment(
                f"  - {flow(name)}", f"{lower:.4g} to {upper:.4g} {'m' if slides else 'rad'}"
            )
            for name, lower, upper, slides in ranges
        ),
        *keys(continuous="these have no end stops", home="where the simulation starts"),
        *section(
            f"Tool positions that tasks may ask for: {share:.0%} of the free ones.",
            "workspace",
            values,
            box="{lower: [x, y, z], upper: [x, y, z]}; the tool never leaves it",
        ),
        *section(
            "What the safety filter enforces.",
            "limits",
            values,
            clearance="to the table, the obstacles, and between links",
            max_lead="of a target over the measured joint",
            joint_scales="each joint's share of the joint limits and max_lead",
        ),
        *section(
            "The position servos of the simulation. They never reach a real arm.", "servos", values
        ),
        "",
        "# Links that always touch, or are close and cannot meet. Nothing keeps these apart.",
        *_rows("touching", values["touching"]),
        "",
        "# Your cell. These need no retraining: see docs/hardware.md.",
        *keys(table_height="above that of the MJCF", tool="a tool that the file did not have"),
    ]
    return "\n".join(lines) + "\n"


def section(title: str, name: str, values: dict[str, Any], **remarks: str) -> list[str]:
    """The lines of the mapping `values[name]`, under a comment, with remarks on some keys."""
    lines = [
        with_comment(f"  {flow(k)}: {flow(v)}", remarks.get(k)) for k, v in values[name].items()
    ]
    return ["", *comment(title), f"{name}:", *lines]


def _rows(key: str, rows: Sequence[Any]) -> list[str]:
    return [f"{key}:", *(f"  - {flow(row)}" for row in rows)] if rows else [f"{key}: []"]
