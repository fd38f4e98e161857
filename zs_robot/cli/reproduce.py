"""`zs-robot reproduce`."""

import math
import time
from pathlib import Path
from typing import Annotated

import typer

from zs_robot.errors import InputError
from zs_robot.experiments import EXPERIMENTS, find_experiment
from zs_robot.fb.job import Progress

_LINE_PERIOD = 10.0  # s


def reproduce(
    name: Annotated[str | None, typer.Argument(help="The experiment.")] = None,
    names: Annotated[bool, typer.Option("--list", help="Name the experiments.")] = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="Seconds: only check that it runs.")
    ] = False,
    large: Annotated[
        bool, typer.Option("--large", help="The full-size settings, for a GPU.")
    ] = False,
    budget: Annotated[float, typer.Option(help="Scales the number of updates.")] = 1.0,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("benchmarks/results"),
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Run a published experiment, or go on with one that was interrupted."""
    if names or name is None:
        for key, summary in EXPERIMENTS.items():
            typer.echo(f"{key:18}{summary}")
        return
    if quick and large:
        raise InputError("choose one of --quick and --large")
    if not 0 < budget < math.inf:
        raise InputError(f"--budget must be a number above 0, not {budget}")
    run, due = find_experiment(name), 0.0
    from zs_robot.experiments.experiment import Experiment

    def report(part: str, progress: Progress) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _LINE_PERIOD
            typer.echo(f"{part}: {progress.describe()}", err=True)

    experiment = Experiment(
        name, out, "quick" if quick else "large" if large else "standard", budget, device, report
    )
    try:
        path = experiment.run_and_save(run)
    except KeyboardInterrupt:
        typer.echo("interrupted: run the same command to go on", err=True)
        raise
    typer.echo(path.read_text(), nl=False)
    typer.echo(f"The numbers are in {path}, and the plot is beside them.", err=True)
