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
    tool_speed: PositiveFloat
    clearance: PositiveFloat
    max_lead: PositiveFloat
    state_timeout: PositiveFloat

    @property
    def standoff(self) -> float:
        """The distance at which the arm slides along a surface, before `clearance` stops it."""
        return 2 * self.clearance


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

    @pydantic.model_validator(mode="after")
    def _home_fits_joints(self) -> "Description":
        if len(self.home) != len(self.joints):
            raise ValueError(f"home has {len(self.home)} values for {len(self.joints)} joints")
        return self
