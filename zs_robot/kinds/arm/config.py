"""The schema of an arm's YAML file."""

import math
from typing import Annotated, ClassVar, Literal

import pydantic
from pydantic import PositiveFloat

from zs_robot.reaching.workspace import Workspace
from zs_robot.robots.config import TIMEOUT_BOUNDS, RobotConfig
from zs_robot.schema import Schema

_ROTOR_ACCELERATION = 250.0  # rad/s², under full effort with no load


class Limits(Schema):
    """The limits that the safety filter enforces, in metres, radians and seconds."""

    joint_speed: PositiveFloat
    joint_acceleration: PositiveFloat
    joint_jerk: PositiveFloat
    tool_speed: PositiveFloat
    clearance: PositiveFloat
    max_lead: PositiveFloat
    joint_scales: tuple[Annotated[float, pydantic.Field(gt=0, le=1)], ...] | None = None
    """Each joint's share of the joint limits and of `max_lead`, which is in m if prismatic."""

    @property
    def standoff(self) -> float:
        """The distance at which the arm slides along a surface, before `clearance` stops it."""
        return 2 * self.clearance


class Servo(Schema):
    """A joint's position servo in simulation. Its lag is damping / stiffness, in seconds."""

    stiffness: PositiveFloat
    damping: PositiveFloat
    effort: PositiveFloat

    @staticmethod
    def rotor_inertia(effort: float) -> float:
        """The armature of a motor's joint: enough that full effort cannot shake a light link."""
        return effort / _ROTOR_ACCELERATION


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
    """The tool that is mounted on the flange."""

    offset: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The tool's centre point, which tasks refer to, in the flange's frame in metres."""
    shapes: tuple[Shape, ...] = ()
    """The tool's collision shapes. The default is a rod from the flange to `offset`."""


class Description(RobotConfig):
    """An arm's YAML file."""

    unit_bounds: ClassVar[dict[str, tuple[float, str]]] = {
        "limits.joint_speed": (math.tau, "rad/s"),
        "limits.joint_acceleration": (40, "rad/s²"),
        "limits.joint_jerk": (10_000, "rad/s³"),
        "limits.tool_speed": (4, "m/s"),
        "limits.clearance": (0.25, "m"),
        "limits.max_lead": (math.pi, "rad"),
        "workspace": (20, "m"),
        "table_height": (3, "m"),
        "tool": (2, "m"),
        **TIMEOUT_BOUNDS,
    }

    kind: Literal["arm"]
    base_frame: str
    tool_frame: str
    joints: tuple[str, ...] = pydantic.Field(min_length=1)
    continuous: tuple[str, ...] = ()
    """The joints that have no end stops. Their ranges bound only the motion of one task."""
    home: tuple[float, ...]
    workspace: Workspace
    limits: Limits
    rate: float = pydantic.Field(100.0, ge=20, le=1000)
    """The control rate in Hz, unless the runtime is given another."""
    servos: dict[str, Servo] = pydantic.Field(default_factory=dict)
    """A simulated servo for each joint, unless the MJCF has actuators."""
    touching: tuple[tuple[str, str], ...] = ()
    """Pairs of bodies that are excluded from collision checks."""
    timeouts: Timeouts = Timeouts()
    tool: Tool = Tool()
    table_height: float = 0.0
    calibration: str | None = None
    """A Universal Robots calibration file. A loaded arm has it built into its MJCF."""

    @pydantic.model_validator(mode="after")
    def _fits_joints(self) -> "Description":
        for key, values in (("home", self.home), ("joint_scales", self.limits.joint_scales)):
            if values is not None and len(values) != len(self.joints):
                raise ValueError(f"{key} has {len(values)} values for {len(self.joints)} joints")
        if self.servos and set(self.servos) != set(self.joints):
            raise ValueError(f"servos needs one for each of {', '.join(self.joints)}")
        if unknown := set(self.continuous) - set(self.joints):
            raise ValueError(f"continuous names what is not in joints: {', '.join(unknown)}")
        return self
