"""A robot's links and joints, whichever kind of file they came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.robots.importing.solids import Solid, transform


class Mimic(NamedTuple):
    """A joint's position as a polynomial in its leader's, the constant term first."""

    leader: str
    coefficients: tuple[float, ...]


@dataclass(frozen=True)
class Joint:
    """Whatever the file leaves open is None. Vectors are in the frame of the link that moves."""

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
    """Reads its shapes, so that the meshes of links that are left out need not exist."""


@dataclass(frozen=True)
class Tree:
    """Links by name, each after its parent."""

    name: str
    links: dict[str, Link]
    floor: float | None = None
    """The height of the file's own ground plane, in the first link's frame."""

    @property
    def root(self) -> str:
        """The name of the first link."""
        return next(iter(self.links))

    def lineage(self, name: str) -> list[Link]:
        """The links from the root to this one."""
        link = self.links[name]
        return [*self.lineage(link.parent), link] if link.parent else [link]

    def pose(self, name: str, positions: Mapping[str, float], within: str = "") -> np.ndarray:
        """A link's frame (4, 4), in the root's or an ancestor's. Joints not named are at zero."""
        pose = np.eye(4)
        for link in self.lineage(name)[len(self.lineage(within or self.root)) :]:
            pose = pose @ link.origin
            if link.joint:
                pose = pose @ link.joint.motion(positions.get(link.joint.name, 0.0))
        return pose
