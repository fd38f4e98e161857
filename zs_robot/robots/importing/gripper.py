"""The space that fingers, and other parts that move by themselves, may take up."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.polynomial.polynomial import polyval

from zs_robot.errors import InputError
from zs_robot.robots.importing.hulls import enclose, outermost
from zs_robot.robots.importing.solids import CORNERS, Solid, moved
from zs_robot.robots.importing.tree import Joint, Link, Tree

_POSES, _STEPS, _MAX_JOINTS = 400, (5, 33), 5
_FINE = 1e-3  # m


def swept(tree: Tree, link: Link, solids: Sequence[Solid], within: str) -> np.ndarray:
    """Points, in the frame of the ancestor `within`, around the link over all of its travel."""
    named = {other.joint.name: other.joint for other in tree.links.values() if other.joint}
    carriers = tree.lineage(link.name)[len(tree.lineage(within)) :]
    joints = [carrier.joint for carrier in carriers if carrier.joint]
    leaders = {leader.name: leader for leader in (_leader(joint, named) for joint in joints)}
    if len(leaders) > _MAX_JOINTS:
        raise InputError(
            f"{len(leaders)} joints beyond the tip move {link.name}: give a later --tip"
        )
    steps = int(np.clip(_POSES ** (1 / len(leaders)), *_STEPS))
    grid = itertools.product(*(np.linspace(*_travel(one), steps) for one in leaders.values()))
    shape = enclose(np.vstack([solid.points for solid in solids]), _FINE)
    poses = []
    for values in grid:
        leading = dict(zip(leaders, values, strict=True))
        positions = {joint.name: _position(joint, named, leading) for joint in joints}
        poses.append(moved(shape, tree.pose(link.name, positions, within)))
    places = np.reshape(poses, (*len(leaders) * [steps], -1, 3))
    # An arc of up to a quarter turn is within a sixth of the second difference from its chord.
    bends = (np.diff(places, 2, axis) for axis in range(len(leaders)))
    bulge = sum(np.linalg.norm(bend, axis=-1).max() / 6 for bend in bends)
    return (outermost(places.reshape(-1, 3))[:, None] + bulge * CORNERS).reshape(-1, 3)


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
