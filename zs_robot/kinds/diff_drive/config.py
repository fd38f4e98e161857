"""The schema of a mobile base's YAML file."""

import math
from typing import ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from zs_robot.robots.config import TIMEOUT_BOUNDS, RobotConfig
from zs_robot.schema import Schema


class MobileLimits(Schema):
    """The limits that the safety filter enforces, in metres, radians and seconds."""

    speed: PositiveFloat
    """The top speed of each wheel over the floor. A base at full speed thus cannot turn."""
    reverse_speed: PositiveFloat
    turn_speed: PositiveFloat
    acceleration: PositiveFloat
    turn_acceleration: PositiveFloat
    clearance: PositiveFloat
    reaction_time: PositiveFloat
    travel_time: float = Field(30.0, gt=0, le=3600)
    """How long a reward that has no resting place may keep the base driving."""


class MobileTimeouts(Schema):
    """Seconds of silence on each input after which the robot stops. None means never."""

    odom: PositiveFloat = 0.25
    scan: PositiveFloat | None = 0.6
    transforms: PositiveFloat = 1.0
    obstacles: PositiveFloat | None = None
    estop: PositiveFloat | None = None


class StockDriver(Schema):
    """The behaviour of the robot's own driver, which the simulation copies."""

    command_step: NonNegativeFloat
    odom_rate: float = Field(ge=1, le=1000)
    scan_rate: float = Field(ge=1, le=100)
    beams: int = Field(ge=8, le=10_000)
    min_range: NonNegativeFloat
    max_range: PositiveFloat


class MobileDescription(RobotConfig):
    """A mobile base's YAML file."""

    unit_bounds: ClassVar[dict[str, tuple[float, str]]] = {
        "limits.speed": (4, "m/s"),
        "limits.reverse_speed": (4, "m/s"),
        "limits.turn_speed": (math.tau, "rad/s"),
        "limits.acceleration": (10, "m/s²"),
        "limits.turn_acceleration": (40, "rad/s²"),
        "limits.clearance": (0.75, "m"),
        "limits.reaction_time": (5, "s"),
        "track": (3, "m"),
        "wheel_radius": (1, "m"),
        "radius": (3, "m"),
        "height": (5, "m"),
        "window": (20, "m"),
        "driver.command_step": (0.5, "m/s"),
        "driver.min_range": (5, "m"),
        "driver.max_range": (300, "m"),
        **TIMEOUT_BOUNDS,
    }

    kind: Literal["differential_base"]
    odom_frame: str
    base_frame: str
    scan_frame: str
    rate: float = Field(20.0, ge=20, le=1000)
    track: PositiveFloat
    wheel_radius: PositiveFloat
    radius: PositiveFloat
    height: PositiveFloat
    window: PositiveFloat
    limits: MobileLimits
    timeouts: MobileTimeouts = MobileTimeouts()
    driver: StockDriver

    @property
    def joints(self) -> tuple[str, ...]:
        """The names of a state's coordinates, as if the base were on a planar joint."""
        return ("x", "y", "heading")
