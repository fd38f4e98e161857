"""Draws a base's evaluation: its errors, and the first episodes of each kind from above."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zs_robot.evaluation.scores import Columns
from zs_robot.kinds.diff_drive.control import BasePipeline
from zs_robot.kinds.diff_drive.evaluation.episodes import MobileEpisodes
from zs_robot.kinds.diff_drive.mapping.footprints import Footprint

_DRAWN = 3


def draw_report(episodes: MobileEpisodes, measured: dict[str, Columns], path: Path) -> None:
    """Write one page, with a row for each kind."""
    figure = Figure(figsize=(13, 3.2 * len(measured) + 0.5), layout="constrained")
    title = f"{episodes.model.identity}, {episodes.settings.mode} mode"
    figure.suptitle(title, size="x-large", parse_math=False)
    grid = figure.subplots(len(measured), 1 + _DRAWN, squeeze=False)
    for (first, *others), (kind, columns) in zip(grid, measured.items(), strict=True):
        _draw_outcomes(first, kind, columns)
        for number, axes in enumerate(others):
            _draw_episode(axes, episodes, kind, number)
    figure.savefig(path, dpi=90)


def _draw_outcomes(axes: Axes, kind: str, columns: Columns) -> None:
    errors = columns.get("error", columns.get("rms"))
    if errors is None:
        wins = columns["success"].sum()
        axes.bar(["success", "failure"], [wins, len(columns["success"]) - wins])
        axes.set(title=kind, ylabel="episodes")
    else:
        axes.ecdf((1000 * errors).clip(min=0.1))
        axes.set(
            title=f"{kind}: error",
            xlabel="mm",
            xscale="log",
            xlim=(0.1, 10_000),
            ylabel="share of episodes within",
        )


def _draw_episode(axes: Axes, episodes: MobileEpisodes, kind: str, number: int) -> None:
    trial = episodes.play(kind, number)[1]
    start = trial.tools[0]
    for obstacle in trial.obstacles:
        axes.fill(*(Footprint(obstacle).outline() - start).T[:2], color="0.55")
    destination = BasePipeline.of(trial.controller).task_manager.objective.destination
    if destination and (field := destination.reward):
        lines = np.linspace(trial.tools.min(0) - 1, trial.tools.max(0) + 1, 80).T[:2]
        grid = np.stack(np.meshgrid(*lines, [0]), -1)[:, :, 0]
        rewards = field(grid.reshape(-1, 3)).reshape(grid.shape[:2])
        axes.pcolormesh(*(grid - start).T[:2], rewards.T, cmap="RdYlGn", alpha=0.7)
    axes.plot(*(trial.tools - start).T[:2], lw=1.5)
    axes.plot(0, 0, "ko")
    if trial.aims[-1] is not None:
        axes.plot(*(trial.aims[-1] - start).T[:2], "r+")
    axes.set(title=f"{kind} {number + 1}: {trial.statuses[-1].message}", xlabel="m")
    axes.set_aspect("equal", "datalim")
