"""`zs-robot node`."""

import importlib
from typing import Annotated

import typer

from zs_robot.errors import InputError
from zs_robot.kinds import registry
from zs_robot.ros.adapter import adapter_of

RosArguments = Annotated[list[str] | None, typer.Argument(metavar="[--ros-args ...]")]


_NODES = {
    "runtime": "zs_robot.ros.runtime_node",
    "sim": "zs_robot.ros.sim_node",
    "pretrain": "zs_robot.ros.pretrain_node",
    "console": "zs_robot.console.node",
}


def node(
    name: Annotated[
        str, typer.Argument(help=f"{', '.join(_NODES)}, or a robot's own node, such as watchdog.")
    ],
    arguments: RosArguments = None,
) -> None:
    """Run a node, as `ros2 run` does."""
    if name in _NODES:
        importlib.import_module(_NODES[name]).main(checked(arguments))
        return
    names = list(_NODES)
    for kind in registry.names():
        nodes = adapter_of(kind).nodes
        if name in nodes:
            nodes[name](checked(arguments))
            return
        names += nodes
    raise InputError(f"there is no node '{name}': use {', '.join(names)}")


def checked(arguments: list[str] | None) -> list[str]:
    """The arguments for ROS, which would silently ignore any before `--ros-args`."""
    if arguments and arguments[0] != "--ros-args":
        raise InputError(f"'{arguments[0]}' is not understood: write --ros-args -p NAME:=VALUE")
    return arguments or []
