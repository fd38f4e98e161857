"""The gripper among the links beyond an arm's last joint."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import trimesh

from zs_robot.errors import InputError
from zs_robot.kinds.arm.importing.chain import Chain
from zs_robot.robots.importing.solids import Mesh, Solid, moved
from zs_robot.robots.importing.tree import Joint, Link, Mimic, Tree, with_range

_JAW_ANGLE = 0.6  # rad that a single hinged jaw opens: any more, and it is far from parallel
_JAW_SHARE = 0.8  # of the way from the tip to the hinge, in which a fixed jaw counts as a finger
_FINGERTIP = 0.015  # m


class Jaws(NamedTuple):
    """A gripper, as found in a file."""

    tree: Tree
    """The file's links, with a fixed jaw cut from the palm."""
    joints: dict[str, Joint]
    """The gripper's joints by the links that they move. All but one mimic that one."""
    leader: str
    closed: float
    open: float
    fingers: tuple[str, str]


def find_jaws(chain: Chain, note: Callable[[str], None]) -> Jaws:
    """The gripper that the chain carries: two moving fingers, or a moving jaw and a fixed one."""
    tree = chain.tree
    hand = [
        link for link in tree.links.values() if chain.joints_above(link.name) == len(chain.joints)
    ]
    joints = _with_one_leader(
        {
            link.name: link.joint
            for link in hand
            if link.joint and link.joint.name not in chain.names
        },
        chain,
        note,
    )
    leader = with_range(next(joint for joint in joints.values() if not joint.mimic), note)
    assert leader.range

    def tip(link: str, position: float) -> np.ndarray:
        """The mean of the points near a link's end, with the gripper's joint at `position`."""
        points = _points(tree, link, _positions(joints, 0.0), chain.tip)
        end = np.append(points[points[:, 2] > points[:, 2].max() - _FINGERTIP].mean(0), 1)
        before, after = (
            _pose(tree, link, _positions(joints, x), chain.tip) for x in (0.0, position)
        )
        return np.asarray(after @ np.linalg.solve(before, end))[:3]

    def extent(link: str) -> float:
        return float(tip(link, 0.0)[2])

    sides: dict[str | None, list[str]] = {}  # the shaped links beyond each of the first joints
    for link in filter(lambda link: link.solids(), hand):
        first = next((one.name for one in tree.ancestry(link.name) if one.name in joints), None)
        sides.setdefault(first, []).append(link.name)
    ends = {side: max(links, key=extent) for side, links in sides.items()}
    moving = [end for side, end in ends.items() if side]
    moving.sort(key=extent, reverse=True)
    if not moving or (len(moving) == 1 and None not in ends):
        raise InputError("the gripper has no two fingers with shapes")
    one, other = moving[:2] if len(moving) > 1 else (ends[None], moving[0])
    closed, opened = sorted(leader.range, key=lambda x: np.linalg.norm(tip(one, x) - tip(other, x)))
    if len(moving) == 1:
        base = _pose(tree, other, _positions(joints, closed), chain.tip)[2, 3]
        height = base + (1 - _JAW_SHARE) * (tip(other, closed)[2] - base)
        tree, one = _with_jaw_cut(tree, one, height, chain.tip)
        if leader.kind != "prismatic" and abs(opened - closed) > _JAW_ANGLE:
            opened = closed + np.copysign(_JAW_ANGLE, opened - closed)
            note(f"{leader.name} opens only to {opened:.2f} rad, to keep the jaws nearly parallel")
    return Jaws(tree, joints, leader.name, round(closed, 4), round(float(opened), 4), (one, other))


def _with_one_leader(
    joints: dict[str, Joint], chain: Chain, note: Callable[[str], None]
) -> dict[str, Joint]:
    """The gripper's joints. Two separate slides of equal travel are taken to move together."""
    leaders = {link: joint for link, joint in joints.items() if not joint.mimic}
    if not leaders:
        raise InputError(
            f"no gripper was found: no joint lies beyond the arm's last, {chain.names[-1]}"
        )
    (_, leader), *others = leaders.items()
    for link, other in others:
        slides = len(others) == 1 and leader.kind == other.kind == "prismatic"
        ranges = [np.array(with_range(one, note).range) for one in (leader, other)]
        sign = 1.0 if np.allclose(ranges[0], ranges[1]) else -1.0
        if not (slides and np.allclose(np.sort(sign * ranges[0]), ranges[1])):
            names = ", ".join(joint.name for joint in leaders.values())
            raise InputError(
                f"the gripper must have one commanded joint, and has {names}: "
                "make the others mimic it"
            )
        note(f"{other.name} is taken to move with {leader.name}")
        joints = joints | {link: dataclasses.replace(other, mimic=Mimic(leader.name, (0.0, sign)))}
    for joint in joints.values():
        if joint.mimic and joint.mimic.leader != leader.name:
            raise InputError(f"{joint.name} must mimic {leader.name}, and not {joint.mimic.leader}")
    return joints


def _positions(joints: dict[str, Joint], position: float) -> dict[str, float]:
    return {
        joint.name: float(np.polyval(joint.mimic.coefficients[::-1], position))
        if joint.mimic
        else position
        for joint in joints.values()
    }


def _pose(tree: Tree, link: str, positions: dict[str, float], tip: str) -> np.ndarray:
    """A link's frame (4, 4) in the tip's."""
    return np.linalg.solve(tree.pose(tip, positions), tree.pose(link, positions))


def _points(tree: Tree, link: str, positions: dict[str, float], tip: str) -> np.ndarray:
    points = np.vstack([solid.points for solid in tree.links[link].solids()])
    return moved(points, _pose(tree, link, positions, tip))


def _with_jaw_cut(tree: Tree, name: str, height: float, tip: str) -> tuple[Tree, str]:
    """The tree with a new link for what lies beyond `height` along the tip's z, and its name."""
    pose, link, jaw = _pose(tree, name, {}, tip), tree.links[name], f"{name} jaw"
    normal, origin = pose[2, :3], pose[2, :3] * (height - pose[2, 3])
    halves: tuple[list[Solid], list[Solid]] = [], []
    for solid in link.solids():
        if not isinstance(solid, Mesh):
            halves[int((solid.points.mean(0) - origin) @ normal > 0)].append(solid)
            continue
        faces = np.arange(len(solid.points)).reshape(-1, 3)
        for half, side in zip(halves, (-normal, normal), strict=True):
            vertices, kept, _ = trimesh.intersections.slice_faces_plane(
                solid.points, faces, side, origin
            )
            half += [Mesh(vertices[kept])] * bool(len(kept))
    if not halves[1]:
        raise InputError("the gripper has one moving jaw, and no fixed one opposite it")
    links = tree.links | {
        name: dataclasses.replace(link, solids=lambda: halves[0]),
        jaw: Link(jaw, name, np.eye(4), solids=lambda: halves[1]),
    }
    return dataclasses.replace(tree, links=links), jaw
