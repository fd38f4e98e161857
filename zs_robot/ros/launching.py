"""What the launch files share. Only they import this, so only they need `launch`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from launch import LaunchContext
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from pydantic import Field

from zs_robot.kinds.diff_drive.ros import watchdog
from zs_robot.ros.topics import CMD_VEL
from zs_robot.schema import Schema

_SHARED = ("robot", "model", "enable_stamped_cmd_vel")
# A base's twists go to the robot's watchdog, and with this the runtime never starts its own.
_REMAPPINGS = {"zs_runtime": [(CMD_VEL, watchdog.INPUT)]}


class WatchdogParameters(Schema):
    """The parameters of `zs_watchdog`."""

    enable_stamped_cmd_vel: bool = Field(True, description="TwistStamped, and not Twist.")


def node_actions(
    executable: str,
    schema: type[Schema],
    defaults: Mapping[str, str] = {},
    prefix: str = "",
    **options: Any,
) -> list[Any]:
    """A launch argument for each parameter of a node, and the node. When it ends, all does.

    An argument that is left empty leaves the node its own default. Those that the nodes do
    not share have `prefix` before their names. `options` go to the node's action.
    """

    def node(context: LaunchContext) -> list[Node]:
        simulated_time = ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)
        parameters = {"use_sim_time": simulated_time}
        for name, field in schema.model_fields.items():
            argument = LaunchConfiguration(names[name])
            if argument.perform(context):
                text = field.annotation in (str, str | None, Path, Path | None)
                parameters[name] = ParameterValue(argument, value_type=str if text else None)
        namespace = LaunchConfiguration("namespace")
        return [
            Node(
                package="zs_robot",
                executable=executable,
                namespace=namespace,
                parameters=[parameters],
                remappings=_REMAPPINGS.get(executable),
                output="screen",
                **{"on_exit": Shutdown()} | options,
            )
        ]

    names = {name: name if name in _SHARED else prefix + name for name in schema.model_fields}
    arguments = [
        DeclareLaunchArgument(
            names[name], default_value=defaults.get(name, ""), description=field.description
        )
        for name, field in schema.model_fields.items()
    ]
    namespace = DeclareLaunchArgument("namespace", default_value="", description="Of the nodes.")
    clock = DeclareLaunchArgument("use_sim_time", default_value="false", description="Use /clock.")
    return [namespace, clock, *arguments, OpaqueFunction(function=node)]


def optional_actions(executable: str, schema: type[Schema], default: bool) -> list[Any]:
    """The same for a node that an argument of its own name turns on, and whose end harms none."""
    name = executable.removeprefix("zs_")
    switch = DeclareLaunchArgument(
        name, default_value=str(default).lower(), description=f"Start {executable}."
    )
    wanted = IfCondition(LaunchConfiguration(name))
    return [switch, *node_actions(executable, schema, condition=wanted, on_exit=None)]
