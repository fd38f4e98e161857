"""The video clip of a rollout: a lit floor with a grid, a following camera, and captions."""

import math
from functools import partial

import mujoco
import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d

from zs_robot.evaluation.video import FRAME_RATE, Clip, Frame, add_geom
from zs_robot.kinds.mujoco.evaluation.rollout import LeggedTask, MujocoRollout
from zs_robot.kinds.mujoco.robot import FLOOR, VELOCITIES, MujocoRobot
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, Velocity

FORMULA_TIME = 3.0
"""The seconds for which the clip of the task `reward` shows each formula."""
_SHOWCASE = ("circle", "bow", "paw", "creep", "spin", "dash")
_SKY, _HORIZON = (0.36, 0.47, 0.64), (0.74, 0.8, 0.88)
_TILE, _LINE, _GREEN = (0.29, 0.36, 0.46), (0.5, 0.58, 0.68), (0.32, 0.81, 0.4, 1)
_TILE_SIZE = 0.5  # m
_AZIMUTH, _ELEVATION = -120.0, -15.0  # degrees: the camera is ahead of the robot, on its left
_POSITION_SMOOTHING, _HEADING_SMOOTHING, _CAPTION_SMOOTHING = 0.15, 1.0, 0.15  # s


def showcase(formulas: dict[str, str]) -> list[str]:
    """The formulas that the clip of the task `reward` goes through."""
    chosen = [formulas[name] for name in _SHOWCASE if name in formulas]
    return chosen or [*formulas.values()][: len(_SHOWCASE)]


def make_clip(rollout: MujocoRollout) -> Clip:
    """The clip of a whole rollout, in real time."""
    robot, whole, model = rollout.robot, rollout.trajectory(), _scene(rollout.robot)
    ticks = np.unique(whole.times, return_index=True)[1]  # a tick may be shorter than a step
    times = np.arange(whole.times[0], whole.times[-1], 1 / FRAME_RATE)

    def at_frames(values: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        if smoothing:
            values = gaussian_filter1d(values, smoothing / robot.period, axis=0, mode="nearest")
        return make_interp_spline(whole.times[ticks], values[ticks], k=1)(times)

    qpos, fallen = at_frames(whole.qpos), at_frames(1.0 * whole.fallen) > 0
    features = {name: at_frames(row, _CAPTION_SMOOTHING) for name, row in whole.features.items()}
    lookat, azimuth = np.tile(model.stat.center, (len(times), 1)), np.full(len(times), _AZIMUTH)
    distance = 2 * model.stat.extent
    if robot.floating:
        lookat[:, :2] = at_frames(whole.qpos[:, :2], _POSITION_SMOOTHING)
        lookat[:, 2], distance = 0.7 * robot.standing.qpos[2], 1.15 * robot.size
        azimuth += np.degrees(at_frames(whole.headings, _HEADING_SMOOTHING))
    units = {feature.name: feature.unit for feature in robot.features}

    def frame(index: int) -> Frame:
        begun = [task for start, task in rollout.tasks[1:] if start <= times[index]]
        task = begun[-1] if begun else rollout.tasks[0][1]
        title, names = _describe(task, robot)
        values = (f"{n} {_number(features[n][index])} {units[n]}" for n in units if n in names)
        camera = mujoco.MjvCamera()
        camera.lookat, camera.distance = lookat[index], distance
        camera.azimuth, camera.elevation = azimuth[index], _ELEVATION
        status = "fallen" if fallen[index] else "     ".join(values)
        return Frame(qpos[index], camera, title, status, "white", partial(_decorate, task))

    return Clip(model, map(frame, range(len(times))))


def _describe(task: LeggedTask, robot: MujocoRobot) -> tuple[str, frozenset[str]]:
    """The task as a caption, and the features that it is about."""
    if isinstance(task, Formula):
        return f"reward = {task.text}", task.bind(robot.feature_names).names
    if isinstance(task, Velocity):
        values = ", ".join(f"{name} {_number(getattr(task, name))}" for name in VELOCITIES)
        return f"cmd_vel: {values}", frozenset(VELOCITIES)
    return f"a goal {math.hypot(*task.position[:2]):.1f} m away", frozenset(VELOCITIES)


def _number(value: float) -> str:
    return f"{round(value, 2) + 0.0:.2f}"  # adding 0 turns −0 into 0


def _decorate(task: LeggedTask, scene: mujoco.MjvScene) -> None:
    """Mark a goal, and keep the floor from casting a shadow, which would speckle it."""
    for geom in scene.geoms[: scene.ngeom]:
        if geom.type == mujoco.mjtGeom.mjGEOM_PLANE:
            geom.category = mujoco.mjtCatBit.mjCAT_DECOR
    if isinstance(task, Goal):
        add_geom(scene, mujoco.mjtGeom.mjGEOM_CYLINDER, [0.1, 0.003, 0], task.position, _GREEN)


def _scene(robot: MujocoRobot) -> mujoco.MjModel:
    """The robot's model with a sky, a grid on its floor, and a light that follows it."""
    spec, textures, patterns = robot.spec(), mujoco.mjtTexture, mujoco.mjtBuiltin
    spec.add_texture(
        name="video sky", type=textures.mjTEXTURE_SKYBOX, builtin=patterns.mjBUILTIN_GRADIENT,
        rgb1=_HORIZON, rgb2=_SKY, width=64, height=384,
    )  # fmt: skip
    spec.add_texture(
        name="video grid", type=textures.mjTEXTURE_2D, builtin=patterns.mjBUILTIN_FLAT,
        rgb1=_TILE, rgb2=_TILE, mark=mujoco.mjtMark.mjMARK_EDGE, markrgb=_LINE,
        width=128, height=128,
    )  # fmt: skip
    grid = spec.add_material(name="video grid", texuniform=True, specular=0, shininess=0)
    grid.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "video grid"
    grid.texrepeat = 2 * [2 / _TILE_SIZE]
    if floor := spec.geom(FLOOR):
        floor.material, floor.rgba = grid.name, (1, 1, 1, 1)
    direction = np.array([-0.35, -0.45, -1])
    light = spec.worldbody.first_body().add_light(
        pos=-5 * robot.model.stat.extent * direction, dir=direction
    )
    light.type, light.mode = (
        mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        mujoco.mjtCamLight.mjCAMLIGHT_TRACK,
    )
    light.diffuse, light.specular = 3 * [0.5], 3 * [0.2]
    model = spec.compile()
    visual = model.vis
    visual.headlight.ambient, visual.headlight.diffuse = 3 * [0.42], 3 * [0.3]
    visual.headlight.specular = 3 * [0.0]
    visual.quality.shadowsize, visual.quality.numquads = 2048, 1
    visual.quality.numslices, visual.quality.numstacks = 20, 12
    visual.map.znear, visual.map.zfar, visual.map.shadowclip = 0.1, 30, 1
    visual.rgba.haze[:3] = _HORIZON
    return model
