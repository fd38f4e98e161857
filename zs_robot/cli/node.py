"""`zs-robot node`."""

import importlib
from typing import Annotated, Literal

import typer

from zs_robot.errors import InputError

RosArguments = Annotated[list[str] | None, typer.Argument(metavar="[--ros-args ...]")]


def node(
    name: Literal["runtime", "sim", "pretrain", "console", "watchdog"],
    arguments: RosArguments = None,
) -> None:
    """Run a node, as `ros2 run` does."""
    module = {"console": "console.node", "watchdog": "kinds.diff_drive.ros.watchdog"}.get(
        name, f"ros.{name}_node"
    )
    importlib.import_module(f"zs_robot.{module}").main(checked(arguments))


def checked(arguments: list[str] | None) -> list[str]:
    """The arguments for ROS, which would silently ignore any before `--ros-args`."""
    if arguments and arguments[0] != "--ros-args":
        raise InputError(f"'{arguments[0]}' is not understood: write --ros-args -p NAME:=VALUE")
    return arguments or []
