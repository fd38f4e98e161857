"""The schema of a robot's YAML file."""

from typing import Literal

import pydantic
from pydantic import PositiveFloat

from zs_robot.robots.workspace import Workspace
from zs_robot.schema import Schema


class Limits(Schema):
    """What the safety filter enforces, in metres, radians and seconds."""

    joint_speed: PositiveFloat
    joint_acceleration: PositiveFloat
    joint_jerk: PositiveFloat
    tool_speed: PositiveFloat
    clearance: PositiveFloat
    max_lead: PositiveFloat

    @property
    def standoff(self) -> float:
        """The distance at which the arm slides along a surface, before `clearance` stops it."""
        return 2 * self.clearance


class Timeouts(Schema):
    """Seconds of silence on each input after which the robot stops. None means never."""

    joint_states: PositiveFloat = 0.1
    transforms: PositiveFloat = 1.0
    obstacles: PositiveFloat | None = None
    estop: PositiveFloat | None = None


class Shape(Schema):
    """A solid on the flange, in the flange's frame."""

    shape: Literal["box", "sphere", "cylinder"]
    position: tuple[float, float, float]
    size: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    orientation: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0)


class Tool(Schema):
    """What is mounted on the flange."""

    offset: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Of the point that tasks refer to."""
    shapes: tuple[Shape, ...] = ()
    """If there are none, a rod stands for whatever reaches out to `offset`."""


class Description(Schema):
    """All that the code knows of a robot, beside its MJCF."""

    name: str
    kind: Literal["arm"]
    mjcf: str
    base_frame: str
    tool_frame: str
    joints: tuple[str, ...] = pydantic.Field(min_length=1)
    home: tuple[float, ...]
    workspace: Workspace
    limits: Limits
    rate: float = pydantic.Field(100.0, ge=20, le=1000)
    """Commands a second, unless the runtime is given another."""
    timeouts: Timeouts = Timeouts()
    tool: Tool = Tool()
    table_height: float = 0.0
    calibration: str | None = None
    """A Universal Robots calibration file. A loaded arm has it built into its MJCF."""

    @pydantic.model_validator(mode="after")
    def _home_fits_joints(self) -> "Description":
        if len(self.home) != len(self.joints):
            raise ValueError(f"home has {len(self.home)} values for {len(self.joints)} joints")
        return self
