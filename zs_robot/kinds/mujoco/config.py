"""The schema of a MuJoCo robot's YAML file."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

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


class MujocoConfig(Schema):
    """A robot of the kind `mujoco`."""

    kind: Literal["mujoco"]
    name: str = Field(min_length=1)
    mjcf: str
    rate: float = Field(50.0, ge=20, le=500)
    """Commands a second. A model runs only at the rate that it was trained for."""
    servo: ServoConfig
    joints: dict[str, JointConfig] = Field(min_length=1)
    feet: tuple[str, ...] = ()
    """The spheres that it walks on, by their geoms' names."""
    features: dict[str, FeatureConfig] = Field(min_length=1, max_length=32)
