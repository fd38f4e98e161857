"""Reads a URDF."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.importing.meshes import MeshFinder, read_mesh
from zs_robot.robots.importing.solids import Mesh, Primitive, Solid, moved
from zs_robot.robots.importing.tree import Inertia, Joint, Link, Mimic, Tree
from zs_robot.robots.urdf import linked, numbers, origin_of

_KINDS: dict[str, Any] = {
    "revolute": "revolute",
    "continuous": "continuous",
    "prismatic": "prismatic",
    "floating": "free",
    "planar": "free",
}
_MAX_SIZE = 1000.0  # m


def read_urdf(
    robot: Element, path: Path, folders: Sequence[Path], note: Callable[[str], None]
) -> Tree:
    """The tree of the file `path`, whose root is `robot`. Meshes may be in `folders` too."""
    elements, joints = _by_name(robot, "link"), _by_name(robot, "joint")
    above: dict[str, Element] = {}
    for name, joint in joints.items():
        for end in ("parent", "child"):
            if linked(joint, end) not in elements:
                raise InputError(f"the {end} of the joint {name} is no link of the file")
        if above.setdefault(linked(joint, "child"), joint) is not joint:
            raise InputError(f"two joints hold {linked(joint, 'child')}: open the loop")
    if not elements:
        raise InputError("it has no links: give the file that holds them")
    order = [name for name in elements if name not in above]
    if len(order) != 1:
        roots = ", ".join(order) or "none"
        raise InputError(f"the links must form one tree, with one root, and the roots are: {roots}")
    children = defaultdict(list)
    for name, joint in above.items():
        children[linked(joint, "parent")].append(name)
    for parent in order:
        order += children[parent]
    if loop := elements.keys() - set(order):
        raise InputError(f"{', '.join(sorted(loop))} hang on each other: open the loop")

    shapes, links = _Shapes(MeshFinder(robot, path, folders), note), {}
    for name in order:
        joint = above.get(name, Element("joint", type="fixed"))
        try:
            links[name] = Link(
                name,
                linked(joint, "parent") or None,
                origin_of(joint),
                None if joint.get("type") == "fixed" else _joint(joint),
                numbers(elements[name].find("inertial/mass"), "value", [0])[0],
                functools.partial(shapes.of, elements[name]),
                functools.partial(_inertia, elements[name].find("inertial")),
            )
        except InputError as error:
            raise InputError(f"the link {name} or its joint: {error}") from None
    return Tree(robot.get("name") or path.stem, links)


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    elements = robot.findall(tag)
    for name, count in Counter(element.get("name") for element in elements).items():
        if not name or count > 1:
            raise InputError(f"each {tag} needs a name of its own, and {count} are '{name or ''}'")
    return {element.attrib["name"]: element for element in elements}


def _joint(joint: Element) -> Joint:
    kind, limit, mimic = _KINDS.get(joint.get("type", "")), joint.find("limit"), joint.find("mimic")
    if kind is None:
        raise InputError(f"the type '{joint.get('type')}' is none of fixed, {', '.join(_KINDS)}")
    axis = numbers(joint.find("axis"), "xyz", [1, 0, 0])
    if not axis.any() and kind != "free":
        raise InputError("the axis is zero")
    lower, upper, speed, effort = (
        float(numbers(limit, key, [0])[0]) for key in ("lower", "upper", "velocity", "effort")
    )
    ranged = kind != "continuous" and limit is not None and {"lower", "upper"} & set(limit.attrib)
    line = (numbers(mimic, "offset", [0])[0], numbers(mimic, "multiplier", [1])[0])
    return Joint(
        joint.attrib["name"],
        kind,
        axis / (np.linalg.norm(axis) or 1),
        range=(lower, upper) if ranged else None,
        speed=speed if speed > 0 else None,
        effort=effort if effort > 0 else None,
        mimic=None if mimic is None else Mimic(mimic.get("joint", ""), line),
    )


def _inertia(inertial: Element | None) -> Inertia:
    inertial = Element("inertial") if inertial is None else inertial
    keys = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")
    tensor = [numbers(inertial.find("inertia"), key, [0]) for key in keys]
    return Inertia(origin_of(inertial), np.reshape(tensor, (3, 3)))


class _Shapes:
    def __init__(self, meshes: MeshFinder, note: Callable[[str], None]) -> None:
        self._meshes, self._note = meshes, note

    def of(self, link: Element) -> list[Solid]:
        """A link's collision shapes, or else its visual shapes."""
        name, parts = link.get("name"), link.findall("collision") or link.findall("visual")
        if parts and parts[0].tag == "visual":
            self._note(f"{name} has no collision shape, so its visual shape stands for one")
        try:
            return [self._solid(shape, origin_of(part)) for part in parts for shape in _in(part)]
        except InputError as error:
            raise InputError(f"the {parts[0].tag} shape of {name}: {error}") from None

    def _solid(self, shape: Element, pose: np.ndarray) -> Solid:
        if shape.tag == "mesh":
            path = self._meshes.find(shape.get("filename", ""))
            return Mesh(moved(read_mesh(path) * numbers(shape, "scale", [1, 1, 1]), pose))
        radius, length = (numbers(shape, key, [0])[0] for key in ("radius", "length"))
        sizes: dict[Any, tuple[float, ...]] = {
            "box": tuple(numbers(shape, "size", [0, 0, 0]) / 2),
            "sphere": (radius,),
            "cylinder": (radius, length / 2),
            "capsule": (radius, length / 2),
        }
        kind: Any = shape.tag
        if kind not in sizes:
            raise InputError(f"<{kind}> is none of mesh, {', '.join(sizes)}")
        if min(sizes[kind]) < 0 or max(sizes[kind]) == 0:
            raise InputError(f"the {kind} needs a size above zero")
        if max(sizes[kind]) > _MAX_SIZE / 2:
            raise InputError(f"the {kind} is over {_MAX_SIZE:g} m across: give its size in metres")
        return Primitive(kind, sizes[kind], pose)


def _in(part: Element) -> list[Element]:
    if shapes := part.findall("geometry/*"):
        return shapes
    raise InputError("its <geometry> is missing or empty")
