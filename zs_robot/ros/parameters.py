"""The parameters of `zs_runtime` and `zs_sim`, and their declaration from a schema."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import Field
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from zs_robot.control.settings import Device, Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.robots.robot import Robot, load_robot
from zs_robot.schema import Schema, SchemaT, validate

LIVE = ("mode", "speed_scale", "path_speed")
"""The parameters that may change while a model is loaded."""
_UNSET = ""  # ROS has no None


class RuntimeParameters(Settings):
    """The parameters of `zs_runtime`, which docs/ros.md lists."""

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
        None, gt=0, description="Metres a second along the next path, if not the robot's own."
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
        True, description="TwistStamped on cmd_vel, and not Twist."
    )
    open_space: bool = Field(
        False, description="Let a mobile robot travel when its lidar has nothing in range."
    )
    prefix: str = Field("", description="Put before the name of each joint and frame.")
    joint_names: tuple[str, ...] | None = Field(
        None, description="The driver's name for each joint, in the robot's order."
    )
    followed_frames: tuple[str, ...] = Field(
        ("map",), description="Tasks and obstacles in these frames move with them."
    )

    actions: Literal["all", "execute", "none"] = Field(
        "all", description="The actions to serve: `execute` leaves Nav2's names to Nav2."
    )

    def load_model(self) -> Model:
        """The model that `model` and `robot` stand for."""
        name = self.model or (load_robot(self.robot).description.name if self.robot else "ur5e")
        return Model.load(name, self.robot)

    def driver_joints(self, description: Any) -> list[str]:
        """The driver's name for each of the `joints` of a robot's description."""
        names = self.joint_names or description.joints
        if not len(names) == len(set(names)) == len(description.joints):
            raise InputError(
                f"joint_names needs one name for each of {', '.join(description.joints)}"
            )
        return [self.prefix + name for name in names]

    def command_topic(self) -> str:
        """The topic of the ros2_control controller's commands."""
        leaf = "commands" if self.controller == "forward_position" else "joint_trajectory"
        return f"{self.controller_name or f'{self.controller}_controller'}/{leaf}"


class SimParameters(Schema):
    """The parameters of `zs_sim`, which docs/ros.md lists."""

    robot: str | None = Field(None, description="A shipped robot, or a robot's YAML file.")
    model: str = Field("ur5e", description="The model whose robot to take, if none is named.")
    rate: float | None = Field(
        None, ge=1, le=1000, description="States a second: 250, or the robot's own."
    )
    start: tuple[float, ...] | None = Field(
        None, description="An arm's joint positions, or a base's x, y and heading."
    )
    world: str = Field("open", description="For a base: a shipped world, or a world's YAML file.")
    enable_stamped_cmd_vel: bool = Field(
        True, description="TwistStamped on cmd_vel, and not Twist."
    )

    def load_robot(self) -> Robot:
        """The robot that `robot` and `model` stand for."""
        return load_robot(self.robot) if self.robot else Model.load(self.model).robot


def declare(
    node: Node, schema: type[Schema], read_only: bool = True, unstated: Collection[str] = ()
) -> None:
    """Declare a parameter for each field. The schema checks types, so 100 does for 100.0.

    The defaults of the fields in `unstated` depend on something else, and are not shown.
    """
    for name, field in schema.model_fields.items():
        descriptor = ParameterDescriptor(
            description=field.description, dynamic_typing=True, read_only=read_only
        )
        unset = field.is_required() or field.default in (None, ()) or name in unstated
        node.declare_parameter(name, _UNSET if unset else field.default, descriptor)


def read(node: Node, schema: type[SchemaT]) -> SchemaT:
    """The current values. An unknown parameter is refused, since it may be a mistyped limit."""
    given = node._parameter_overrides
    values = {
        n: None for n in given if not (node.has_parameter(n) or n.startswith("qos_overrides"))
    }
    for name in schema.model_fields:
        value = node.get_parameter(name).value
        if value != _UNSET:
            values[name] = value
    return validate(schema, values, f"the parameters of {node.get_name()}")
