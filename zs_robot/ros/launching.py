"""The actions that the launch files share. No other module imports this one, or `launch`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from launch import LaunchContext
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from zs_robot.ros.adapter import adapter_of
from zs_robot.ros.parameters import RuntimeParameters, SimParameters
from zs_robot.schema import Schema

_SHARED = ("robot", "model", "enable_stamped_cmd_vel")
_SIGTERM_TIMEOUT = "10"  # s after SIGINT: a legged robot needs up to 8 s to lie down


def node_actions(executable: str, schema: type[Schema], prefix: str = "") -> list[Any]:
    """A launch argument for each parameter of a node, and the node, whose end ends the launch.

    An empty argument leaves the node its own default. The names of the arguments that the nodes
    do not share begin with `prefix`.
    """
    node = OpaqueFunction(function=lambda context: [_node(context, executable, schema, prefix)])
    return [*_arguments(schema, prefix), node]


def optional_actions(executable: str, schema: type[Schema], default: bool) -> list[Any]:
    """`node_actions` for a node that has a switch of its name, and whose end ends no other."""
    name = executable.removeprefix("zs_")
    switch = DeclareLaunchArgument(
        name, default_value=str(default).lower(), description=f"Start {executable}."
    )
    node = OpaqueFunction(
        function=lambda context: [_node(context, executable, schema, on_exit=None)],
        condition=IfCondition(LaunchConfiguration(name)),
    )
    return [switch, *_arguments(schema), node]


def runtime_actions(simulated: bool, defaults: Mapping[str, str] = {}) -> list[Any]:
    """`node_actions` for `zs_runtime`, wired as its kind of robot needs, and for its simulation."""

    def nodes(context: LaunchContext) -> list[Node]:
        given = {name: LaunchConfiguration(name).perform(context) for name in ("model", "robot")}
        robot = SimParameters(**{k: v for k, v in given.items() if v}).load_robot()
        adapter = adapter_of(robot.description.kind)
        remappings = list(adapter.launch_remappings)
        others = adapter.sim_nodes if simulated else {}
        return [
            _node(context, "zs_runtime", RuntimeParameters, remappings=remappings),
            *(_node(context, executable, schema) for executable, schema in others.items()),
        ]

    return [
        *_arguments(RuntimeParameters, defaults=defaults),
        OpaqueFunction(function=nodes),
        *(node_actions("zs_sim", SimParameters, prefix="sim_") if simulated else ()),
    ]


def _arguments(
    schema: type[Schema], prefix: str = "", defaults: Mapping[str, str] = {}
) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument("namespace", default_value="", description="The nodes' namespace."),
        DeclareLaunchArgument("use_sim_time", default_value="false", description="Use /clock."),
        *(
            DeclareLaunchArgument(
                _argument_name(name, prefix),
                default_value=defaults.get(name, ""),
                description=field.description,
            )
            for name, field in schema.model_fields.items()
        ),
    ]


def _node(
    context: LaunchContext, executable: str, schema: type[Schema], prefix: str = "", **options: Any
) -> Node:
    values = {"use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)}
    for name, field in schema.model_fields.items():
        argument = LaunchConfiguration(_argument_name(name, prefix))
        if argument.perform(context):
            text = field.annotation in (str, str | None, Path, Path | None)
            values[name] = ParameterValue(argument, value_type=str if text else None)
    return Node(
        package="zs_robot",
        executable=executable,
        namespace=LaunchConfiguration("namespace"),
        parameters=[values],
        output="screen",
        sigterm_timeout=_SIGTERM_TIMEOUT,
        **{"on_exit": Shutdown()} | options,
    )


def _argument_name(parameter: str, prefix: str) -> str:
    return parameter if parameter in _SHARED else prefix + parameter
