"""A robot's links as the rigid parts of an arm, with convex collision shapes."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.kinds.arm.importing.chain import Chain
from zs_robot.kinds.arm.importing.hulls import bounding_hull, convex_pieces, hull_vertices
from zs_robot.robots.importing.solids import CORNERS, Mesh, Primitive, Solid, moved, transform
from zs_robot.robots.importing.tree import Joint, Link, Tree

_TOLERANCE, _ROD_RADIUS, _SHORTEST_ROD = 0.002, 0.04, 0.01  # shares of the chain's length
_OVERSIZE = 10.0  # times that length, or metres if that is more
_THINNEST = 1e-4  # m

Shape = Primitive | np.ndarray
"""A round primitive, or the vertices (n, 3) of a convex hull."""
_POSES, _STEPS, _MAX_FINGER_JOINTS = 400, (5, 33), 5
_FINE = 1e-3  # m


class Part(NamedTuple):
    """A link with no joint but the chain's or a gripper's."""

    name: str
    parent: str | None
    origin: np.ndarray
    joint: Joint | None
    shapes: list[Shape]
    mass: float


def parts_of(
    chain: Chain, note: Callable[[str], None], gripper: Mapping[str, Joint] | None = None
) -> list[Part]:
    """The arm's parts. A finger becomes its swept volume, and other joints are fixed.

    With a `gripper`, whose joints are given by the links that they move, fingers keep those.
    """
    rigid, fingers = _sort_links(chain, note)
    if gripper:
        own = [links for links in fingers if links[0].name in gripper]
        rigid, fingers = (
            [*rigid, *itertools.chain(*own)],
            [x for x in fingers if x[0].name not in gripper],
        )
    solids = {link.name: _solids(link, chain) for link in rigid}
    for count in range(len(chain.joints) + 1):
        if not any(solids[link.name] for link in rigid if chain.joints_above(link.name) == count):
            solids |= _rod(chain, count, note)
    parts = [_part(chain, link, solids[link.name], gripper or {}) for link in rigid]
    return parts + [_finger(chain, links) for links in fingers]


def _sort_links(chain: Chain, note: Callable[[str], None]) -> tuple[list[Link], list[list[Link]]]:
    """The links that only the chain moves, and those of each finger."""
    rigid, resting, loose = list[Link](), list[str](), list[str]()
    fingers: dict[str, list[Link]] = defaultdict(list)
    for name, link in chain.tree.links.items():
        aside = chain.tree.ancestry(name)
        aside = [one for one in aside if one.joint and one.joint.name not in chain.names]
        joint, carriers = aside[0].joint if aside else None, chain.joints_above(name)
        driven = joint and joint.mimic and joint.mimic.leader in chain.names
        if joint and joint.kind == "free" and carriers == 0:
            loose.append(name)
        elif joint and (driven or carriers == len(chain.joints)):
            fingers[joint.name].append(link)
        else:
            rigid.append(link)
            resting += [link.joint.name] if joint and link.joint else []
    frozen = [link.joint.name for links in fingers.values() for link in links if link.joint]
    for names, treatment in (
        (frozen, "not commanded, with shapes that cover all of their travel"),
        (resting, "not commanded, and taken to stay at zero or their nearest limit"),
        (loose, "left out, as they lie about loose (publish them as obstacles)"),
    ):
        if names:
            note(f"{treatment}: {', '.join(names)}")
    return rigid, list(fingers.values())


def _solids(link: Link, chain: Chain) -> list[Solid]:
    solids = link.solids()
    for solid in solids:
        extent = np.ptp(solid.points, axis=0).max()
        if extent <= _OVERSIZE * max(chain.length, 1):
            continue
        if isinstance(solid, Mesh):
            raise InputError(
                f"a mesh of {link.name} is {extent:.0f} m across: if it is in millimetres, "
                'give it scale="0.001 0.001 0.001"'
            )
        if chain.joints_above(link.name):  # one that stands still may be a floor
            raise InputError(
                f"a shape of {link.name} is {extent:.0f} m across: give its size in metres"
            )
    return solids


def _rod(chain: Chain, count: int, note: Callable[[str], None]) -> dict[str, list[Solid]]:
    """A stand-in for the shapeless link that `count` joints move, to the next joint or the tip."""
    link, following = [chain.mount, *chain.moving, chain.path[-1]][count : count + 2]
    anchors = [np.zeros(3), *(joint.anchor for joint in chain.joints), np.zeros(3)]
    start = anchors[count]
    way = (chain.tree.pose(following.name, {}, link.name) @ [*anchors[count + 1], 1])[:3] - start
    length, radius = float(np.linalg.norm(way)), _ROD_RADIUS * chain.length
    if length <= _SHORTEST_ROD * chain.length:
        return {}
    note(f"{link.name} has no shape, so a rod {2 * radius:.3f} m thick stands for it")
    turn = Rotation.align_vectors(way, [0, 0, 1])[0].as_matrix()
    return {
        link.name: [Primitive("cylinder", (radius, length / 2), transform(start + way / 2, turn))]
    }


def _part(chain: Chain, link: Link, solids: Sequence[Solid], gripper: Mapping[str, Joint]) -> Part:
    """A link as a part. Boxes become hulls, for which MuJoCo's distances are more exact."""
    joint, origin = None, link.origin
    if link.joint and link.joint.name in chain.names:
        joint = chain.joints[chain.names.index(link.joint.name)]
    elif link.name in gripper:
        joint = gripper[link.name]
    elif link.joint:
        origin = origin @ link.joint.motion(np.clip(0, *link.joint.range or (0, 0)))
    shapes: list[Shape] = [
        bounding_hull(one.points, _THINNEST)
        if one.kind == "box" or min(one.size) < _THINNEST
        else one
        for one in solids
        if isinstance(one, Primitive)
    ]
    if meshes := [solid.triangles for solid in solids if isinstance(solid, Mesh)]:
        shapes += convex_pieces(np.concatenate(meshes), _TOLERANCE * chain.length)
    return Part(link.name, link.parent, origin, joint, shapes, link.mass)


