"""`zs-robot cancel` and `resume`, apart from the senders, whose imports would delay them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from zs_robot.errors import InputError

if TYPE_CHECKING:
    from zs_robot.ros.status_client import StatusClient

Namespace = Annotated[str, typer.Option(help="The namespace of zs_runtime.")]
Timeout = Annotated[float, typer.Option(min=0, help="Seconds to wait for a silent zs_runtime.")]


def cancel(namespace: Namespace = "", timeout: Timeout = 15.0) -> None:
    """Drop the task, whoever gave it. The robot brakes; obstacles and keep-outs stay."""
    with _connected(namespace, timeout) as client:
        if not client.cancel(timeout):
            raise InputError("zs_runtime did not confirm the cancel: the task may go on")
    typer.echo("cancelled")


def resume(namespace: Namespace = "", timeout: Timeout = 15.0) -> None:
    """Allow tasks again after a stop or a fault whose cause is gone. No task comes back."""
    with _connected(namespace, timeout) as client:
        client.resume()
    typer.echo("resumed")


@contextmanager
def _connected(namespace: str, timeout: float) -> Iterator["StatusClient"]:
    from zs_robot.ros.process import ros_context
    from zs_robot.ros.status_client import StatusClient

    with ros_context() as signalled:
        client = StatusClient(signalled, namespace, timeout)
        client.next_status()
        yield client
