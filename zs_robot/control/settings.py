"""The controller's settings."""

from typing import Literal, TypeVar

import pydantic

from zs_robot.robots.robot import Robot
from zs_robot.schema import Schema

Mode = Literal["policy", "assisted"]
Device = Literal["auto", "cpu", "cuda"]
SettingsT = TypeVar("SettingsT", bound="Settings")


class Settings(Schema):
    """The options of `Controller`, which are parameters of `zs_runtime` too.

    `rate` and `device` are fixed once the controller exists.
    """

    model_config = pydantic.ConfigDict(frozen=False, validate_assignment=True)

    mode: Mode = pydantic.Field("assisted", description="`policy` has no planners or servos.")
    rate: float = pydantic.Field(
        100.0,
        frozen=True,
        ge=20,
        le=1000,
        description="Commands a second, if not the robot's own rate.",
    )
    speed_scale: float = pydantic.Field(
        1.0, gt=0, le=1, description="The share of the speed limits to use."
    )
    device: Device = pydantic.Field("cpu", frozen=True, description="Where the look-ahead runs.")

    def for_robot(self: SettingsT, robot: Robot) -> SettingsT:
        """A copy, with the robot's own rate unless another was given."""
        given = "rate" in self.model_fields_set
        return self.model_copy(update={} if given else {"rate": robot.description.rate})
