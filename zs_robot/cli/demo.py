"""`zs-robot demo`."""

import contextlib
import importlib.util
import json
import os
import shlex
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
import yaml

from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.robots.robot import Robot
from zs_robot.ros.isolation import private_settings

_TIMEOUT = 60.0  # s
_PORT = 8080
_PAUSE = 1.5  # s for which each result can be seen


def demo(
    robot: Annotated[str, typer.Option(help="A shipped robot, or a model folder.")] = "ur5e",
    headless: Annotated[
        bool, typer.Option("--headless", help="Play the tour once, with no console.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Of the console: 8080, if that is free.")
    ] = None,
) -> None:
    """Start the simulation, the runtime and the console, and play a tour until you take over."""
    from zs_robot.ros.process import ros_context
    from zs_robot.ros.tour import TourPlayer, tour_of

    if not (headless or importlib.util.find_spec("viser")):
        raise InputError("the console needs the full install: pip install . or pass --headless")
    simulated, settings = Model.load(robot).robot, private_settings()
    tour = tour_of(simulated)
    os.environ.update(settings)
    with ros_context() as signalled, contextlib.ExitStack() as nodes:
        folder = Path(nodes.enter_context(TemporaryDirectory()))
        file = _write_robot(simulated, tour.overrides, folder)
        nodes.enter_context(_node("sim", model=robot, world=tour.world))
        nodes.enter_context(_node("runtime", model=robot, robot=str(file)))
        player = TourPlayer(signalled, "", _TIMEOUT)
        if headless:
            raise typer.Exit(0 if player.play(tour.stops, typer.echo) else 1)
        port = _usual_port() if port is None else port
        console = nodes.enter_context(
            _node("console", subprocess.PIPE, model=robot, robot=str(file), port=port)
        )
        if not (address := console.stdout.readline().strip()):
            raise typer.Exit(1)  # it has said why
        typer.secho(address, bold=True)
        prefix = " ".join(f"{name}={value}" for name, value in settings.items())
        typer.echo("Touch any control there to take over. Ctrl-C ends. From another terminal:")
        typer.echo(f"  export {prefix}")
        typer.echo(f"  {shlex.quote(sys.executable)} -m zs_robot {tour.example}\n")
        with contextlib.suppress(KeyboardInterrupt):
            player.play(tour.stops, typer.echo, _PAUSE)
            while not player.taken_over:
                player.play(tour.stops, lambda _: None, _PAUSE)
            typer.echo("The robot is yours.")
            while True:
                player.next_status()


def _write_robot(robot: Robot, overrides: Mapping[str, Mapping[str, Any]], folder: Path) -> Path:
    """Write the robot's files, with these values in the sections of its YAML."""
    values = robot.description.model_copy(update={"mjcf": "robot.xml"}).model_dump(mode="json")
    for section, changes in overrides.items():
        values[section] |= changes
    (folder / "robot.xml").write_text(robot.mjcf, "utf-8")
    (folder / "robot.yaml").write_text(yaml.safe_dump(values, sort_keys=False), "utf-8")
    return folder / "robot.yaml"


def _usual_port() -> int:
    """The console's default port, or 0 (any) if that is busy."""
    try:
        socket.create_server(("127.0.0.1", _PORT)).close()
    except OSError:
        return 0
    return _PORT


@contextlib.contextmanager
def _node(name: str, stdout: int | None = None, **parameters: object) -> Iterator[Any]:
    command = [sys.executable, "-m", "zs_robot", "node", name, "--ros-args", "--log-level", "error"]
    for key, value in parameters.items():
        command += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
    with subprocess.Popen(command, stdout=stdout, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
