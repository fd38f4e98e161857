"""A base's report: each task's errors, and its first episodes from above."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zs_robot.evaluation.suite import Columns
from zs_robot.kinds.diff_drive.evaluation.suite import MobileSuite
from zs_robot.robots.footprints import Footprint

_DRAWN = 3


def draw_report(suite: MobileSuite, figure: Figure, measured: dict[str, Columns]) -> None:
    """Fill one page, with a row for each task."""
    figure.set_size_inches(13, 3.2 * len(measured) + 0.5)
    grid = figure.subplots(len(measured), 1 + _DRAWN, squeeze=False)
    for (first, *others), (task, columns) in zip(grid, measured.items(), strict=True):
        _draw_outcomes(first, task, columns)
        for number, axes in enumerate(others):
            _draw_episode(axes, suite, task, number)


def _draw_outcomes(axes: Axes, task: str, columns: Columns) -> None:
    errors = columns.get("error", columns.get("rms"))
    if task == "return":
        axes.ecdf(columns["return"])
        axes.set(title=task, xlabel="mean reward", ylabel="share of episodes below")
    elif errors is None:
        wins = columns["success"].sum()
        axes.bar(["success", "failure"], [wins, len(columns["success"]) - wins])
        axes.set(title=task, ylabel="episodes")
    else:
        axes.ecdf((1000 * errors).clip(min=0.1))
        axes.set(
            title=f"{task}: error",
            xlabel="mm",
            xscale="log",
            xlim=(0.1, 10_000),
            ylabel="share of episodes within",
        )


def _draw_episode(axes: Axes, suite: MobileSuite, task: str, number: int) -> None:
    rollout = suite.play(task, number)[1]
    start = rollout.tools[0]
    for obstacle in rollout.obstacles:
        axes.fill(*(Footprint(obstacle).outline() - start).T[:2], color="0.55")
    if reward := rollout.reward:
        lines = np.linspace(rollout.tools.min(0) - 1, rollout.tools.max(0) + 1, 80).T[:2]
        grid = np.stack(np.meshgrid(*lines, [0]), -1)[:, :, 0]
        rewards = reward(grid.reshape(-1, 3)).reshape(grid.shape[:2])
        axes.pcolormesh(*(grid - start).T[:2], rewards.T, cmap="RdYlGn", alpha=0.7)
    axes.plot(*(rollout.tools - start).T[:2], lw=1.5)
    axes.plot(0, 0, "ko")
    if rollout.targets[-1] is not None:
        axes.plot(*(rollout.targets[-1] - start).T[:2], "r+")
    axes.set(title=f"{task} {number + 1}: {rollout.statuses[-1].message}", xlabel="m")
    axes.set_aspect("equal", "datalim")
