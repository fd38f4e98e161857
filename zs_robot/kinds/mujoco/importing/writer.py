"""The text of a legged robot's YAML file, and of an MJCF of primitive shapes."""

from collections.abc import Callable, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.kinds.mujoco.config import MujocoConfig
from zs_robot.kinds.mujoco.importing.ratings import Scale
from zs_robot.kinds.mujoco.importing.skeleton import Body, Leg, Skeleton
from zs_robot.kinds.mujoco.robot import GO2_HEIGHT
from zs_robot.robots.importing.solids import Primitive, moved, transform
from zs_robot.robots.importing.writing import (
    body_name,
    comment,
    flow,
    numbers_text,
    placement,
    with_comment,
)

_TEMPLATE = """<mujoco>
<compiler angle="radian" balanceinertia="true"/>
<option timestep="0.005" integrator="implicitfast"/>
<default><joint/><geom contype="0" conaffinity="0" rgba="0.78 0.8 0.84 1"/></default>
<worldbody><body><freejoint/></body></worldbody>
</mujoco>"""
_DARK, _SOLID = {"rgba": "0.13 0.14 0.16 1"}, {"contype": "1"}
_MOTOR, _THIGH, _KNEE, _SHIN, _THINNEST = 0.038, 0.02, 0.019, 0.011, 0.002  # m, on a Go2
_TRUNK_SHAPES = 12
_LEAST_MASS = 1e-4  # of the robot's
_GYRATION = (0.02, 1.0)  # of a body's extent: the plausible radii of gyration


def write_mjcf(
    skeleton: Skeleton,
    ranges: dict[str, tuple[float, float]],
    scale: Scale,
    note: Callable[[str], None],
) -> str:
    """The MJCF's text. Every body's axes are the trunk's while the joints are at zero."""
    root = ElementTree.fromstring(_TEMPLATE)
    root.set("model", skeleton.name)
    (default,), (trunk,) = map(root.findall, ("default/joint", "worldbody/body"))
    default.attrib = {key: f"{value:g}" for key, value in scale.drive.items()}
    trunk.attrib = {
        "name": body_name(skeleton.trunk.name),
        "pos": _text([0, 0, scale.length * GO2_HEIGHT]),
    }
    least, guessed = _LEAST_MASS * skeleton.mass, list[str]()

    def add_inertial(
        element: Element, body: Body, origin: np.ndarray, ends: list[np.ndarray]
    ) -> None:
        mass, centre, tensor = _inertia(body, least)
        extent = np.ptp(np.vstack([body.points, *ends]), axis=0).clip(min=_MOTOR * scale.length)
        moments, size = np.linalg.eigvalsh(tensor), np.linalg.norm(extent)
        gyration = np.sqrt(max(moments[-1], 0) / mass) / size
        if moments[0] <= 1e-4 * moments[-1] or not _GYRATION[0] < gyration < _GYRATION[1]:
            tensor = mass / 12 * np.diag(size**2 - extent**2)
            guessed.append(body.name)
        full = " ".join(f"{value:.6g}" for value in tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])
        values = {"pos": _text(centre - origin), "mass": f"{mass:.6g}", "fullinertia": full}
        SubElement(element, "inertial", values)

    hips = [leg.joints[0].anchor for leg in skeleton.legs]
    add_inertial(trunk, skeleton.trunk, np.zeros(3), hips)
    for shape in _trunk_shapes(skeleton.trunk, np.array(hips), scale.length):
        size = _text(np.clip(shape.size, _THINNEST * scale.length, None))
        form = {"type": shape.kind, "size": size} | placement(shape.pose)
        SubElement(trunk, "geom", form | _SOLID)
    for leg in skeleton.legs:
        element, origin = trunk, np.zeros(3)
        for index, (body, joint) in enumerate(zip(leg.bodies, leg.joints, strict=True)):
            element = SubElement(element, "body", name=body.name, pos=_text(joint.anchor - origin))
            origin, end = joint.anchor, leg.points(np.zeros(len(leg.joints)))[index + 1]
            add_inertial(element, body, origin, [end])
            way = {"axis": numbers_text(joint.axis), "range": numbers_text(ranges[joint.name])}
            SubElement(element, "joint", {"name": joint.name} | way)
            _draw(element, leg, index, end - origin, scale.length)
    if guessed:
        note(f"a box's inertia replaces a missing or implausible one in: {', '.join(guessed)}")
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"


