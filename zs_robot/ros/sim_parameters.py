"""The parameters of `zs_sim`."""

from pydantic import Field

from zs_robot.fb.model_folder import Model
from zs_robot.robots.kinds import Robot, load_robot
from zs_robot.schema import Schema


class SimParameters(Schema):
    """docs/ros.md lists these."""

    robot: str | None = Field(None, description="A shipped robot, or a robot's YAML file.")
    model: str = Field("ur5e", description="The model whose robot to take, if none is named.")
    rate: float | None = Field(
        None, ge=1, le=1000, description="States a second: 250, or a base's own."
    )
    start: tuple[float, ...] | None = Field(
        None, description="An arm's joint positions, or a base's x, y and heading."
    )
    world: str = Field("open", description="For a base: a shipped world, or a world's YAML file.")
    enable_stamped_cmd_vel: bool = Field(
        True, description="TwistStamped for a base, and not Twist."
    )

    def load_robot(self) -> Robot:
        """The robot that `robot` and `model` stand for."""
        return load_robot(self.robot) if self.robot else Model.load(self.model).robot
