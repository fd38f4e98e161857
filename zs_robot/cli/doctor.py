"""`zs-robot doctor`."""

from typing import Annotated

import typer

from zs_robot.cli.node import RosArguments, checked

_VERDICTS = {True: "ok", False: "FAIL", None: "unknown"}


def doctor(
    arguments: RosArguments = None,
    seconds: Annotated[float, typer.Option(min=0.1, help="How long to listen.")] = 3.0,
) -> None:
    """Check a live robot's wiring without moving it. It takes the parameters of zs_runtime."""
    from zs_robot.ros.doctor import Doctor
    from zs_robot.ros.process import ros_context

    with ros_context(checked(arguments)) as ending:
        findings = Doctor().examine(seconds, ending)
    for finding in findings:
        typer.echo(f"{_VERDICTS[finding.good]:<9}{finding.subject:<18}{finding.text}")
    if unknown := dict.fromkeys(finding.subject for finding in findings if finding.good is None):
        typer.echo(f"Not checked: {', '.join(unknown)}.")
    raise typer.Exit(1 if any(finding.good is False for finding in findings) else 0)
