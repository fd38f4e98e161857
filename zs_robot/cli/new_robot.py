"""`zs-robot new-robot`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from zs_robot.errors import InputError
from zs_robot.storage import write_together


def new_robot(
    file: Annotated[Path, Argument(help="The robot's URDF or MJCF.")],
    tip: Annotated[
        str | None,
        Option(help="An arm's link, body or site that tasks refer to. A legged robot has none."),
    ] = None,
    out: Annotated[
        Path | None, Option(help="The YAML file to write. By default, FILE's name, here.")
    ] = None,
    base: Annotated[
        str | None, Option(help="The link that stands still, if not the file's root.")
    ] = None,
    meshes: Annotated[list[Path] | None, Option(help="A folder with a URDF's meshes.")] = None,
    table: Annotated[
        float | None,
        Option(min=-3, max=3, help="The table's height in metres, if not under the base."),
    ] = None,
    tabletop: Annotated[
        bool, Option("--tabletop", help="Command the arm's gripper too, to move an object.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier results.")] = False,
) -> None:
    """Describe an arm or a legged robot in a YAML file and an MJCF, from its URDF or MJCF."""
    from zs_robot.robots.importing.importer import (
        MJCF_SUFFIX,
        MissingTipError,
        Request,
        import_robot,
    )

    out = out or Path(f"{file.stem}.yaml")
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--out is {out}: give a name that ends in .yaml")
    mjcf = out.with_name(out.stem + MJCF_SUFFIX)
    for path in filter(Path.exists, (out, mjcf)):
        if path.samefile(file):
            raise InputError(f"{path} would replace the file that is read: give another --out")
        if not overwrite:
            raise InputError(f"{path} exists: give another --out, or pass --overwrite")
    try:
        result = import_robot(Request(file, out.stem, tip, base, meshes or (), table, tabletop))
    except MissingTipError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None  # as for any other missing option
    out.parent.mkdir(parents=True, exist_ok=True)
    write_together({mjcf: result.mjcf.encode(), out: result.yaml.encode()})

    typer.echo("\n".join([f"Wrote {out} and {mjcf}.", *result.summary]))
    for note in result.notes:
        typer.echo(f"note: {note}")
    robot, model = shlex.quote(str(out)), shlex.quote(f"runs/{out.stem}")
    typer.echo(f"Next: zs-robot pretrain --robot {robot} --out {model} --minutes {result.minutes}")
