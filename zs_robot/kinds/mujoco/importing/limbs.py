"""Finds the legs and the trunk among a robot's links, by their layout and not by their names."""

from collections import defaultdict

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.importing.importer import MissingTipError
from zs_robot.robots.importing.tree import Link, Tree

_JOINTS = range(2, 5)  # of a leg
_MAX_LEGS = 8
_ALIKE = 0.3  # of the longer one's length, between two legs
_CARRIER = 0.01  # kg: a joint that moves more than this on the way to the trunk is an arm's
NOT_LEGGED = (
    f"A legged robot needs none, and has up to {_MAX_LEGS // 2} pairs of like legs on one trunk, "
    f"each of {_JOINTS[0]} to {_JOINTS[-1]} revolute joints, with a knee parallel to a hip."
)

Limb = list[Link]
"""The links that a chain of joints moves, from the trunk outwards."""


def find_legs(tree: Tree) -> tuple[Link, list[Limb]]:
    """The trunk's first link, and the largest set of like limbs. Any others are arms or a tail."""
    limbs = [limb for limb in _limbs(tree) if len(limb) in _JOINTS]
    lengths = [_length(tree, limb) for limb in limbs]
    sets = [
        [
            other
            for other, its in zip(limbs, lengths, strict=True)
            if len(other) == len(limb) and abs(its - length) <= _ALIKE * max(its, length)
        ]
        for limb, length in zip(limbs, lengths, strict=True)
    ]
    legs = max(sets, key=len, default=[])
    trunk = _trunk(tree, legs) if 2 <= len(legs) <= _MAX_LEGS and len(legs) % 2 == 0 else None
    if trunk is None:
        raise MissingTipError(NOT_LEGGED)
    if tree.has_loops or any(link.joint and link.joint.mimic for leg in legs for link in leg):
        raise InputError(
            "it has closed loops or mimic joints in its legs, and each joint needs a servo of its "
            "own: describe each leg as an open chain"
        )
    return trunk, legs


def _limbs(tree: Tree) -> list[Limb]:
    """The chains of turning joints that end freely, each as far up as it has no branch."""
    above: dict[str, Link | None] = {}
    below: dict[str, list[Link]] = defaultdict(list)
    moving = [link for link in tree.links.values() if link.joint]
    for link in moving:
        carriers = [one for one in tree.ancestry(link.name)[:-1] if one.joint]
        above[link.name] = carriers[-1] if carriers else None
        below[carriers[-1].name if carriers else ""].append(link)
    limbs = [[link] for link in moving if not below[link.name] and _turns(link)]
    for limb in limbs:
        while (upper := above[limb[0].name]) and len(below[upper.name]) == 1 and _turns(upper):
            limb.insert(0, upper)
    return limbs


def _turns(link: Link) -> bool:
    return link.joint is not None and link.joint.kind in ("revolute", "continuous")


def _length(tree: Tree, limb: Limb) -> float:
    """A limb's length from its first joint to its last, in metres."""
    origins = [tree.pose(link.name, {})[:3, 3] for link in limb]
    return float(np.linalg.norm(np.diff(origins, axis=0), axis=1).sum())


def _trunk(tree: Tree, legs: list[Limb]) -> Link | None:
    """The top link of the rigid part that carries the limbs. None if they are an arm's fingers."""
    lineages = zip(*(tree.ancestry(leg[0].name) for leg in legs), strict=False)
    shared = [links[0] for links in lineages if all(link is links[0] for link in links)]
    jointed = [index for index, link in enumerate(shared) if link.joint]
    if not jointed:
        return shared[1] if len(shared) > 1 and shared[0].name == "world" else shared[0]
    carried = sum(link.mass for link in shared[jointed[0] : jointed[-1]])
    return shared[jointed[-1]] if carried <= _CARRIER else None
