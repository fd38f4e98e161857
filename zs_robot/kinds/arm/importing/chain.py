"""The joints from a robot's base to its tool."""

import dataclasses
import difflib
from collections.abc import Callable

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.importing.tree import Joint, Link, Tree, with_range

_MAX_JOINTS = 12
_SHORTEST = 0.05  # m


class Chain:
    """The kinematic chain from base to tip. Each of its `joints` has a finite range."""

    def __init__(self, tree: Tree, tip: str, base: str | None, note: Callable[[str], None]) -> None:
        _require_link(tree, tip, "--tip")
        self.tree, self.tip = _from_base(tree, base, tip, note) if base else tree, tip
        self.path = self.tree.ancestry(tip)
        """The links from the base to the tip."""
        self.moving = [link for link in self.path if link.joint]
        self.joints = [_commanded(link, link.joint, note) for link in self.moving if link.joint]
        if not self.joints:
            raise InputError(f"no joint moves {tip}: give the link at the arm's end as --tip")
        if len(self.joints) > _MAX_JOINTS:
            raise InputError(f"more than {_MAX_JOINTS} joints move {tip}: give a nearer --base")
        self.names = [joint.name for joint in self.joints]
        self.mount = self.tree.links[self.moving[0].parent or self.tree.root]
        """The link on which the first joint sits."""

    def joints_above(self, link: str) -> int:
        """The number of the chain's joints that move a link."""
        ancestry = {one.name for one in self.tree.ancestry(link)}
        return sum(one.name in ancestry for one in self.moving)

    @property
    def length(self) -> float:
        """The length in metres from the first joint to the tip, with prismatic joints extended."""
        beyond = self.path[len(self.tree.ancestry(self.moving[0].name)) :]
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
    if base not in (link.name for link in tree.ancestry(tip)):
        raise InputError(f"--base: {base} does not carry {tip}")
    links = {base: dataclasses.replace(tree.links[base], parent=None, origin=np.eye(4), joint=None)}
    for link in tree.links.values():
        if link.parent in links:
            links[link.name] = link
    if others := [name for name in tree.links if name not in links]:
        note(f"left out, with their shapes, as {base} does not carry them: {', '.join(others)}")
    return Tree(tree.name, links, tree.floor if base == tree.root else None)


def _commanded(link: Link, joint: Joint, note: Callable[[str], None]) -> Joint:
    """A joint of the chain, which a servo of its own must be able to drive."""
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
    return with_range(joint, note)
