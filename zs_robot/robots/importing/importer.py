"""Works out all that a robot's YAML file says, from its maker's file."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from zs_robot.errors import InputError
from zs_robot.kinds.arm.config import Description
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.urdf import parse_xml
from zs_robot.robots.config import check_units
from zs_robot.robots.importing.chain import Chain
from zs_robot.robots.importing.home import find_home
from zs_robot.robots.importing.mjcf_reader import read_mjcf
from zs_robot.robots.importing.mjcf_writer import body_name, write_mjcf
from zs_robot.robots.importing.parts import Part, parts_of
from zs_robot.robots.importing.ratings import clearance_for, limits_for, servos_for
from zs_robot.robots.importing.solids import Primitive, moved
from zs_robot.robots.importing.survey import Survey
from zs_robot.robots.importing.tree import Tree
from zs_robot.robots.importing.urdf_reader import read_urdf

MJCF_SUFFIX = ".mjcf.xml"
_MAX_BYTES = 50_000_000
_HANGING = 0.7  # of the poses: an arm whose tool is under a table so often does not stand on it
_UPRIGHT = 0.99  # the cosine of a tilt
_FLUSH = 0.005  # m; a base that ends this near its link's origin stands on that


@dataclass(frozen=True)
class Imported:
    """An arm, and what its user should know of how it came about."""

    arm: Arm
    notes: list[str]
    share: float
    """Of the tool's collision-free positions, that the workspace holds."""


def import_arm(
    path: Path,
    tip: str,
    name: str,
    base: str | None = None,
    folders: Sequence[Path] = (),
    table_height: float | None = None,
) -> Imported:
    """Read a URDF or MJCF. The description expects the arm's MJCF in a file named after it."""
    notes: list[str] = []
    try:
        chain = Chain(_read(path, tip, folders, notes.append), tip, base, notes.append)
        arm, share = _arm(chain, name, table_height, notes.append)
    except ValueError as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    return Imported(arm, list(dict.fromkeys(notes)), share)


def _read(path: Path, tip: str, folders: Sequence[Path], note: Callable[[str], None]) -> Tree:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"it is larger than {_MAX_BYTES // 10**6} MB, so is no URDF or MJCF")
    root = parse_xml(path.read_bytes())
    if _is_xacro(root):
        expanded = path.name.removesuffix(".xacro").removesuffix(".urdf") + "_expanded.urdf"
        command = shlex.join(["xacro", str(path), "-o", expanded])
        raise InputError(f"it is a xacro file: expand it with `{command}`")
    if root.tag == "robot":
        return read_urdf(root, path, folders, note)
    if root.tag == "mujoco":
        return read_mjcf(path, tip, note)
    raise InputError(f"it begins with <{root.tag}>: give a URDF (<robot>) or an MJCF (<mujoco>)")


def _is_xacro(root: Element) -> bool:
    parts = [*root.findall("link//*"), *root.findall("joint//*"), *root]
    return any(part.tag.startswith("xacro:") for part in root.iter()) or any(
        re.search(r"\$[{(]", value) for part in parts for value in part.attrib.values()
    )


def _arm(
    chain: Chain, name: str, table_height: float | None, note: Callable[[str], None]
) -> tuple[Arm, float]:
    parts, standoff = parts_of(chain, note), 2 * clearance_for(chain)
    for table in _table_heights(chain, parts) if table_height is None else [table_height]:
        mjcf = write_mjcf(chain, parts, table)
        survey = Survey(mjcf, chain.tip, standoff)
        if survey.share_below(table) < _HANGING:
            break
    note(f"the table is taken to be at z = {table:g} m in {chain.tree.root}: --table changes that")
    touching = survey.touching((body_name(chain.mount.name), chain.moving[0].name), note)
    limits = limits_for(chain, clearance_for(chain, survey.standoff(touching)), note)
    if limits.standoff < standoff:
        note(f"the links pass so close to each other that clearance is only {limits.clearance} m")
    workspace, share = survey.workspace(touching, table + limits.standoff + limits.clearance)
    description = Description(
        name=name,
        kind="arm",
        mjcf=name + MJCF_SUFFIX,
        base_frame=chain.tree.root,
        tool_frame=chain.tip,
        joints=tuple(chain.names),
        continuous=tuple(joint.name for joint in chain.joints if joint.kind == "continuous"),
        home=tuple(survey.clearest(touching)),
        workspace=workspace,
        limits=limits,
        servos=servos_for(chain, mjcf, limits),
        touching=tuple(touching),
    )
    check_units(description, "the arm that it describes")
    home = find_home(Arm(description, mjcf))
    return Arm(description.model_copy(update={"home": home}), mjcf), share


def _table_heights(chain: Chain, parts: Sequence[Part]) -> list[float]:
    """Right under an arm that stands; else at the origin; else out of reach of one that hangs."""
    tree = chain.tree
    if tree.floor is not None:
        return [tree.floor]
    mount, first = tree.pose(chain.mount.name, {}), tree.pose(chain.moving[0].name, {})
    lower = [0.0, round(min(0.0, first[2, 3] - 1.5 * chain.length), 2)]
    if max(mount[2, 2], abs(first[2, :3] @ chain.joints[0].axis)) < _UPRIGHT:
        return lower
    fixed = [
        moved(shape.points if isinstance(shape, Primitive) else shape, tree.pose(part.name, {}))
        for part in parts
        for shape in part.shapes
        if chain.carriers(part.name) == 0
    ]
    lowest = min((points[:, 2].min() for points in fixed), default=mount[2, 3])
    under = mount[2, 3] if abs(lowest - mount[2, 3]) < _FLUSH else max(lowest, min(0, mount[2, 3]))
    return list(dict.fromkeys([round(float(under), 4), *lower]))
