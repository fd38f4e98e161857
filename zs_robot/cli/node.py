"""`zs-robot node` and `zs-robot doctor`, which take ROS arguments."""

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
_VERDICTS = {True: "ok", False: "FAIL", None: "unknown"}


def node(
    name: Annotated[
        str, typer.Argument(help=f"{', '.join(_NODES)}, or a robot's own node, such as watchdog.")
    ],
    arguments: RosArguments = None,
) -> None:
    """Run a node, as `ros2 run` does."""
    if name in _NODES:
        importlib.import_module(_NODES[name]).main(_checked(arguments))
        return
    names = list(_NODES)
    for kind in registry.names():
        nodes = adapter_of(kind).nodes
        if name in nodes:
            nodes[name](_checked(arguments))
            return
        names += nodes
    raise InputError(f"there is no node '{name}': use {', '.join(names)}")


def _checked(arguments: list[str] | None) -> list[str]:
    """The arguments for ROS, which would silently ignore any before `--ros-args`."""
    if arguments and arguments[0] != "--ros-args":
        raise InputError(f"'{arguments[0]}' is not understood: write --ros-args -p NAME:=VALUE")
    return arguments or []


def doctor(
    arguments: RosArguments = None,
    seconds: Annotated[float, typer.Option(min=0.1, help="How long to listen.")] = 3.0,
) -> None:
    """Check a live robot's wiring without moving it. It takes the parameters of zs_runtime."""
    from zs_robot.ros.doctor import Doctor
    from zs_robot.ros.process import ros_context

    with ros_context(_checked(arguments)) as ending:
        findings = Doctor().examine(seconds, ending)
    for finding in findings:
        typer.echo(f"{_VERDICTS[finding.good]:<9}{finding.subject:<18}{finding.text}")
    if unknown := dict.fromkeys(finding.subject for finding in findings if finding.good is None):
        typer.echo(f"Not checked: {', '.join(unknown)}.")
    raise typer.Exit(1 if any(finding.good is False for finding in findings) else 0)
