"""The parameters of `zs_unitree`."""

from pydantic import Field, model_validator

from zs_robot.schema import Schema


class UnitreeParameters(Schema):
    """The robot, and the limits at which the bridge stops it."""

    robot: str = Field("go2", description="A shipped robot, or a robot's YAML file.")
    command_timeout: float = Field(
        0.2, gt=0, le=1, description="Seconds without joint_commands after which it damps."
    )
    lie_down_timeout: float = Field(
        8.0, ge=0, le=30, description="Seconds that the runtime has to lie down after an estop."
    )
    stop_temperature: float = Field(
        75.0, ge=40, description="The motor temperature, in °C, at which it sends an estop."
    )
    damp_temperature: float = Field(
        85.0, le=100, description="The motor temperature, in °C, at which it damps at once."
    )

    @model_validator(mode="after")
    def _in_order(self) -> "UnitreeParameters":
        if self.stop_temperature >= self.damp_temperature:
            raise ValueError("stop_temperature must be below damp_temperature")
        return self
