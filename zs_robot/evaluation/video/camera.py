"""Draws a clip with MuJoCo's renderer, off screen."""

import contextlib
import itertools
from collections.abc import Iterator

import matplotlib
import mujoco
import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError
from zs_robot.evaluation.video.clip import Clip
from zs_robot.kinds.arm.robot import Arm

WIDTH, HEIGHT = 640, 400
_TILES = 80  # along each side of a reward's heat map
_TRAIL_POINTS = 150
_BLUE, _GREEN, _ORANGE = (0.3, 0.67, 0.97, 1), (0.32, 0.81, 0.4, 1), (0.94, 0.59, 0.24, 0.8)
_GROUND = (0.17, 0.18, 0.21, 1)
_KINDS = mujoco.mjtGeom


@contextlib.contextmanager
def graphics() -> Iterator[None]:
    """An OpenGL context that needs no display."""
    try:
        from mujoco import egl

        context = egl.GLContext(WIDTH, HEIGHT)
        context.make_current()
    except Exception as error:  # each missing library fails in its own way
        raise InputError(
            f"a video needs EGL: on Ubuntu, install libegl1 and libgl1-mesa-dri ({error!r})"
        ) from None
    try:
        yield
    finally:
        context.free()


def pictures(clip: Clip, ticks: np.ndarray) -> Iterator[np.ndarray]:
    """RGB pixels for each of `ticks`. Call this within `graphics`."""
    model = _dressed(clip)
    data, scene = mujoco.MjData(model), mujoco.MjvScene(model, 10_000)
    renderer = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, renderer)
    (centre, extent), window = _framing(clip), mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
    camera, options, tiles = _camera(clip, centre, extent), mujoco.MjvOption(), _tiles(clip)
    options.sitegroup[:] = 0
    step = 1 + ticks[-1] // _TRAIL_POINTS
    try:
        for tick in ticks:
            data.qpos = clip.states[tick]
            mujoco.mj_fwdPosition(model, data)
            everything = mujoco.mjtCatBit.mjCAT_ALL
            mujoco.mjv_updateScene(model, data, options, None, camera, everything, scene)
            for position, colour in tiles:
                _add(scene, _KINDS.mjGEOM_BOX, [*2 * [extent / _TILES], 1e-4], position, colour)
            if clip.title == "path" and isinstance(clip.robot, Arm):
                _add_line(scene, clip.targets[: ticks[-1] : step], 0.003 * extent, _GREEN)
            _add_line(scene, clip.points[:tick:step], 0.005 * extent, _BLUE)
            _add(scene, _KINDS.mjGEOM_SPHERE, 3 * [0.025 * extent], clip.targets[tick], _GREEN)
            pixels = np.empty((HEIGHT, WIDTH, 3), np.uint8)
            mujoco.mjr_render(window, scene, renderer)
            mujoco.mjr_readPixels(pixels, None, window, renderer)
            yield pixels[::-1]
    finally:
        renderer.free()


def _dressed(clip: Clip) -> mujoco.MjModel:
    model = clip.robot.compile(obstacles=clip.obstacles)
    for geom in map(model.geom, range(model.ngeom)):
        if geom.type[0] == _KINDS.mjGEOM_PLANE:
            geom.rgba, geom.size[:2] = _GROUND, 0
        elif geom.name.startswith("obstacle "):
            geom.rgba = _ORANGE
    model.stat.extent, model.vis.map.znear = _framing(clip)[1], 0.2
    model.vis.global_.offwidth, model.vis.global_.offheight = WIDTH, HEIGHT
    model.vis.headlight.ambient[:], model.vis.quality.shadowsize = 0.3, 0
    model.vis.quality.numquads, model.vis.quality.numslices, model.vis.quality.numstacks = 1, 20, 8
    return model


def _framing(clip: Clip) -> tuple[np.ndarray, float]:
    """The centre and the radius of what must be in view."""
    if isinstance(clip.robot, Arm):
        return np.array(clip.robot.description.workspace.centre), clip.robot.reach
    places = np.concatenate([clip.points, clip.targets])
    return (places.min(0) + places.max(0)) / 2, float(np.ptp(places, axis=0).max() / 2 + 0.7)


def _camera(clip: Clip, centre: np.ndarray, extent: float) -> mujoco.MjvCamera:
    """It looks at an arm from the side on which the episode ends, a little askew."""
    camera, (x, y, _) = mujoco.MjvCamera(), clip.targets[-1] - centre
    camera.lookat, camera.distance, camera.azimuth, camera.elevation = centre, 3 * extent, 90, -60
    if isinstance(clip.robot, Arm):
        camera.lookat[2] += 0.25 * extent
        camera.distance, camera.elevation = 2.25 * extent, -24
        camera.azimuth = np.degrees(np.arctan2(y, x)) + (155 if clip.title == "path" else 125)
    return camera


def _tiles(clip: Clip) -> list[tuple[np.ndarray, np.ndarray]]:
    """The places and colours of the reward, on the level of its best point."""
    if clip.reward is None:
        return []
    centre, extent = _framing(clip)
    x, y = np.meshgrid(*2 * [extent * np.linspace(-1, 1, 2 * _TILES + 1)[1::2]])
    level = max(clip.targets[-1, 2], 0.002 * extent)
    points = np.column_stack([centre[0] + x.ravel(), centre[1] + y.ravel(), np.full(x.size, level)])
    if isinstance(clip.robot, Arm):
        points = points[clip.robot.description.workspace.contains(points, 0.03 * extent)]
    rewards = clip.reward(points)
    rewards = (rewards - rewards.min()) / max(np.ptp(rewards), 1e-9)
    colours = matplotlib.colormaps["magma"](0.12 + 0.83 * rewards**1.5)
    colours[:, 3] = 0.35 + 0.45 * rewards
    return list(zip(points, colours, strict=True))


def _add(
    scene: mujoco.MjvScene, kind: int, size: ArrayLike, position: np.ndarray, colour: ArrayLike
) -> mujoco.MjvGeom:
    geom, rgba = scene.geoms[scene.ngeom], np.array(colour, np.float32)
    mujoco.mjv_initGeom(geom, kind, np.array(size), position, np.eye(3).ravel(), rgba)
    geom.emission, geom.specular, geom.transparent = 0.15, 0, rgba[3] < 1
    scene.ngeom += 1
    return geom


def _add_line(scene: mujoco.MjvScene, points: np.ndarray, width: float, colour: ArrayLike) -> None:
    for start, end in itertools.pairwise(points):
        if (start != end).any():
            geom = _add(scene, _KINDS.mjGEOM_BOX, np.zeros(3), start, colour)
            mujoco.mjv_connector(geom, _KINDS.mjGEOM_CYLINDER, width, start, end)
