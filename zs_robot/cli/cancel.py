"""`zs-robot cancel`. It is apart from the other senders, whose imports would delay it."""

from typing import Annotated

import typer

from zs_robot.errors import InputError

Namespace = Annotated[str, typer.Option(help="The namespace of zs_runtime.")]
Timeout = Annotated[float, typer.Option(min=0, help="Seconds to wait for a silent zs_runtime.")]


def cancel(namespace: Namespace = "", timeout: Timeout = 15.0) -> None:
    """Drop the task, whoever gave it. The robot brakes; obstacles and keep-outs stay."""
    from zs_robot.ros.process import ros_context
    from zs_robot.ros.status_client import StatusClient

    with ros_context() as signalled:
        client = StatusClient(signalled, namespace, timeout)
        client.next_status()
        if not client.cancel(timeout):
            raise InputError("zs_runtime did not confirm the cancel: the task may go on")
    typer.echo("cancelled")