def _finger(chain: Chain, links: Sequence[Link]) -> Part:
    within = links[0].parent or chain.tree.root
    points = [
        _swept(chain.tree, link, solids, within)
        for link in links
        if (solids := _solids(link, chain))
    ]
    shapes: list[Shape] = (
        [bounding_hull(np.vstack(points), _TOLERANCE * chain.length)] if points else []
    )
    return Part(links[0].name, within, np.eye(4), None, shapes, sum(link.mass for link in links))


def _swept(tree: Tree, link: Link, solids: Sequence[Solid], within: str) -> np.ndarray:
    """Points, in the frame of the ancestor `within`, around the link over all of its travel."""
    named = {other.joint.name: other.joint for other in tree.links.values() if other.joint}
    carriers = tree.ancestry(link.name)[len(tree.ancestry(within)) :]
    joints = [carrier.joint for carrier in carriers if carrier.joint]
    leaders = {leader.name: leader for leader in (_leader(joint, named) for joint in joints)}
    if len(leaders) > _MAX_FINGER_JOINTS:
        raise InputError(
            f"{len(leaders)} joints beyond the tip move {link.name}: give a later --tip"
        )
    steps = int(np.clip(_POSES ** (1 / len(leaders)), *_STEPS))
    grid = itertools.product(*(np.linspace(*_travel(one), steps) for one in leaders.values()))
    shape = bounding_hull(np.vstack([solid.points for solid in solids]), _FINE)
    poses = []
    for values in grid:
        leading = dict(zip(leaders, values, strict=True))
        positions = {joint.name: _position(joint, named, leading) for joint in joints}
        poses.append(moved(shape, tree.pose(link.name, positions, within)))
    places = np.reshape(poses, (*len(leaders) * [steps], -1, 3))
    # An arc of up to a quarter turn is within a sixth of the second difference from its chord.
    bends = (np.diff(places, 2, axis) for axis in range(len(leaders)))
    bulge = sum(np.linalg.norm(bend, axis=-1).max() / 6 for bend in bends)
    return (hull_vertices(places.reshape(-1, 3))[:, None] + bulge * CORNERS).reshape(-1, 3)


def _leader(joint: Joint, named: dict[str, Joint]) -> Joint:
    for _ in named:
        if not (joint.mimic and joint.mimic.leader in named):
            return joint
        joint = named[joint.mimic.leader]
    raise InputError(f"{joint.name} mimics itself in the end: give it another leader")


def _position(joint: Joint, named: dict[str, Joint], leading: dict[str, float]) -> float:
    if joint.name in leading or joint.mimic is None:
        return leading[joint.name]
    leader = named[joint.mimic.leader]
    return float(polyval(_position(leader, named, leading), joint.mimic.coefficients))


def _travel(joint: Joint) -> tuple[float, float]:
    if joint.kind == "free" or (joint.kind == "prismatic" and joint.range is None):
        raise InputError(f"{joint.name} may take its link anywhere: give it limits, or fix it")
    if joint.range is None or (joint.kind != "prismatic" and np.ptp(joint.range) > 2 * np.pi):
        return -np.pi, np.pi
    return joint.range
