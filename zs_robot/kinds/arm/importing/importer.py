"""The arm's importer: from a URDF or MJCF to the values of its YAML file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zs_robot.kinds.arm.config import Description
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.importing.chain import Chain
from zs_robot.kinds.arm.importing.parts import Part, parts_of
from zs_robot.kinds.arm.importing.ratings import clearance_for, limits_for, servos_for
from zs_robot.kinds.arm.importing.survey import Survey
from zs_robot.kinds.arm.importing.writer import write_mjcf, write_yaml
from zs_robot.kinds.arm.robot import Arm
from zs_robot.robots.config import check_units
from zs_robot.robots.importing.importer import MJCF_SUFFIX, Imported, Request, errors_in, read_tree
from zs_robot.robots.importing.solids import Primitive, moved
from zs_robot.robots.importing.writing import body_name

_HANGING = 0.7  # of the poses: an arm whose tool is under a table so often does not stand on it
_UPRIGHT = 0.99  # the cosine of a tilt
_FLUSH = 0.005  # m; a base that ends this near its link's origin stands on that
_SHARES = np.linspace(-0.75, 0.75, 13)  # of the way from the middle of a range to its ends
_SWEEPS = 4
_ROOM = 0.15  # of the reach, between the tool and the workspace's bounds


@dataclass(frozen=True)
class ImportedArm:
    """An arm, with notes on the guesses that were made."""

    arm: Arm
    notes: list[str]
    share: float
    """The share of the tool's collision-free positions that lies in the workspace."""


def accepts(request: Request) -> bool:
    """Whether the request names a tool, as only an arm has."""
    return request.tip is not None


def import_robot(request: Request) -> Imported:
    """The files of the arm that ends at `request.tip`."""
    file, name, tip, base, meshes, table, _ = request
    imported = import_arm(file, tip or "", name, base, meshes, table)
    arm, notes, share = imported.arm, imported.notes, imported.share
    text = write_yaml(arm, notes, share, file.name)
    return Imported(text, arm.mjcf, summary_of(arm, share), notes, minutes=15)


def summary_of(arm: Arm, share: float) -> list[str]:
    """Lines that tell the user what was found."""
    description = arm.description
    return [
        f"From {description.base_frame} to {description.tool_frame}: "
        f"{', '.join(description.joints)}.",
        f"The workspace reaches {arm.reach:g} m, and holds {share:.0%} of the tool's "
        "collision-free positions.",
    ]


def import_arm(
    path: Path,
    tip: str,
    name: str,
    base: str | None = None,
    folders: Sequence[Path] = (),
    table_height: float | None = None,
) -> ImportedArm:
    """Read a URDF or MJCF. The description expects the arm's MJCF in a file named after it."""
    notes: list[str] = []
    with errors_in(path):
        chain = Chain(read_tree(path, tip, folders, notes.append), tip, base, notes.append)
        arm, share = arm_of(chain, name, table_height, notes.append)
    return ImportedArm(arm, list(dict.fromkeys(notes)), share)


def arm_of(
    chain: Chain, name: str, table_height: float | None, note: Callable[[str], None]
) -> tuple[Arm, float]:
    """The chain's arm, and the share of its tool's free positions that the workspace holds."""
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
    home = _find_home(Arm(description, mjcf))
    return Arm(description.model_copy(update={"home": home}), mjcf), share


def _table_heights(chain: Chain, parts: Sequence[Part]) -> list[float]:
    """The table heights to try: under the base, at the origin, and below a hanging arm."""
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
        if chain.joints_above(part.name) == 0
    ]
    lowest = min((points[:, 2].min() for points in fixed), default=mount[2, 3])
    under = mount[2, 3] if abs(lowest - mount[2, 3]) < _FLUSH else max(lowest, min(0, mount[2, 3]))
    return list(dict.fromkeys([round(float(under), 4), *lower]))


def _find_home(arm: Arm) -> tuple[float, ...]:
    """A collision-free pose near the middle of the ranges, with the tool well in the workspace.

    Coordinate descent from the arm's present `home`, which must be collision-free.
    """
    workspace, standoff = arm.description.workspace, arm.description.limits.standoff
    middle, half = (arm.lower + arm.upper) / 2, np.minimum((arm.upper - arm.lower) / 2, np.pi)
    geometry = Geometry(arm, 2 * standoff)

    def cost(joints: np.ndarray) -> float:
        tool = geometry.place(joints).tool()
        proximity = 1 - geometry.clearance() / (2 * standoff)
        rim = np.linalg.norm(tool - workspace.centre) / arm.reach - (1 - _ROOM)
        manipulability = (
            np.linalg.svd(geometry.tool_jacobian()[:3], compute_uv=False)[-1] / arm.reach
        )
        penalty = 100 * (proximity > 0.5) + 10 * (not workspace.contains(tool)) + proximity
        return float(
            penalty
            + 20 * max(rim, 0)
            - 5 * manipulability
            + (((joints - middle) / half) ** 2).sum()
        )

    home = np.array(arm.description.home)
    for index in _SWEEPS * list(range(len(home))):
        choices = np.tile(home, (len(_SHARES) + 1, 1))
        choices[:-1, index] = middle[index] + half[index] * _SHARES
        home = min(choices, key=cost)
    return tuple((home.round(3).clip(arm.lower, arm.upper) + 0.0).tolist())
