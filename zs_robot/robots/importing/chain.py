"""The joints from a robot's base to its tool."""

import dataclasses
import difflib
from collections.abc import Callable

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.importing.tree import Joint, Link, Tree

_TURN = 2 * np.pi
_MAX_JOINTS, _MAX_LINKS = 12, 500
_DEGREES = (20, 720)  # a larger limit stands for none
_SHORTEST, _MAX_STROKE = 0.05, 15.0  # m


class Chain:
    """The arm within a tree. Each of its `joints` has a range."""

    def __init__(self, tree: Tree, tip: str, base: str | None, note: Callable[[str], None]) -> None:
        if len(tree.links) > _MAX_LINKS:
            raise InputError(
                f"it has more than {_MAX_LINKS} links: take out those far from the arm"
            )
        _require_link(tree, tip, "--tip")
        self.tree, self.tip = _from_base(tree, base, tip, note) if base else tree, tip
        self.path = self.tree.lineage(tip)
        """The links from the base to the tip."""
        self.moving = [link for link in self.path if link.joint]
        self.joints = [_ranged(link, link.joint, note) for link in self.moving if link.joint]
        if not self.joints:
            raise InputError(f"no joint moves {tip}: give the link at the arm's end as --tip")
        if len(self.joints) > _MAX_JOINTS:
            raise InputError(f"more than {_MAX_JOINTS} joints move {tip}: give a nearer --base")
        self.names = [joint.name for joint in self.joints]
        self.mount = self.tree.links[self.moving[0].parent or self.tree.root]
        """The link on which the first joint sits."""

    def carriers(self, link: str) -> int:
        """How many of the joints move a link."""
        lineage = {one.name for one in self.tree.lineage(link)}
        return sum(one.name in lineage for one in self.moving)

    @property
    def length(self) -> float:
        """From the first joint through each link to the tip, with prismatic joints run out."""
        beyond = self.path[len(self.tree.lineage(self.moving[0].name)) :]
        strokes = [np.ptp(joint.range or 0) for joint in self.joints if joint.kind == "prismatic"]
        steps = [np.linalg.norm(link.origin[:3, 3]) for link in beyond]
        return max(float(sum(steps) + sum(strokes)), _SHORTEST)


def _require_link(tree: Tree, name: str, option: str) -> None:
    if name not in tree.links:
        close = difflib.get_close_matches(name, tree.links, n=1)
        hint = f" (did you mean '{close[0]}'?)" if close else ""
        raise InputError(
            f"{option}: there is no '{name}'{hint}: use one of {', '.join(tree.links)}"
        )


def _from_base(tree: Tree, base: str, tip: str, note: Callable[[str], None]) -> Tree:
    _require_link(tree, base, "--base")
    if base not in (link.name for link in tree.lineage(tip)):
        raise InputError(f"--base: {base} does not carry {tip}")
    links = {base: dataclasses.replace(tree.links[base], parent=None, origin=np.eye(4), joint=None)}
    for link in tree.links.values():
        if link.parent in links:
            links[link.name] = link
    if others := [name for name in tree.links if name not in links]:
        note(f"left out, with their shapes, as {base} does not carry them: {', '.join(others)}")
    return Tree(tree.name, links, tree.floor if base == tree.root else None)


def _ranged(link: Link, joint: Joint, note: Callable[[str], None]) -> Joint:
    name = joint.name
    if joint.kind == "free":
        raise InputError(
            f"{name} moves in several directions, and no servo can drive it: fix it in the file, "
            f"or give --base {link.name} if the arm begins beyond it"
        )
    if joint.mimic:
        raise InputError(
            f"{name} only mimics {joint.mimic.leader}, and each joint of an arm needs a command of "
            f"its own: give --tip {link.parent} or another link before it"
        )
    if joint.kind == "continuous":
        return dataclasses.replace(joint, range=(-_TURN, _TURN))
    if joint.range is None and joint.kind == "revolute":
        note(f"{name} has no limits, so it is taken to turn from -pi to pi")
        return dataclasses.replace(joint, range=(-np.pi, np.pi))
    if joint.range is None or joint.range[0] >= joint.range[1]:
        raise InputError(f"{name} has no range: give it a lower limit and a higher upper one")
    lower, upper = joint.range
    if joint.kind == "prismatic" and max(-lower, upper) > _MAX_STROKE:
        raise InputError(f"{name} slides from {lower:g} to {upper:g} m: give its limits in metres")
    if joint.kind == "revolute" and _DEGREES[0] <= max(-lower, upper) <= _DEGREES[1]:
        raise InputError(
            f"the limits of {name}, {lower:g} to {upper:g}, look like degrees: give radians, "
            "or make it continuous if it has no end stops"
        )
    if joint.kind == "revolute" and upper - lower > 2.01 * _TURN:
        note(f"{name} may turn from {lower:g} to {upper:g} rad, of which two turns are used")
        lower = float(np.clip(-_TURN, lower, upper - 2 * _TURN))
        return dataclasses.replace(joint, range=(lower, lower + 2 * _TURN))
    return joint
