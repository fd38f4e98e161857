"""`zs-robot eval`."""

import json
from typing import Annotated, Any

import rich.console
import rich.progress
import typer
from typer import Option

from zs_robot.control.guidance import Mode
from zs_robot.control.settings import Settings
from zs_robot.evaluation import scores
from zs_robot.evaluation.episodes import Episodes
from zs_robot.model.folder import Model
from zs_robot.tasks.kinds import MAX_SAMPLES


def evaluate(
    model: Annotated[str, Option(help="A shipped model, or a model folder.")] = "ur5e",
    mode: Annotated[Mode, Option(help="policy is the learned argmax alone.")] = "assisted",
    seed: Annotated[int, Option(min=0, help="Chooses the starts and tasks.")] = 0,
    episodes: Annotated[int, Option(min=1, help="Of goals, and as many of rewards.")] = 300,
    samples: Annotated[int, Option(min=2, max=MAX_SAMPLES, help="Of each reward.")] = 1000,
    uneven: Annotated[bool, Option("--uneven", help="Crowd half of the samples.")] = False,
    robot: Annotated[str | None, Option(help="A robot with other limits or shapes.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a model in MuJoCo on unseen goals and rewards."""
    loaded = Model.load(model, robot)
    suite = Episodes(loaded, Settings(mode=mode), seed=seed, samples=samples, even=not uneven)
    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(console=console, disable=not console.is_terminal) as bar:
        row = bar.add_task("episodes", total=2 * episodes)
        result = scores.evaluate(suite, episodes, lambda: bar.advance(row))
    typer.echo(json.dumps(result) if as_json else summary(result))


def summary(result: dict[str, Any]) -> str:
    """The scores of one evaluation, for people."""
    goal, reward = result["goal"], result["reward"]
    families = ", ".join(f"{name} {share:.0%}" for name, share in reward["by_family"].items())
    return (
        f"{result['model']}, {result['mode']}, {result['episodes']} episodes of each kind\n"
        f"  goals       median error {1000 * goal['median_error_m']:.2f} mm, "
        f"{goal['within_1cm']:.1%} within 1 cm, {goal['within_15cm']:.1%} within 15 cm\n"
        f"  rewards     {reward['success']:.1%} succeed ({families})\n"
        f"  collisions  {goal['collisions'] + reward['collisions']}"
    )
