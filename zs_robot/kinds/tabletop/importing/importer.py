"""The tabletop importer: an arm's description, with the gripper that its file has."""

from collections.abc import Callable
from xml.etree import ElementTree
from xml.etree.ElementTree import SubElement

import mujoco
import numpy as np

from zs_robot.kinds.arm.importing.chain import Chain
from zs_robot.kinds.arm.importing.importer import arm_of, summary_of
from zs_robot.kinds.arm.importing.parts import parts_of
from zs_robot.kinds.arm.importing.writer import section, write_mjcf, write_yaml
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.tabletop.config import Area, Description, GripperConfig, Handling, ObjectConfig
from zs_robot.kinds.tabletop.importing.jaws import Jaws, find_jaws
from zs_robot.kinds.tabletop.importing.layout import find_layout
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.robots.importing.importer import (
    Imported,
    MissingTipError,
    Request,
    errors_in,
    read_tree,
)
from zs_robot.robots.importing.writing import numbers_text, rounded
from zs_robot.schema import validate

_CUBE, _CUBE_STEP, _DENSITY = 0.475, 0.005, 900.0  # of the opening; m; kg/m³
_WRIST_SHARE = 0.9  # of the last joint's speed, for the tool's yaw


def accepts(request: Request) -> bool:
    """Whether the request has `--tabletop`."""
    return request.tabletop


def import_robot(request: Request) -> Imported:
    """The files of the arm that ends at `request.tip`, with its gripper and a cube."""
    if request.tip is None:
        raise MissingTipError("--tabletop needs it.")
    notes: list[str] = []
    with errors_in(request.file):
        tree = read_tree(request.file, request.tip, request.meshes, notes.append)
        chain = Chain(tree, request.tip, request.base, notes.append)
        jaws = find_jaws(chain, notes.append)
        chain.tree = jaws.tree
        arm, share = arm_of(chain, request.name, request.table, _unless_about(jaws, notes.append))
        robot = _robot(chain, jaws, arm).checked(request.file.parent)
    description, values = robot.description, robot.description.model_dump(mode="json")
    side = description.object.size[0]
    notes = [
        *dict.fromkeys(notes),
        f"the object is taken to be a cube of {side:g} m: give its size",
    ]
    del values["gripper"]["mjcf"], values["gripper"]["mount"]
    lines = [
        *section(
            "The gripper that was found. Other joints of it mimic this one.",
            "gripper",
            values,
            finger_size="width, thickness, and free length under the palm",
            speed="of the opening",
            squeeze="of the commanded opening under the measured one: it limits the grip",
            force="newtons at full squeeze, in simulation",
        ),
        *section(
            "The tracker gives the pose of its centre.", "object", values, shape="or cylinder"
        ),
        *section("Where the object's centre stays, and how high it may be lifted.", "area", values),
        *section("The tool's limits while it works on the object.", "handling", values),
    ]
    text = write_yaml(Arm(description, robot.arm.mjcf), notes, share, request.file.name)
    summary = [
        *summary_of(arm, share),
        f"The gripper's joint {jaws.leader} opens {' and '.join(jaws.fingers)} "
        f"to {robot.max_width:.3f} m.",
        "A tabletop model runs it with no training, if it is given this file as its robot.",
    ]
    return Imported(text + "\n".join(lines) + "\n", robot.mjcf, summary, notes, minutes=60)


def _unless_about(jaws: Jaws, note: Callable[[str], None]) -> Callable[[str], None]:
    """`note`, without the arm's remark that the fingers are not commanded."""
    return lambda text: (
        None if text.startswith("not commanded, with") and jaws.leader in text else note(text)
    )


def _robot(chain: Chain, jaws: Jaws, arm: Arm) -> TabletopRobot:
    """The robot, measured in steps: the gripper, then the object that suits it, then the area."""
    gripper = GripperConfig(
        joint=jaws.leader,
        closed=jaws.closed,
        open=jaws.open,
        fingers=jaws.fingers,
        finger_size=(1, 1, 1),
    )
    values = arm.description.model_dump() | {
        "kind": "tabletop",
        "gripper": gripper,
        "object": ObjectConfig(shape="box", size=(1, 1, 1)),
        "area": Area(lower=(0, 0), upper=(1, 1), lift=1),
    }
    mjcf = _mjcf(chain, jaws, arm)

    def build(**changes: object) -> TabletopRobot:
        values.update(changes)
        return TabletopRobot(validate(Description, values, ""), mjcf)

    robot, handling = build(), Handling()
    scale, side = (
        min(robot.scale, 1.0),
        _CUBE_STEP * max(1, round(_CUBE * robot.max_width / _CUBE_STEP)),
    )
    scaled = {key: round(scale * getattr(gripper, key), 3) for key in ("speed", "squeeze")}
    scaled |= {"force": round(scale**2 * gripper.force, 1), "finger_size": _finger_size(robot)}
    robot = build(
        gripper=gripper.model_copy(update=scaled),
        object=ObjectConfig(
            shape="box", size=3 * (round(side, 3),), mass=rounded(_DENSITY * side**3)
        ),
        handling=Handling(
            tool_speed=round(scale * handling.tool_speed, 2),
            turn_speed=min(handling.turn_speed, rounded(_WRIST_SHARE * arm.speeds[-1])),
            contact_speed=round(scale * handling.contact_speed, 2),
        ),
    )
    home, area = find_layout(robot)
    return build(home=home, area=area)


def _mjcf(chain: Chain, jaws: Jaws, arm: Arm) -> str:
    """The arm's MJCF, with the gripper's own joints and the equalities of those that mimic."""
    model = arm.compile()
    table = float(model.geom_pos[model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE][0, 2])
    root = ElementTree.fromstring(
        write_mjcf(chain, parts_of(chain, lambda _: None, jaws.joints), table)
    )
    equalities = SubElement(root, "equality")
    for joint in jaws.joints.values():
        if joint.mimic:
            terms = numbers_text([*joint.mimic.coefficients, 0, 0, 0, 0][:5])
            SubElement(equalities, "joint", joint1=joint.name, joint2=jaws.leader, polycoef=terms)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"


def _finger_size(robot: TabletopRobot) -> tuple[float, ...]:
    """The fingertips' mean width and thickness, and their distance from the rest of the hand."""
    model, gripper = mujoco.MjModel.from_xml_string(robot.mjcf), robot.gripper
    tips = [gripper.fingertip(name) for name in robot.description.gripper.fingers]
    welds, last = model.body_weldid[model.geom_bodyid], model.joint(robot.description.joints[-1])
    palm = set(np.flatnonzero(welds == last.bodyid[0])) - set(robot.finger_geoms(model))
    end = max(gripper.swept(int(geom))[:, 2].max() for geom in palm) if palm else 0.0
    width, thickness, _ = np.mean([np.ptp(tip, axis=0) for tip in tips], 0)
    return tuple(round(float(x), 4) for x in (width, thickness, -gripper.point(0.0)[2] - end))
