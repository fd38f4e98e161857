"""`zs-robot eval`."""

import json
from pathlib import Path
from typing import Annotated

import rich.console
import rich.progress
import typer
from typer import Option

from zs_robot.control.settings import Mode
from zs_robot.evaluation import kinds, scores
from zs_robot.evaluation.summary import summary
from zs_robot.fb.model_folder import Model
from zs_robot.storage import drafting
from zs_robot.tasks.types import MAX_SAMPLES


def evaluate(
    model: Annotated[str, Option(help="A shipped model, or a model folder.")] = "ur5e",
    mode: Annotated[Mode, Option(help="policy is the learned argmax alone.")] = "assisted",
    seed: Annotated[int, Option(min=0, help="Chooses the starts and tasks.")] = 0,
    episodes: Annotated[int, Option(min=1, help="Of goals. Costlier kinds have fewer.")] = 300,
    tasks: Annotated[str, Option(help="The kinds of episode, with commas, if not all.")] = "",
    samples: Annotated[int, Option(min=2, max=MAX_SAMPLES, help="Of each reward.")] = 1000,
    uneven: Annotated[bool, Option("--uneven", help="Crowd half of the samples.")] = False,
    robot: Annotated[str | None, Option(help="A robot with another tool or limits.")] = None,
    report: Annotated[Path | None, Option(help="Draw a report into this image or PDF.")] = None,
    video: Annotated[
        Path | None, Option(help="Film the first episode of each kind: .mp4, .gif or .webp.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a model in MuJoCo on unseen tasks."""
    if report:
        from zs_robot.kinds.arm.evaluation.report import check_destination

        check_destination(report)
    suite = kinds.suite_of(
        Model.load(model, robot), mode, seed=seed, samples=samples, even=not uneven
    )
    chosen = kinds.kinds_of(suite, tasks.lower().replace(",", " ").split())
    counts = kinds.plan(suite, episodes, chosen)
    if video:
        from zs_robot.evaluation.video.clip import first_clips
        from zs_robot.evaluation.video.film import write_film

        write_film(first_clips(suite, chosen), video)
    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(console=console, disable=not console.is_terminal) as bar:
        row = bar.add_task("episodes", total=sum(counts.values()))
        measured = scores.measure(suite, counts, lambda: bar.advance(row))
    result = kinds.score(suite, measured)
    typer.echo(json.dumps(result) if as_json else summary(result))
    if report:
        with drafting(report) as draft:
            kinds.draw_report(suite, measured, draft)
