"""`zs-robot export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.storage import write_together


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
