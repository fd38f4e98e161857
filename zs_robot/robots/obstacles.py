"""Solids that no part of the robot may touch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from zs_robot.errors import InputError
from zs_robot.values import as_quaternion, as_vector

if TYPE_CHECKING:
    import mujoco

MAX_OBSTACLES = 256
_MAX_SIZE = 100.0  # m


@dataclass(frozen=True)
class Obstacle:
    """A solid in the base frame, as a ROS marker describes it."""

    shape: Literal["box", "sphere", "cylinder"]
    position: tuple[float, ...]
    """The position of the centre, in metres."""
    size: tuple[float, ...]
    """The full extent along its own x, y and z. A round shape takes its largest diameter."""
    orientation: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0)
    """A quaternion: x, y, z, w."""
    name: str = ""

    def __post_init__(self) -> None:
        what = f"the obstacle {self.name}".strip()
        if self.shape not in ("box", "sphere", "cylinder"):
            raise InputError(f"{what} is a '{self.shape}': use box, sphere or cylinder")
        values = {
            "position": as_vector(self.position, f"the position of {what}"),
            "size": as_vector(self.size, f"the size of {what}"),
            "orientation": as_quaternion(self.orientation, what),
        }
        if not (values["size"].min() > 0 and values["size"].max() <= _MAX_SIZE):
            raise InputError(f"the size of {what} must be above 0 and at most {_MAX_SIZE:g} m")
        for field, value in values.items():
            object.__setattr__(self, field, tuple(value.tolist()))

    def add_to(self, body: "mujoco.MjsBody", name: str) -> None:
        """Fix this solid to a body of a MuJoCo model. It has no mass, and collides with all."""
        import mujoco  # which would delay each command's start

        half, kinds = np.array(self.size) / 2, mujoco.mjtGeom
        kind, size = {
            "box": (kinds.mjGEOM_BOX, half),
            "sphere": (kinds.mjGEOM_SPHERE, [half.max(), 0, 0]),
            "cylinder": (kinds.mjGEOM_CYLINDER, [half[:2].max(), half[2], 0]),
        }[self.shape]
        turn = np.roll(self.orientation, 1)
        body.add_geom(
            name=name, type=kind, size=size, pos=self.position, quat=turn, mass=0, contype=-1
        )
