"""The video clip of a rollout: its trail, its target, and a heat map of its reward."""

import copy
import math
from collections.abc import Callable
from functools import partial

import matplotlib
import mujoco
import numpy as np

from zs_robot.errors import InputError
from zs_robot.evaluation.video import FRAME_RATE, Clip, Frame, add_geom, add_line
from zs_robot.reaching.evaluation.suite import ReachingRollout, Viewpoint
from zs_robot.reaching.tasks.search import Reward

_TILES = 80  # along each side of the heat map
_TRAIL_POINTS = 150
_LINGER, _LONGEST = 0.8, 10.0  # s shown after the task's end; a longer clip is played faster
_BLUE, _GREEN, _ORANGE = (0.3, 0.67, 0.97, 1), (0.32, 0.81, 0.4, 1), (0.94, 0.59, 0.24, 0.8)
_GROUND = (0.17, 0.18, 0.21, 1)
_SHAPES = mujoco.mjtGeom


def chosen_targets(task: str, rollout: ReachingRollout, points: np.ndarray) -> np.ndarray:
    """For each tick, the task's best point that is nearest to the end of the trail `points`."""
    if not rollout.statuses:
        raise InputError(f"the task of the first {task} episode was refused: try another seed")
    return np.array(
        [
            point if best is None else best[np.linalg.norm(best - points[-1], axis=1).argmin()]
            for best, point in zip(rollout.targets, points, strict=True)
        ]
    )


def make_clip(
    task: str,
    rollout: ReachingRollout,
    points: np.ndarray,
    targets: np.ndarray,
    view: Viewpoint,
    is_reachable: Callable[[np.ndarray], np.ndarray] | None = None,
    draw_targets: bool = False,
) -> Clip:
    """The clip of a rollout, up to a little after its task was last running.

    Args:
        task: The task's name, for the title.
        rollout: The episode.
        points: The trail (ticks, 3).
        targets: The target at each tick (ticks, 3).
        view: The camera.
        is_reachable: Which of points (n, 3) the heat map covers, if not all.
        draw_targets: Draw the line that the target moves along.
    """
    rate, statuses, radius = rollout.controller.settings.rate, rollout.statuses, view.radius
    running = np.flatnonzero([status.message == "running" for status in statuses])
    moving = rollout.geom_positions
    end = min(max(running.max(initial=0), len(moving)) + _LINGER * rate, len(statuses))
    speed = math.ceil(end / rate / _LONGEST)
    ticks = np.arange(0, end, speed * rate / FRAME_RATE).astype(int)
    step = 1 + ticks[-1] // _TRAIL_POINTS
    name = rollout.controller.model.robot.description.name
    title = f"{name}: {task}" + f", at {speed}x speed" * (speed > 1)
    reward, level = rollout.reward, max(targets[-1, 2], 0.002 * radius)
    tiles = _heat_map(reward, view, level, is_reachable) if reward else []
    camera, model = mujoco.MjvCamera(), _scene(rollout.simulation.model, radius)
    camera.lookat, camera.distance, camera.azimuth, camera.elevation = view[2:]

    def decorate(tick: int, scene: mujoco.MjvScene) -> None:
        for position, colour in tiles:
            add_geom(scene, _SHAPES.mjGEOM_BOX, [*2 * [radius / _TILES], 1e-4], position, colour)
        if draw_targets:
            add_line(scene, targets[: ticks[-1] : step], 0.003 * radius, _GREEN)
        add_line(scene, points[:tick:step], 0.005 * radius, _BLUE)
        add_geom(scene, _SHAPES.mjGEOM_SPHERE, 3 * [0.025 * radius], targets[tick], _GREEN)

    def frame(tick: int) -> Frame:
        status = statuses[tick]
        if tick < len(moving):
            model.geom_pos = moving[tick]
        error = "" if status.error_m is None else f", error {1000 * status.error_m:.1f} mm"
        colour = "#51cf66" if status.message == "reached" else Frame.status_colour
        caption = status.message + error
        return Frame(rollout.states[tick], camera, title, caption, colour, partial(decorate, tick))

    return Clip(model, map(frame, ticks))


def _scene(simulated: mujoco.MjModel, radius: float) -> mujoco.MjModel:
    """A copy of the simulated model, with the colours and the quality of a video."""
    model = copy.copy(simulated)
    for geom in map(model.geom, range(model.ngeom)):
        if geom.type[0] == _SHAPES.mjGEOM_PLANE:
            geom.rgba, geom.size[:2] = _GROUND, 0
        elif geom.name.startswith("obstacle "):
            geom.rgba = _ORANGE
    model.stat.extent, model.vis.map.znear = radius, 0.2
    model.vis.headlight.ambient[:], model.vis.quality.shadowsize = 0.3, 0
    model.vis.quality.numquads, model.vis.quality.numslices, model.vis.quality.numstacks = 1, 20, 8
    return model


def _heat_map(
    reward: Reward,
    view: Viewpoint,
    level: float,
    is_reachable: Callable[[np.ndarray], np.ndarray] | None,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The position and the colour of each tile of a reward's slice at the height `level`."""
    offsets = view.radius * np.linspace(-1, 1, 2 * _TILES + 1)[1::2]
    x, y = np.meshgrid(view.centre[0] + offsets, view.centre[1] + offsets)
    points = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, level)])
    if is_reachable:
        points = points[is_reachable(points)]
    rewards = reward(points)
    rewards = (rewards - rewards.min()) / max(np.ptp(rewards), 1e-9)
    colours = matplotlib.colormaps["magma"](0.12 + 0.83 * rewards**1.5)
    colours[:, 3] = 0.35 + 0.45 * rewards
    return list(zip(points, colours, strict=True))
