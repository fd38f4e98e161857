"""`zs-robot node`."""

import importlib
from typing import Annotated, Literal

import typer

from zs_robot.errors import InputError


def node(
    name: Literal["runtime", "sim", "pretrain"],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[--ros-args ...]")] = None,
) -> None:
    """Run a node, as `ros2 run` does."""
    if arguments and arguments[0] != "--ros-args":
        raise InputError(f"'{arguments[0]}' is not understood: write --ros-args -p NAME:=VALUE")
    importlib.import_module(f"zs_robot.ros.{name}_node").main(arguments or [])
