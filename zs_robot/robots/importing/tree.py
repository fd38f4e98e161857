"""A robot's links and joints, whichever kind of file they came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.robots.importing.solids import Solid, transform

_TURN = 2 * np.pi
_DEGREES = (20, 720)  # a larger limit stands for none
_MAX_STROKE = 15.0  # m


class Mimic(NamedTuple):
    """A joint's position as a polynomial in its leader's, the constant term first."""

    leader: str
    coefficients: tuple[float, ...]


class Inertia(NamedTuple):
    """A link's rotational inertia."""

    frame: np.ndarray
    """(4, 4) at the centre of mass, in the link's frame."""
    tensor: np.ndarray
    """(3, 3) in that frame, in kg·m²."""


@dataclass(frozen=True)
class Joint:
    """A joint, in the frame of the link that it moves. What the file leaves out is None."""

    name: str
    kind: Literal["revolute", "continuous", "prismatic", "free"]
    axis: np.ndarray
    anchor: np.ndarray = field(default_factory=lambda: np.zeros(3))
    range: tuple[float, float] | None = None
    speed: float | None = None
    effort: float | None = None
    mimic: Mimic | None = None

    def motion(self, position: float) -> np.ndarray:
        """The transform (4, 4) that the joint makes at `position`."""
        if self.kind == "prismatic":
            return transform(position * self.axis)
        turn = Rotation.from_rotvec(position * self.axis).as_matrix()
        return transform(self.anchor - turn @ self.anchor, turn)


@dataclass(frozen=True)
class Link:
    """A rigid part."""

    name: str
    parent: str | None
    origin: np.ndarray
    """(4, 4) in the parent's frame, with the joint at zero."""
    joint: Joint | None = None
    mass: float = 0.0
    solids: Callable[[], list[Solid]] = list
    """A function that reads the shapes, so that an unused link's meshes need not exist."""
    inertia: Callable[[], Inertia] = lambda: Inertia(np.eye(4), np.zeros((3, 3)))
    """A function that reads the inertia, which only some kinds need."""


@dataclass(frozen=True)
class Tree:
    """Links by name, each after its parent."""

    name: str
    links: dict[str, Link]
    floor: float | None = None
    """The height of the file's own ground plane, in the first link's frame."""
    has_loops: bool = False
    """Whether the file also ties links together in closed loops."""

    @property
    def root(self) -> str:
        """The name of the first link."""
        return next(iter(self.links))

    def ancestry(self, name: str) -> list[Link]:
        """The links from the root to this one."""
        link = self.links[name]
        return [*self.ancestry(link.parent), link] if link.parent else [link]

    def pose(self, name: str, positions: Mapping[str, float], within: str = "") -> np.ndarray:
        """A link's frame (4, 4), in the root's or an ancestor's. Joints not named are at zero."""
        pose = np.eye(4)
        for link in self.ancestry(name)[len(self.ancestry(within or self.root)) :]:
            pose = pose @ link.origin
            if link.joint:
                pose = pose @ link.joint.motion(positions.get(link.joint.name, 0.0))
        return pose


def with_range(joint: Joint, note: Callable[[str], None]) -> Joint:
    """The joint with a finite range. Limits in the wrong unit are refused."""
    name = joint.name
    if joint.kind == "continuous":
        return replace(joint, range=(-_TURN, _TURN))
    if joint.range is None and joint.kind == "revolute":
        note(f"{name} has no limits, so it is taken to turn from -pi to pi")
        return replace(joint, range=(-np.pi, np.pi))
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
        return replace(joint, range=(lower, lower + 2 * _TURN))
    return joint
