"""`zs-robot record` and `zs-robot learn-demos`."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from typer import Option

from zs_robot.cli.pretrain import progress_display
from zs_robot.errors import InputError
from zs_robot.fb.job import PSIPHI, Job
from zs_robot.fb.model_folder import REPORT, Model
from zs_robot.fb.run_folder import RunFolder
from zs_robot.imitation.demonstrators import members
from zs_robot.imitation.kind import imitation_of
from zs_robot.imitation.learning.recipe import UPDATES, compose
from zs_robot.reaching.learning.recipe import load_recipe
from zs_robot.robots.robot import load_robot
from zs_robot.schema import validate
from zs_robot.storage import atomic_path

_ROBOT = "A shipped robot, or a robot's YAML file."

Coordinate = Annotated[float | None, Option(help="In metres. Leave out one that does not matter.")]
Seed = Annotated[int, Option(min=0, help="Seeds all that is random.")]


def record(
    out: Annotated[Path, Option(help="The dataset to write, a .safetensors file.")],
    robot: Annotated[str, Option(help=_ROBOT)] = "ur5e",
    x: Coordinate = None,
    y: Coordinate = None,
    z: Coordinate = None,
    episodes: Annotated[int, Option(min=1, max=200, help="From random starts.")] = 30,
    seed: Seed = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Record a scripted demonstrator in MuJoCo, which goes to a point, a line or a plane."""
    from zs_robot.imitation import scripted_experts as scripts
    from zs_robot.reaching.learning.initial_weights import untrained_model

    kind = imitation_of(load_robot(robot))
    given = [value for value in (x, y, z) if value is not None]
    if not given or not all(map(math.isfinite, given)):
        raise InputError("say what the demonstrator wants: numbers for some of --x, --y and --z")
    if kind.task_space(1.0).dimensions == 2 and z is not None:
        raise InputError("a base stays on the floor: leave out --z")
    if out.suffix.lower() != ".safetensors":
        raise InputError(f"--out is {out}: its name must end in .safetensors")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists: give another --out, or pass --overwrite")
    script, rng = scripts.Script(x, y, z), np.random.default_rng(seed)
    data = scripts.record(untrained_model(kind.robot), lambda: script, episodes, rng)
    out.parent.mkdir(parents=True, exist_ok=True)
    data.save(out, kind.robot)
    typer.echo(f"{out}: {episodes} demonstrations, {len(data) * data.period:.0f} s in all")


def learn_demos(
    demos: Annotated[
        list[str],
        Option(metavar="NAME=PATH", help="A rosbag2 recording, a dataset, or a folder of those."),
    ],
    out: Annotated[Path, Option(help="The model folder to write.")],
    more: Annotated[list[str] | None, typer.Argument(metavar="[NAME=PATH]...", hidden=True)] = None,
    robot: Annotated[str | None, Option(help=f"{_ROBOT} By default, that of the model.")] = None,
    model: Annotated[str | None, Option(help="A model to add the demonstrators to.")] = None,
    state_topic: Annotated[
        str | None, Option(help=Job.model_fields["state_topic"].description)
    ] = None,
    updates: Annotated[int | None, Option(help=f"The budget: {UPDATES} by default.")] = None,
    minutes: Annotated[float | None, Option(help="A budget in place of updates.")] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    seed: Seed = 0,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model or run.")] = False,
) -> None:
    """Infer each demonstrator's reward and policy. No rewards are needed."""
    from zs_robot.imitation.demonstrations import read_tracks

    budget = {"updates": updates, "resume": resume, "overwrite": overwrite}
    options = {"out": out, "minutes": minutes, "device": device, "seed": seed, "method": PSIPHI}
    job = validate(Job, options | budget, "")
    if not (robot or model):
        raise InputError("say whose demonstrations these are: give --robot, or --model")
    folder, report = RunFolder(out), out / REPORT
    begun = folder.has_model or folder.checkpoint.exists()
    if report.exists() and not (overwrite or (resume and begun)):
        raise InputError(f"{report} exists: give another --out, or pass --overwrite")
    finished = resume and folder.finished and not overwrite
    paths = _named_paths([*demos, *(more or ())])
    compose({}, paths)  # a bad name is refused before anything is read
    with folder.marking(job):
        pretrained = Model.load(model, robot) if model else None
        loaded = imitation_of(pretrained.robot if pretrained else load_robot(str(robot))).robot
        period = (pretrained or load_recipe(loaded)).architecture.period
        tracks = {
            name: read_tracks(name, some, loaded, period, state_topic)
            for name, some in paths.items()
        }

        from zs_robot.fb.pretrain import pretrain
        from zs_robot.imitation.learning.robot import RobotTrainingEnv
        from zs_robot.imitation.learning.setup import PsiPhiSetup, with_resumed_seed
        from zs_robot.imitation.reward_plot import best_position, draw_rewards
        from zs_robot.reaching.learning.initial_weights import untrained_model

        job = with_resumed_seed(job)
        training_env = RobotTrainingEnv(pretrained or untrained_model(loaded), tracks, {}, job.seed)
        with progress_display() as show:
            pretrain(job, show, PsiPhiSetup(job, training_env))
    if finished and report.exists():
        typer.echo(f"The run in {out} had finished already: pass --overwrite to learn afresh.")
        return
    learned = Model.load(out)
    with atomic_path(report) as draft:
        draw_rewards(learned, tracks, draft)
    for name, member in zip(learned.names, members(learned), strict=True):
        point = ", ".join(f"{round(value, 2) + 0.0:.2f}" for value in best_position(*member))
        kept = "" if name in tracks else ", as before"
        typer.echo(f"{name}: its reward is highest at ({point}){kept}")
    typer.echo(f"The model is in {out}, and {report} draws the rewards.")


def _named_paths(pairs: list[str]) -> dict[str, list[Path]]:
    """The paths of each name, from NAME=PATH pairs. A name may come more than once."""
    paths: dict[str, list[Path]] = {}
    for pair in pairs:
        name, _, path = pair.partition("=")
        if not (name and path):
            raise InputError(f"--demos takes NAME=PATH, not '{pair}'")
        paths.setdefault(name, []).append(Path(path).expanduser())
    return paths