def _inertia(body: Body, least: float) -> tuple[float, np.ndarray, np.ndarray]:
    """The mass, the centre of mass, and the tensor about it, of all a body's links."""
    masses = np.array([max(link.mass, 0) for link, _ in body.links])
    masses[0] += max(least - masses.sum(), 0)
    tensor, centres = np.zeros((3, 3)), []
    for mass, (link, pose) in zip(masses, body.links, strict=True):
        inertia = link.inertia()
        frame = pose @ inertia.frame
        tensor += (mass > 0) * frame[:3, :3] @ inertia.tensor @ frame[:3, :3].T
        centres.append(moved(np.zeros(3), frame))
    centre = np.average(centres, axis=0, weights=masses)
    spread = (masses * (centres - centre).T) @ (centres - centre)
    return float(masses.sum()), centre, tensor + np.trace(spread) * np.eye(3) - spread


def _trunk_shapes(trunk: Body, hips: np.ndarray, size: float) -> list[Primitive]:
    """The maker's largest shapes, and a frame that joins the hips."""
    visible = [shape for shape in trunk.shapes if max(shape.size) > _SHIN * size]
    largest = sorted(visible, key=lambda shape: -np.ptp(shape.points, axis=0).prod())
    half = (np.ptp(hips, axis=0) / 2).clip(min=_MOTOR * size * 0.8)
    frame = Primitive("box", tuple(half), transform((hips.min(0) + hips.max(0)) / 2))
    return [frame, *largest[:_TRUNK_SHAPES]]


def _draw(body: Element, leg: Leg, index: int, end: np.ndarray, size: float) -> None:
    """A motor along the joint's axis, and a rod from there to the next joint or the foot."""
    axis, last = leg.joints[index].axis, index == len(leg.joints) - 1
    offset = end @ axis

    def rod(kind: str, start: np.ndarray, stop: np.ndarray, radius: float, **more: str) -> None:
        if np.linalg.norm(stop - start) > _THINNEST * size:
            ends = _text([*start, *stop])
            SubElement(body, "geom", {"type": kind, "fromto": ends, "size": _text([radius])} | more)

    radius, margin = size * (_KNEE if last else _MOTOR), size * _THIGH * 1.2
    ends = min(offset, 0) - margin, max(offset, 0) + margin
    rod("cylinder", ends[0] * axis, ends[1] * axis, radius, **_DARK)
    rod("capsule", offset * axis, end, min(size * _SHIN, leg.radius) if last else size * _THIGH)
    if last:
        SubElement(body, "geom", {"pos": _text(offset * axis), "size": _text([radius])} | _SOLID)
        foot = {"name": leg.name, "pos": _text(end), "size": _text([leg.radius])}
        SubElement(body, "geom", foot | {"friction": "0.8"} | _SOLID | _DARK)


def _text(metres: ArrayLike) -> str:
    return numbers_text(np.round(np.asarray(metres, float), 5))


def write_yaml(description: MujocoConfig, notes: Sequence[str], source: str) -> str:
    """The YAML file's text. `source` names the file that the robot came from."""
    values = description.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def keys(**remarks: str) -> list[str]:
        return [with_comment(f"{key}: {flow(values[key])}", text) for key, text in remarks.items()]

    def section(name: str, title: str) -> list[str]:
        rows = [f"  {flow(key)}: {flow(value)}" for key, value in values[name].items()]
        return ["", *comment(title), f"{name}:", *rows]

    lines = [
        *comment(f"Written by zs-robot new-robot from {source}. docs/legged.md explains each key."),
        *(line for note in notes for line in comment(note, "- ")),
        *keys(kind="", name="", mjcf="relative to this file", rate="commands a second"),
        *keys(servo="the driver's servos must have these gains"),
        *section(
            "safety", "These need no retraining. damping is in N·m·s/rad, and times are in s."
        ),
        *section("joints", "home is standing and rest is lying, in rad. Limits: N·m and rad/s."),
        "",
        *keys(feet=""),
        *section("features", "What rewards may depend on. height is that of the hips' centre."),
    ]
    return "\n".join(lines) + "\n"
