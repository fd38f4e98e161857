"""The commands that send a task or a constraint to a running zs_runtime."""

import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from zs_robot.cli.cancel import Namespace, Timeout
from zs_robot.errors import InputError
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.sample_file import ColumnError, SampleFile
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Goal, Imitate, ObjectGoal

if TYPE_CHECKING:
    from zs_robot.ros.client import Client
    from zs_robot.ros.outcome import Outcome

Frame = Annotated[
    str, typer.Option(help="The frame of the positions, if not an arm's base or a base's odom.")
]


def goal(
    x: float,
    y: float,
    z: Annotated[float | None, typer.Argument()] = None,
    frame: Frame = "",
    namespace: Namespace = "",
    timeout: Timeout = 15.0,
) -> None:
    """Send a tool to X Y Z or a base to X Y, in metres, and report how that ends.

    Ctrl-C cancels.
    """
    task = Goal([x, y, z or 0.0])

    def send(client: "Client") -> "Outcome":
        if z is None and "z" in client.features():
            raise InputError("an arm's goal needs a height too: X Y Z")
        return client.perform(TaskFile(task), frame)

    _report(send, namespace, timeout)


def object_goal(
    x: float,
    y: float,
    z: float,
    yaw: Annotated[
        float | None, typer.Option(help="Its angle about z, in radians, if that matters.")
    ] = None,
    frame: Frame = "",
    namespace: Namespace = "",
    timeout: Timeout = 15.0,
) -> None:
    """Bring the object's centre to X Y Z, in metres, and report how that ends."""
    if not math.isfinite(yaw or 0.0):
        raise InputError(f"the yaw must be finite, not {yaw}")
    turn = None if yaw is None else [0, 0, math.sin(yaw / 2), math.cos(yaw / 2)]
    task = TaskFile(ObjectGoal([x, y, z], turn))
    _report(lambda client: client.perform(task, frame), namespace, timeout)


def constraint(text: str, namespace: Namespace = "", timeout: Timeout = 15.0) -> None:
    """Keep a condition in every task from now on, such as "tilt < 0.1".

    An empty text clears it. One that is refused, or already broken, stops the robot.
    """
    # The runtime judges the text, so that a mistyped constraint stops a robot that is moving.
    file = TaskFile(constraint=text.encode(errors="replace").decode())
    _report(lambda client: client.perform(file), namespace, timeout)


def formula(text: str, namespace: Namespace = "", timeout: Timeout = 15.0) -> None:
    """Maximise a formula of the robot's features, such as "-abs(vx - 1)".

    `zs-robot features` lists them. For an arm or a base, this reports how the task ends. A legged
    robot's task goes on, so this returns once it runs: `zs-robot cancel` ends it.
    """
    task = TaskFile(Formula(text))
    _report(lambda client: client.perform(task), namespace, timeout)


def reward(
    file: Path, frame: Frame = "", namespace: Namespace = "", timeout: Timeout = 15.0
) -> None:
    """Send the reward samples in a CSV file, and report as `formula` does.

    The columns are `reward` and any of the robot's features: x, y and z for an arm.
    """
    table = SampleFile(file)
    with contextlib.suppress(ColumnError):  # the columns that it needs depend on the robot
        table.samples()

    def send(client: "Client") -> "Outcome":
        return client.perform(TaskFile(table.samples(client.features())), frame)

    _report(send, namespace, timeout)


def task(file: Path, frame: Frame = "", namespace: Namespace = "", timeout: Timeout = 15.0) -> None:
    """Send a task file, which may hold a sequence, and report how that ends."""
    contents = TaskFile.read(file)

    def send(client: "Client") -> "Outcome":
        status = client.wait_until_ready()
        if kind := status.get("kind"):  # none while it is not configured
            contents.require_kind(kind, status.get("features", "").split(","))
        return client.perform(contents, frame, typer.echo)

    _report(send, namespace, timeout)


def imitate(name: str, namespace: Namespace = "", timeout: Timeout = 15.0) -> None:
    """Imitate a demonstrator of the running model, and report how that ends."""
    _report(lambda client: client.perform(Imitate(name)), namespace, timeout)


def _report(send: Callable[["Client"], "Outcome"], namespace: str, timeout: float) -> None:
    from zs_robot.ros.client import Client
    from zs_robot.ros.process import ros_context

    with ros_context() as signalled:
        outcome = send(Client(signalled, namespace, timeout))
    typer.echo(outcome.text)
    raise typer.Exit(0 if outcome.success else 1)
