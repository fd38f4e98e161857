"""Draws an evaluation: error distributions, rewards asked and understood, values, and paths."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from zs_robot.control.controller import Controller
from zs_robot.errors import InputError
from zs_robot.evaluation.scores import Columns
from zs_robot.kinds.arm.control import ArmPipeline
from zs_robot.kinds.arm.evaluation.episodes import Episodes
from zs_robot.kinds.arm.evaluation.generators import NoTaskError
from zs_robot.kinds.arm.evaluation.value_map import value_map
from zs_robot.reaching.evaluation.reward_families import ALL_FAMILIES
from zs_robot.tasks.types import RewardFunction

_DRAWN_FAMILIES = ("bumps", "box", "shell", "hazard")
_PIXELS = 72
_ERRORS = {"goal": "error", "pose": "error", "obstacle": "error", "path": "rms"}


def check_destination(path: Path) -> None:
    """Refuse now what could not be written after the episodes have run."""
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"{path}: a report's name must end in .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")


def draw_report(episodes: Episodes, measured: dict[str, Columns], path: Path) -> None:
    """Write one page."""
    figure = Figure(figsize=(13, 15), layout="constrained")
    title = f"{episodes.model.identity}, {episodes.settings.mode} mode"
    figure.suptitle(title, size="x-large", parse_math=False)
    grid = figure.subplots(5, 4)
    for axes, (kind, column) in zip(grid[0], _ERRORS.items(), strict=True):
        _draw_errors(axes, kind, measured[kind][column] if measured.get(kind) else None)
    names = [family.__name__ for family in ALL_FAMILIES]
    for column, name in zip(grid[1:4].T, _DRAWN_FAMILIES, strict=True):
        _draw_reward(column, episodes, name, names.index(name))
    for axes, kind in zip(grid[4], ("goal", "obstacle", "path", "feedback"), strict=True):
        _draw_trails(axes, episodes, kind)
    figure.savefig(path, dpi=90)


def _draw_errors(axes: Axes, kind: str, errors: np.ndarray | None) -> None:
    axes.set(title=f"{kind}: error", xlabel="mm", ylabel="share of episodes within")
    axes.set(xscale="log", xlim=(0.01, 1000), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    if errors is None:
        axes.text(0.5, 0.5, "not run", ha="center", transform=axes.transAxes)
    else:
        millimetres = np.append(np.sort(1000 * errors).clip(min=0.01), 1000)
        axes.step(millimetres, (1 + np.arange(len(millimetres))) / len(errors), where="post")


def _draw_reward(column: np.ndarray, episodes: Episodes, name: str, number: int) -> None:
    """The level slice through the reward's best point."""
    (_, reward), workspace = episodes.return_task(number), episodes.model.arm.description.workspace
    controller = Controller(episodes.model, episodes.settings)
    setpoint = ArmPipeline.of(controller).encoder.encode(RewardFunction(reward)).setpoint
    span = workspace.max_radius * np.linspace(-1, 1, _PIXELS)
    x, y = np.meshgrid(workspace.centre[0] + span, workspace.centre[1] + span)
    points = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, setpoint.points[0, 2])])
    backward, explained = (
        ArmPipeline.of(controller).networks.backward,
        setpoint.explained_variance(ArmPipeline.of(controller).encoder.inference),
    )
    maps = {
        f"{name}: reward asked": reward(points),
        f"understood, B·z ({explained:.0%} explained)": (
            backward(points) @ setpoint.vector[0, : backward.dimension]
        ),
        "value, F·z": value_map(controller, setpoint.latent, points),
    }
    for axes, (title, values) in zip(column, maps.items(), strict=True):
        inside = np.where(workspace.contains(points), values, np.nan)
        axes.pcolormesh(x, y, inside.reshape(x.shape))
        axes.plot(*setpoint.points[0, :2], "r+")
        axes.set(title=title, aspect="equal", xticks=[], yticks=[])


def _draw_trails(axes: Axes, episodes: Episodes, kind: str) -> None:
    for number in range(1 if kind == "feedback" else 3):
        try:
            trial = episodes.play(kind, number)[1]
        except NoTaskError:
            break
        trail = np.array(trial.tools)
        (line,) = axes.plot(trail[:, 0], trail[:, 1], lw=1)
        axes.plot(*trail[-1, :2], "o", color=line.get_color())
        for obstacle in ArmPipeline.of(trial.controller).scene.obstacles:
            axes.plot(*obstacle.position[:2], "s", color=line.get_color(), alpha=0.3, ms=18)
    reach = 1.2 * episodes.model.arm.description.workspace.max_radius
    axes.set(title=f"{kind}: the tool from above", xlabel="m", aspect="equal")
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
