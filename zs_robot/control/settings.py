"""How a controller runs."""

import pydantic

from zs_robot.control.guide import Mode
from zs_robot.schema import Schema


class Settings(Schema):
    """The options of `Controller`, which are parameters of `zs_runtime` too.

    Only `speed_scale` may change while it runs.
    """

    model_config = pydantic.ConfigDict(frozen=False, validate_assignment=True)

    mode: Mode = pydantic.Field(
        "assisted", frozen=True, description="`policy` is the learned argmax alone."
    )
    rate: float = pydantic.Field(
        100.0, frozen=True, ge=20, le=1000, description="Commands a second."
    )
    speed_scale: float = pydantic.Field(
        1.0, gt=0, le=1, description="The share of the joint and tool speed limits to use."
    )
