"""The plot of the reward that is inferred for each demonstrator of a model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from zs_robot.fb.model_folder import Model
from zs_robot.imitation.demonstrators import Demonstrators, members
from zs_robot.imitation.kind import imitation_of, task_space_of

_PIXELS = 90
_TRACKS = 40  # drawn, at most


def best_position(demonstrators: Demonstrators, agent: int) -> np.ndarray:
    """The visited position at which a demonstrator's inferred reward is highest."""
    points, rewards = demonstrators.samples(agent)
    return points[rewards.argmax()]


def draw_rewards(model: Model, tracks: Mapping[str, Sequence[np.ndarray]], path: Path) -> None:
    """Plot each demonstrator's reward in a column, as slices through its best position.

    A demonstrator from an earlier run has no `tracks`, so its stored positions are drawn instead.
    """
    kind, count = imitation_of(model.robot), len(model.names)
    planes = [(0, up) for up in range(1, task_space_of(model).dimensions)]
    figure = Figure(figsize=(3.6 * count + 0.8, 3.3 * len(planes)), layout="constrained")
    columns = figure.subplots(len(planes), count, squeeze=False).T
    for name, member, column in zip(model.names, members(model), columns, strict=True):
        (demonstrators, agent) = member
        best = best_position(*member)
        own_tracks = tracks.get(name, ())
        lower, upper = demonstrators.weights["region"]
        lines = np.linspace(lower, upper, _PIXELS)
        for axes, (across, up) in zip(column, planes, strict=True):
            points = np.tile(best, (_PIXELS, _PIXELS, 1))
            points[..., across], points[..., up] = np.meshgrid(lines[:, across], lines[:, up])
            rewards = demonstrators.rewards(agent, points.reshape(-1, 3)).reshape(_PIXELS, -1)
            rewards[~kind.reachable(points)] = np.nan
            image = axes.pcolormesh(lines[:, across], lines[:, up], rewards, vmin=-1, vmax=1)
            for track in own_tracks[:: 1 + len(own_tracks) // _TRACKS]:
                axes.plot(track[:, across], track[:, up], "w", linewidth=0.5, alpha=0.7)
            if not own_tracks:
                visited = demonstrators.weights["visited"][agent]
                axes.plot(visited[:, across], visited[:, up], "w.", markersize=1, alpha=0.7)
            axes.plot(best[across], best[up], "r+", markersize=12)
            axes.set(xlabel=f"{'xyz'[across]}, m", ylabel=f"{'xyz'[up]}, m", aspect="equal")
        column[0].set_title(name)
    figure.colorbar(image, ax=columns, label="inferred reward: 0 is its mean, 1 its best")
    figure.savefig(path, dpi=80)
