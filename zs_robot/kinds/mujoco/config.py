"""The schema of a MuJoCo robot's YAML file."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from zs_robot.robots.config import RobotConfig
from zs_robot.schema import Schema


class JointConfig(Schema):
    """One driven joint, in rad and N·m, or for a sliding joint in m and N."""

    home: float
    """The position that actions are relative to. A legged robot stands there."""
    rest: float | None = None
    """The position in which the robot is left without power, if that is not `home`."""
    torque: PositiveFloat
    speed: PositiveFloat


class ServoConfig(Schema):
    """The gains of the driver's servos: torque = kp·(target − position) − kd·velocity."""

    kp: PositiveFloat
    kd: NonNegativeFloat


class SafetyConfig(Schema):
    """The settings of the safety filter, and the time limits of tasks. Training reads none."""

    damping: float = Field(3.0, gt=0, le=100)
    """The servos' kd while they only damp, in N·m·s/rad."""
    state_timeout: float = Field(0.1, ge=0.02, le=0.5)
    """The age at which a state is stale, in seconds."""
    cmd_vel_timeout: float = Field(0.5, ge=0.05, le=5)
    """The silence after which a velocity command ends, in seconds."""
    travel_time: float = Field(30.0, gt=0, le=3600)
    """The time after which a reward that makes the robot travel ends, in seconds."""
    stand_up_time: float = Field(2.0, ge=1, le=10)
    """The time from lying to standing, in seconds."""
    lie_down_time: float = Field(2.0, ge=1, le=10)
    """The time from standing to lying, in seconds."""
    fall_tilt: float = Field(1.05, ge=0.3, le=1.4)
    """The base's angle from upright at which the robot has fallen, in rad."""


class FeatureConfig(Schema):
    """A quantity that rewards may depend on."""

    range: tuple[float, float]
    """The values that tasks may ask for."""
    neutral: float | None = None
    """The value to stay near when a task leaves the feature out."""
    sensor: str | None = None
    """The MJCF's sensor that measures it, unless it is built in."""
    index: NonNegativeInt = 0
    """Which of that sensor's outputs it is."""
    unit: str = ""
    """The unit of a sensor's output, for people."""

    @model_validator(mode="after")
    def _in_order(self) -> "FeatureConfig":
        lower, upper = self.range
        if not lower < upper:
            raise ValueError("a range is [lower, upper], with lower below upper")
        if self.neutral is not None and not lower <= self.neutral <= upper:
            raise ValueError("the neutral value is outside the range")
        return self


class MujocoConfig(RobotConfig):
    """A robot of the kind `mujoco`."""

    kind: Literal["mujoco"]
    name: str = Field(min_length=1)
    rate: float = Field(50.0, ge=20, le=500)
    """Commands a second. A model runs only at the rate that it was trained for."""
    servo: ServoConfig
    safety: SafetyConfig = SafetyConfig()
    joints: dict[str, JointConfig] = Field(min_length=1)
    feet: tuple[str, ...] = ()
    """The spheres that it walks on, by their geoms' names."""
    features: dict[str, FeatureConfig] = Field(min_length=1, max_length=32)
