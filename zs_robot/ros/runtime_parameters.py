"""The parameters of `zs_runtime`."""

from typing import Literal

from pydantic import Field

from zs_robot.control.settings import Device, Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.config import Description
from zs_robot.kinds.arm.robot import Arm
from zs_robot.robots.kinds import Robot, load_robot

LIVE = ("mode", "speed_scale", "path_speed")
"""Those that may change while a model is loaded."""
_ARM_PATH_SPEED = 0.1  # m/s


class Parameters(Settings):
    """docs/ros.md lists these."""

    model: str | None = Field(
        None, description="A shipped model or a model folder, if not that of `robot`, or ur5e."
    )
    robot: str | None = Field(
        None, description="A robot whose tool, table and limits replace those in the model."
    )
    device: Device = Field(
        "auto", description="Where an arm's look-ahead runs: cpu, cuda, or whichever is quicker."
    )
    autostart: bool = Field(True, description="Configure and activate without being told.")
    path_speed: float | None = Field(
        None, gt=0, description="Metres a second along the next path: 0.1, or a base's limit."
    )
    controller: Literal["forward_position", "joint_trajectory"] = Field(
        "forward_position", description="The kind of ros2_control controller to command."
    )
    controller_name: str | None = Field(
        None,
        pattern=r"^(/?[A-Za-z_]\w*)(/[A-Za-z_]\w*)*$",
        description="Its name, if not that kind with `_controller` added.",
    )
    enable_stamped_cmd_vel: bool = Field(
        True, description="TwistStamped for a base, and not Twist."
    )
    open_space: bool = Field(
        False, description="Let a base drive when its lidar has nothing in range."
    )
    prefix: str = Field("", description="Put before the name of each joint and frame.")
    joint_names: tuple[str, ...] | None = Field(
        None, description="The driver's name for each joint, in the robot's order."
    )
    followed_frames: tuple[str, ...] = Field(
        ("map",), description="Tasks and obstacles in these frames move with them."
    )

    def load_model(self) -> Model:
        """The model that `model` and `robot` stand for."""
        name = self.model or (load_robot(self.robot).description.name if self.robot else "ur5e")
        return Model.load(name, self.robot)

    def speed_on_paths(self, robot: Robot) -> float:
        """In metres a second."""
        return self.path_speed or (_ARM_PATH_SPEED if isinstance(robot, Arm) else robot.speeds[0])

    def driver_joints(self, description: Description) -> list[str]:
        """The joints, as the driver names them."""
        names = self.joint_names or description.joints
        if not len(names) == len(set(names)) == len(description.joints):
            raise InputError(
                f"joint_names needs one name for each of {', '.join(description.joints)}"
            )
        return [self.prefix + name for name in names]

    def command_topic(self) -> str:
        """Where the controller listens."""
        leaf = "commands" if self.controller == "forward_position" else "joint_trajectory"
        return f"{self.controller_name or f'{self.controller}_controller'}/{leaf}"
