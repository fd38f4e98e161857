"""An arm's report: error distributions, rewards beside B·z and F·z, and the tool's trails."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zs_robot.control.controller import Controller
from zs_robot.evaluation.suite import Columns, NoTaskError
from zs_robot.kinds.arm.control import ArmPipeline
from zs_robot.kinds.arm.evaluation.rewards import ALL_FAMILIES
from zs_robot.kinds.arm.evaluation.suite import ArmSuite
from zs_robot.kinds.arm.evaluation.value_map import value_map
from zs_robot.tasks.types import RewardFunction

_DRAWN_FAMILIES = ("bumps", "box", "shell", "hazard")
_PIXELS = 72
_ERRORS = {"goal": "error", "pose": "error", "obstacle": "error", "path": "rms"}


def draw_report(suite: ArmSuite, figure: Figure, measured: dict[str, Columns]) -> None:
    """Fill one page."""
    figure.set_size_inches(13, 15)
    grid = figure.subplots(5, 4)
    for axes, (task, column) in zip(grid[0], _ERRORS.items(), strict=True):
        _draw_errors(axes, task, measured[task][column] if measured.get(task) else None)
    names = [family.__name__ for family in ALL_FAMILIES]
    for column, name in zip(grid[1:4].T, _DRAWN_FAMILIES, strict=True):
        _draw_reward(column, suite, name, names.index(name))
    for axes, task in zip(grid[4], ("goal", "obstacle", "path", "feedback"), strict=True):
        _draw_trails(axes, suite, task)


def _draw_errors(axes: Axes, task: str, errors: np.ndarray | None) -> None:
    axes.set(title=f"{task}: error", xlabel="mm", ylabel="share of episodes within")
    axes.set(xscale="log", xlim=(0.01, 1000), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    if errors is None:
        axes.text(0.5, 0.5, "not run", ha="center", transform=axes.transAxes)
    else:
        millimetres = np.append(np.sort(1000 * errors).clip(min=0.01), 1000)
        axes.step(millimetres, (1 + np.arange(len(millimetres))) / len(errors), where="post")


def _draw_reward(column: np.ndarray, suite: ArmSuite, name: str, number: int) -> None:
    """Draw the reward, B·z and F·z on the horizontal slice through the reward's best point."""
    (_, reward), workspace = suite.return_task(number), suite.model.arm.description.workspace
    controller = Controller(suite.model, suite.settings)
    setpoint = ArmPipeline.of(controller).encoder.encode(RewardFunction(reward)).setpoint
    span = workspace.max_radius * np.linspace(-1, 1, _PIXELS)
    x, y = np.meshgrid(workspace.centre[0] + span, workspace.centre[1] + span)
    points = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, setpoint.points[0, 2])])
    backward = ArmPipeline.of(controller).networks.backward
    explained = setpoint.explained_variance(ArmPipeline.of(controller).encoder.inference)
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


def _draw_trails(axes: Axes, suite: ArmSuite, task: str) -> None:
    for number in range(1 if task == "feedback" else 3):
        try:
            rollout = suite.play(task, number)[1]
        except NoTaskError:
            break
        trail = np.array(rollout.tools)
        (line,) = axes.plot(trail[:, 0], trail[:, 1], lw=1)
        axes.plot(*trail[-1, :2], "o", color=line.get_color())
        for obstacle in rollout.controller.obstacles:
            axes.plot(*obstacle.position[:2], "s", color=line.get_color(), alpha=0.3, ms=18)
    reach = 1.2 * suite.model.arm.description.workspace.max_radius
    axes.set(title=f"{task}: the tool from above", xlabel="m", aspect="equal")
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
