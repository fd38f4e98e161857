"""`zs-robot export` and `zs-robot features`: a model's ONNX files, and its features."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.storage import write_together
from zs_robot.tasks.formula import function_signatures


def export(
    model: Annotated[str, Option(help="A shipped model, or a model folder.")] = "ur5e",
    out: Annotated[Path, Option(help="The folder to write.")] = Path("onnx"),
    robot: Annotated[
        str | None, Option(help="A robot whose tool and limits replace those in the model.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier export.")] = False,
) -> None:
    """Write the policy and B as ONNX files, checked against the model."""
    from zs_robot.fb import export

    loaded = Model.load(model, robot)
    names = export.file_names(loaded)
    if out.is_file() or out.suffix.lower() == ".onnx":
        raise InputError(f"--out is {out}: name a folder, for {', '.join(names)}")
    for path in (out / name for name in names):
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists: give another --out, or pass --overwrite")
    files = export.export(loaded)
    out.mkdir(parents=True, exist_ok=True)
    write_together({out / name: file.content for name, file in files.items()})
    for name, file in files.items():
        typer.echo(f"{out / name}: {file.summary}")


def features(
    model: Annotated[str, Option(help="A shipped model, or a model folder.")] = "ur5e",
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the features and functions that a reward's formula may use."""
    listed = Model.load(model).robot.features
    functions = function_signatures([feature.name for feature in listed])
    if as_json:
        rows = [  # JSON has no infinity
            {key: None if x in (-math.inf, math.inf) else x for key, x in one._asdict().items()}
            for one in listed
        ]
        typer.echo(json.dumps({"features": rows, "functions": functions}, indent=2))
        return
    table = [("feature", "unit", "lower", "upper", "neutral")]
    for name, unit, *numbers in listed:
        lower, upper, neutral = ("-" if x is None else f"{x:g}" for x in numbers)
        table.append((name, unit or "-", lower, upper, neutral))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    typer.echo("\nA feature with a neutral value stays near it when a task leaves the feature out.")
    typer.echo("\nOperators: + - * / ** < <= > >= and or not\nConstants: pi\nFunctions:")
    typer.echo("\n".join(f"  {function}" for function in functions))
