"""The schema of a tabletop robot's YAML file: an arm's keys, a gripper, an object and an area."""

import math
from typing import ClassVar, Literal

import pydantic
from pydantic import PositiveFloat

from zs_robot.kinds.arm import config as arm
from zs_robot.schema import Schema

_Size = tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class GripperConfig(Schema):
    """A gripper with two fingers and one commanded joint. Other joints must mimic that one."""

    joint: str
    closed: float
    open: float
    """The joint's positions with the fingers together, and as far apart as they are to go."""
    fingers: tuple[str, str]
    """The two bodies of the MJCF that may touch the object."""
    finger_size: _Size
    """A fingertip's width and thickness, and the finger's free length under the palm, in m."""
    speed: PositiveFloat = 0.15
    """The limit on the opening's rate of change, in m/s."""
    squeeze: PositiveFloat = 0.01
    """How far the commanded opening may be under the measured one, in m. This limits the grip."""
    force: PositiveFloat = 20.0
    """The force of each finger at full `squeeze`, in N. It sets the simulated servo's stiffness."""
    mjcf: str | None = None
    mount: str | None = None
    """The gripper's own MJCF, and the arm's site to mount it on. A loaded robot has it built in."""

    @pydantic.model_validator(mode="after")
    def _complete(self) -> "GripperConfig":
        if self.open == self.closed:
            raise ValueError("open and closed must differ")
        if (self.mjcf is None) != (self.mount is None):
            raise ValueError("give both mjcf and mount, or neither")
        return self


class ObjectConfig(Schema):
    """The rigid object. The tracker's pose is that of its centre."""

    shape: Literal["box", "cylinder"]
    size: _Size
    """The full extent along its own x, y and z, in m. A cylinder's axis is z."""
    mass: PositiveFloat = 0.06
    friction: PositiveFloat = 0.5
    """The mass in kg, and the coefficient of friction on the table. Only simulation uses them."""

    @pydantic.model_validator(mode="after")
    def _round(self) -> "ObjectConfig":
        if self.shape == "cylinder" and self.size[0] != self.size[1]:
            raise ValueError("a cylinder's size is its diameter twice, and then its height")
        return self


class Area(Schema):
    """The part of the table in which the object's centre stays, in metres."""

    lower: tuple[float, float]
    upper: tuple[float, float]
    lift: PositiveFloat
    """The greatest height of the object's underside over the table."""

    @pydantic.model_validator(mode="after")
    def _not_empty(self) -> "Area":
        if any(high <= low for low, high in zip(self.lower, self.upper, strict=True)):
            raise ValueError("each of upper must be above the same of lower")
        return self


class Handling(Schema):
    """The limits on the tool while it works on the object."""

    tool_speed: PositiveFloat = 0.2
    turn_speed: PositiveFloat = 1.5
    contact_speed: PositiveFloat = 0.1
    """The speed at which a finger may meet or push the object, and the object meet the table."""
    press: PositiveFloat = 0.0003
    """How far the target may be below a tool that is stopped, in m. Sideways it is 4 times that."""


class Timeouts(arm.Timeouts):
    """An arm's timeouts, and that of the tracker, which does not apply to a held object."""

    object_pose: PositiveFloat = 1.0


class Description(arm.Description):
    """A tabletop robot's YAML file."""

    unit_bounds: ClassVar[dict[str, tuple[float, str]]] = {
        **arm.Description.unit_bounds,
        "gripper.open": (math.tau, "m or rad"),
        "gripper.closed": (math.tau, "m or rad"),
        "gripper.finger_size": (0.5, "m"),
        "gripper.speed": (1, "m/s"),
        "gripper.squeeze": (0.05, "m"),
        "object.size": (0.5, "m"),
        "object.mass": (20, "kg"),
        "area": (5, "m"),
        "handling.tool_speed": (0.5, "m/s"),
        "handling.contact_speed": (0.5, "m/s"),
        "handling.press": (0.02, "m"),
        "handling.turn_speed": (math.pi, "rad/s"),
        "timeouts.object_pose": (10, "s"),
    }

    kind: Literal["tabletop"]  # type: ignore[assignment]
    gripper: GripperConfig
    object: ObjectConfig
    area: Area
    handling: Handling = Handling()
    timeouts: Timeouts = Timeouts()

    @pydantic.model_validator(mode="after")
    def _tool_is_the_gripper(self) -> "Description":
        if any(self.tool.offset):
            raise ValueError("tool.offset must be zero: the gripper's MJCF places the fingers")
        return self

    def of_arm(self) -> arm.Description:
        """The keys that describe the arm alone."""
        values = {key: getattr(self, key) for key in arm.Description.model_fields}
        values["kind"] = "arm"
        return arm.Description.model_construct(**values)
