"""`zs-robot goal` and `zs-robot reward`."""

from pathlib import Path
from typing import Annotated

import typer

from zs_robot.errors import InputError
from zs_robot.tasks.kinds import Goal, RewardSamples
from zs_robot.tasks.sample_file import read_samples

Frame = Annotated[str, typer.Option(help="The frame of the positions, if not the robot's base.")]
Namespace = Annotated[str, typer.Option(help="The namespace of zs_runtime.")]
Timeout = Annotated[float, typer.Option(min=0, help="Seconds to wait for a silent zs_runtime.")]


def goal(
    x: float,
    y: float,
    z: Annotated[float | None, typer.Argument()] = None,
    frame: Frame = "",
    namespace: Namespace = "",
    timeout: Timeout = 15.0,
) -> None:
    """Send the tool to X Y Z, in metres, and report how that ends. Ctrl-C cancels."""
    if z is None:
        raise InputError("an arm's goal needs a height too: X Y Z")
    _perform(Goal([x, y, z]), frame, namespace, timeout)


def reward(
    file: Path, frame: Frame = "", namespace: Namespace = "", timeout: Timeout = 15.0
) -> None:
    """Send the samples in a CSV file (x, y, z, reward), and report how that ends."""
    _perform(read_samples(file), frame, namespace, timeout)


def _perform(task: Goal | RewardSamples, frame: str, namespace: str, timeout: float) -> None:
    from zs_robot.ros.client import Client
    from zs_robot.ros.process import ros_context

    with ros_context() as signalled:
        ending = Client(signalled, namespace, timeout).perform(task, frame)
    typer.echo(ending.text)
    raise typer.Exit(0 if ending.reached else 1)


def task() -> None:
    """Send a task that the console has saved."""
    raise InputError("this command is not built yet")
