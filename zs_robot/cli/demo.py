"""`zs-robot demo`."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import numpy as np
import typer

from zs_robot.model.folder import DESCRIPTION, Model
from zs_robot.resources import find_model
from zs_robot.robots.workspace import Workspace
from zs_robot.ros.isolation import private_settings
from zs_robot.tasks.kinds import Goal, RewardSamples

_TIMEOUT = 60.0  # s


def demo(
    robot: Annotated[str, typer.Option(help="A shipped robot, or a model folder.")] = "ur5e",
    headless: Annotated[bool, typer.Option("--headless", help="End after the tour.")] = False,
) -> None:
    """Start the simulation and the runtime, play a tour of tasks, then take yours."""
    from zs_robot.ros.client import Client
    from zs_robot.ros.process import ros_context

    workspace = Model.load(robot).arm.description.workspace
    description = find_model(robot) / DESCRIPTION
    settings = private_settings()
    os.environ.update(settings)
    with ros_context() as signalled, _node("sim", robot=description), _node("runtime", model=robot):
        client, failures = Client(signalled, "", _TIMEOUT), 0
        for title, task in _tour(workspace):
            typer.echo(f"{title:<52}", nl=False)
            ending = client.perform(task)
            typer.echo(ending.text)
            failures += not ending.reached
        if not headless and sys.stdin.isatty():
            prefix = " ".join(f"{name}={value}" for name, value in settings.items())
            typer.echo("\nYour turn. Press Ctrl-C to end, or in another terminal:")
            typer.echo(f"  {prefix} {shlex.quote(sys.executable)} -m zs_robot goal 0.4 -0.2 0.3")
            while not signalled.is_set():
                time.sleep(0.1)
    raise typer.Exit(1 if failures else 0)


def _tour(workspace: Workspace) -> Iterator[tuple[str, Goal | RewardSamples]]:
    """Tasks in proportion to the arm's reach."""
    ahead, behind, left, right = workspace.centre + workspace.max_radius * np.array(
        [[0.6, -0.3, 0.2], [-0.6, -0.2, 0.05], [0.1, 0.6, 0.3], [0.1, -0.6, 0.3]]
    )
    yield "A goal in front", Goal(ahead)
    yield "A goal behind the base, low over the table", Goal(behind)
    points = workspace.sample(2000, np.random.default_rng(0))

    def bump(centre: np.ndarray) -> np.ndarray:
        return np.array(np.exp(-20 * ((points - centre) ** 2).sum(1) / workspace.max_radius**2))

    yield (
        "Reward samples: the higher of two hills",
        RewardSamples(points, 2 * bump(left) + bump(right)),
    )
    yield "Reward samples: as high up as possible", RewardSamples(points, points[:, 2])


@contextmanager
def _node(name: str, **parameters: object) -> Iterator[None]:
    command = [sys.executable, "-m", "zs_robot", "node", name, "--ros-args", "--log-level", "warn"]
    for key, value in parameters.items():
        command += ["-p", f"{key}:={json.dumps(str(value), ensure_ascii=False)}"]
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()
