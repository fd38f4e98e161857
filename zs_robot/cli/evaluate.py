"""`zs-robot eval`."""

import json
from pathlib import Path
from typing import Annotated

import rich.console
import rich.progress
import typer
from typer import Option

from zs_robot.control.settings import Mode
from zs_robot.evaluation.report import check_report_path, summary, write_report
from zs_robot.evaluation.suite import load_suite
from zs_robot.fb.model_folder import Model
from zs_robot.tasks.types import MAX_SAMPLES


def evaluate(
    model: Annotated[str, Option(help="A shipped model, or a model folder.")] = "ur5e",
    mode: Annotated[Mode, Option(help="policy has no planners or servos.")] = "assisted",
    seed: Annotated[int, Option(min=0, help="Chooses the starts and tasks.")] = 0,
    episodes: Annotated[
        int, Option(min=1, help="Of the first task. Costlier ones have fewer.")
    ] = 100,
    tasks: Annotated[str, Option(help="The tasks, if not all: goal,zone,formula.")] = "",
    samples: Annotated[int, Option(min=2, max=MAX_SAMPLES, help="Of each reward.")] = 1000,
    uneven: Annotated[bool, Option("--uneven", help="Crowd half of the samples.")] = False,
    robot: Annotated[str | None, Option(help="A robot with another tool or limits.")] = None,
    report: Annotated[Path | None, Option(help="Draw a report into this image or PDF.")] = None,
    video: Annotated[
        Path | None, Option(help="Film the first episode of each task: .mp4, .gif or .webp.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a model in MuJoCo on unseen tasks."""
    if report:
        check_report_path(report)
    suite = load_suite(Model.load(model, robot), mode, seed=seed, samples=samples, even=not uneven)
    chosen = suite.select(tasks.lower().replace(",", " ").split())
    counts = suite.plan(episodes, chosen)
    if video:
        from zs_robot.evaluation.video import write_video

        write_video(suite.clips(chosen), video)
    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(console=console, disable=not console.is_terminal) as bar:
        row = bar.add_task("episodes", total=sum(counts.values()))
        measured = suite.measure(counts, lambda: bar.advance(row))
    result = suite.score(measured)
    typer.echo(json.dumps(result) if as_json else summary(result))
    if report:
        write_report(suite, measured, report)
