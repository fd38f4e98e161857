"""A MuJoCo robot's report: what was asked against what was got, distributions, and rewards."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zs_robot.evaluation.suite import Columns
from zs_robot.kinds.mujoco.evaluation.suite import MujocoSuite

_WIDTH = 4  # panels
_DISTRIBUTIONS = {  # of each task: a measurement, and its label
    "velocity": ("error_mps", "error of the mean velocity, m/s"),
    "sprint": ("speed_mps", "speed, m/s"),
    "gait": ("clearance_m", "mean foot clearance, m"),
    "stand": ("foot_motion_m", "motion of a foot, m"),
    "feature": ("error_of_range", "error, as a share of the range"),
    "goal": ("error_m", "error, m"),
}
_RUNS = {"reward": "its own z", "other_z": "another task's z", "standing": "standing still"}


def draw_report(suite: MujocoSuite, figure: Figure, measured: dict[str, Columns]) -> None:
    """Fill one page."""
    tracked = [
        (task, feature)
        for task, columns in measured.items()
        for feature in suite.robot.features
        if f"got_{feature.name}" in columns
    ]
    distributed = [task for task in measured if task in _DISTRIBUTIONS]
    rows = math.ceil((len(tracked) + len(distributed)) / _WIDTH) + ("reward" in measured)
    figure.set_size_inches(13, 3.2 * rows + 0.5)
    grid = figure.add_gridspec(rows, _WIDTH)
    panels = (figure.add_subplot(grid[index]) for index in range(rows * _WIDTH))
    for (task, feature), axes in zip(tracked, panels, strict=False):
        asked, got = (measured[task][f"{side}_{feature.name}"] for side in ("asked", "got"))
        axes.axline((asked[0], asked[0]), slope=1, color="0.7", lw=1, zorder=0)
        axes.scatter(asked, got, 12, np.where(measured[task]["fallen"], "C3", "C0"))
        axes.set(title=f"{task}: {feature.name}", xlabel=f"asked, {feature.unit}")
        axes.set(ylabel="got (red: with a fall)")
    for task, axes in zip(distributed, panels, strict=False):
        name, label = _DISTRIBUTIONS[task]
        axes.ecdf(measured[task][name])
        axes.set(title=task, xlabel=label, ylabel="share of episodes below")
        axes.locator_params("x", nbins=4)
    if "reward" in measured:
        by_formula = suite.figures("reward", measured["reward"])["by_formula"]
        _draw_rewards(figure.add_subplot(grid[-1, :]), by_formula)


def _draw_rewards(axes: Axes, by_formula: dict[str, dict[str, float]]) -> None:
    places = np.arange(len(by_formula))
    for offset, (run, label) in zip((-0.27, 0, 0.27), _RUNS.items(), strict=True):
        axes.bar(places + offset, [row[run] for row in by_formula.values()], 0.27, label=label)
    axes.set_xticks(places, list(by_formula), rotation=20, ha="right", parse_math=False)
    axes.set(title="reward", ylabel="mean reward, of at most 1", ylim=(0, 1.15))
    axes.legend(ncols=3, loc="upper right")
