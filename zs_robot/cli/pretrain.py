"""`zs-robot pretrain`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import rich.console
import rich.progress
import typer

from zs_robot.evaluation.report import summary
from zs_robot.fb.job import Job, Progress
from zs_robot.fb.run_folder import RunFolder
from zs_robot.schema import validate

_LINE_PERIOD = 10.0  # s between lines, where there is no terminal for a bar


def _option(name: str) -> Any:
    return typer.Option(f"--{name.replace('_', '-')}", help=Job.model_fields[name].description)


def pretrain(
    context: typer.Context,
    out: Annotated[Path, _option("out")],
    robot: Annotated[str, _option("robot")] = "ur5e",
    env: Annotated[str | None, _option("env")] = None,
    minutes: Annotated[float | None, _option("minutes")] = None,
    updates: Annotated[int | None, _option("updates")] = None,
    method: Annotated[str, _option("method")] = "fb",
    recipe: Annotated[Path | None, _option("recipe")] = None,
    device: Annotated[str, _option("device")] = "auto",
    simulator: Annotated[str, _option("simulator")] = "auto",
    seed: Annotated[int, _option("seed")] = 0,
    data: Annotated[list[Path] | None, _option("data")] = None,
    state_topic: Annotated[str | None, _option("state_topic")] = None,
    command_topic: Annotated[str | None, _option("command_topic")] = None,
    mix: Annotated[bool, _option("mix")] = False,
    resume: Annotated[bool, _option("resume")] = False,
    overwrite: Annotated[bool, _option("overwrite")] = False,
) -> None:
    """Learn a model from reward-free transitions, in MuJoCo or a Gymnasium environment."""
    job, began = validate(Job, context.params, ""), time.monotonic()
    with RunFolder(job.out).marking(job):  # before torch, which takes seconds to import
        from zs_robot.fb import pretrain, processes

        with processes.joined(job.device):
            if processes.rank():
                pretrain.assist(job)
                return
            with progress_display() as show:
                manifest = pretrain.pretrain(job, show, began=began)
    results = [manifest.scores[mode] for mode in ("policy", "assisted") if mode in manifest.scores]
    typer.echo(f"The model is in {job.out}." + (" On validation tasks:" if results else ""))
    for result in results:
        typer.echo(summary(result))


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    """A callback that shows a job's progress. An interrupt prints how to resume."""
    console = rich.console.Console(stderr=True)
    columns = (rich.progress.BarColumn(), "{task.description}")
    due = 0.0

    def show(progress: Progress) -> None:
        nonlocal due
        if progress.news:
            console.print(progress.news, markup=False, highlight=False, soft_wrap=True)
        share = progress.seconds / progress.total_seconds if progress.total_seconds else 0
        done = 1 if progress.stage in ("evaluating", "finished") else share
        bar.update(row, description=progress.describe(), completed=done)
        if bar.disable and time.monotonic() >= due:
            due = time.monotonic() + _LINE_PERIOD
            typer.echo(progress.describe(), err=True)

    with rich.progress.Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        row = bar.add_task("starting", total=1)
        try:
            yield show
        except KeyboardInterrupt:
            typer.echo("interrupted: run the same command with --resume to go on", err=True)
            raise
