"""How a controller runs."""

import pydantic

from zs_robot.control.guidance import Mode
from zs_robot.schema import Schema


class Settings(Schema):
    """The options of `Controller`, which are parameters of `zs_runtime` too."""

    mode: Mode = pydantic.Field(
        "assisted", description="policy: the learned argmax alone. assisted: with a final servo."
    )
    rate: float = pydantic.Field(100.0, ge=20, le=1000, description="Commands a second.")
    speed_scale: float = pydantic.Field(
        1.0, gt=0, le=1, description="The share of the joint and tool speed limits to use."
    )
