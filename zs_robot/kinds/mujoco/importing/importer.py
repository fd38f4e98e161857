"""The legged importer: from a maker's URDF or MJCF to a robot that stands in simulation."""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import mujoco
import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.config import MujocoConfig
from zs_robot.kinds.mujoco.importing.postures import Postures, postures
from zs_robot.kinds.mujoco.importing.ratings import Scale, features_for, joints_for, ranges_for
from zs_robot.kinds.mujoco.importing.skeleton import Skeleton, skeleton_of
from zs_robot.kinds.mujoco.importing.writer import write_mjcf, write_yaml
from zs_robot.kinds.mujoco.robot import MujocoRobot, up_in_frame
from zs_robot.robots.importing.importer import MJCF_SUFFIX, Imported, Request, errors_in, read_tree

_HEIGHTS = (0.03, 3.0)  # m
_DENSITIES = (5.0, 20_000.0)  # kg over the cube of the height in m; a Go2 has 450
_LEAST_TRUNK = 0.1  # of the robot's mass
_SHIFTS = (0.0, -0.05, 0.05, -0.1, 0.1, -0.15, 0.15)  # of a leg's length: feet ahead of the hips
_STIFFNESSES = (1.0, 1.2, 1.5, 1.8, 2.2, 3.0)  # multiples of a Go2's scaled gains
_TRIAL_TIME, _TRIAL_PUSH = 3.0, 0.15  # s and m/s, on a Go2
_TRIAL_GRAVITY = 1.25  # for the payloads and weak servos that training draws
_MAX_TILT, _MAX_SAG = 0.1, 0.25  # rad; of the height at `home`


def accepts(request: Request) -> bool:
    """Whether the request has none of an arm's options."""
    return request.tip is None and request.base is None and request.table is None


def import_robot(request: Request) -> Imported:
    """The files of a legged robot."""
    robot, notes = import_legged(request.file, request.name, request.meshes)
    mass, height = robot.model.body_mass.sum(), robot.standing.qpos[2]
    summary = [
        f"It weighs {mass:.3g} kg, and its hips stand {height:.2f} m high, on the feet "
        f"{', '.join(robot.description.feet)}.",
        f"Its joints: {', '.join(robot.joint_names)}.",
    ]
    text = write_yaml(robot.description, notes, request.file.name)
    return Imported(text, robot.mjcf, summary, notes, minutes=20)


def import_legged(
    path: Path, name: str, folders: Sequence[Path] = ()
) -> tuple[MujocoRobot, list[str]]:
    """The robot of a URDF or MJCF, and notes on the guesses that were made."""
    notes: list[str] = []
    with errors_in(path):
        tree = read_tree(path, "", folders, lambda _: None)  # its notes are about collisions
        skeleton = skeleton_of(tree, notes.append)
        if len(skeleton.legs) == 2:
            notes.append("on two feet it cannot stand still, and only a policy keeps it up")
            stance, stiffness = postures(skeleton), 1.0
        else:
            stance, stiffness = _steady_stance(skeleton)
        robot = _robot(skeleton, name, stance, stiffness, notes.append)
    return robot, list(dict.fromkeys(notes))


def _steady_stance(skeleton: Skeleton) -> tuple[Postures, float]:
    """The softest servos that hold the robot up, and the postures in which it is then most level.

    Soft legs whose knees all point one way sag that way, so their feet belong behind the hips.
    """
    stances = [postures(skeleton)]
    for shift in _SHIFTS[1:]:
        with suppress(InputError):  # the joints' limits do not allow it
            stances.append(postures(skeleton, shift))
    for stiffness in _STIFFNESSES:
        robots = (_robot(skeleton, "trial", one, stiffness, lambda _: None) for one in stances)
        tilts = np.array([_settled_tilt(robot) for robot in robots])
        if tilts.min() < _MAX_TILT:
            return stances[tilts.round(2).argmin()], stiffness
    raise InputError(
        "it falls when its servos hold it standing: check its masses, their centres and its "
        "joints' effort limits"
    )


def _settled_tilt(robot: MujocoRobot) -> float:
    """The tilt in rad after a load and a push, with targets at `home`. Infinite if it sinks."""
    model, data, time = copy.copy(robot.model), mujoco.MjData(robot.model), robot.size**0.5
    model.opt.gravity *= _TRIAL_GRAVITY
    data.qpos, data.ctrl, data.qvel[1] = robot.standing.qpos, robot.home, _TRIAL_PUSH * time
    mujoco.mj_step(model, data, round(_TRIAL_TIME * time / model.opt.timestep))
    if data.qpos[2] < (1 - _MAX_SAG) * robot.standing.qpos[2]:
        return np.inf
    return float(np.arccos(up_in_frame(data.qpos[[4, 5, 6, 3]])[2].clip(-1, 1)))


def _robot(
    skeleton: Skeleton, name: str, stance: Postures, stiffness: float, note: Callable[[str], None]
) -> MujocoRobot:
    feet = skeleton.soles(stance.home)
    height, lying_height = -feet[:, 2].min(), -skeleton.soles(stance.rest)[:, 2].min()
    if not _HEIGHTS[0] <= height <= _HEIGHTS[1]:
        raise InputError(f"it would stand {height:.3g} m high: give its lengths in metres")
    plausible = _DENSITIES[0] <= skeleton.mass / height**3 <= _DENSITIES[1]
    if not plausible or skeleton.trunk.mass < _LEAST_TRUNK * skeleton.mass:
        raise InputError(
            f"it stands {height:.2f} m high and weighs {skeleton.mass:.4g} kg, of which its trunk "
            f"{skeleton.trunk.mass:.4g} kg: give each link its mass, in kilograms"
        )
    scale = Scale.of(skeleton, float(height))
    joints = joints_for(skeleton, stance, scale, note)
    description = MujocoConfig(
        kind="mujoco",
        name=name,
        mjcf=name + MJCF_SUFFIX,
        rate=50,
        servo=scale.servo(stiffness),
        safety=scale.safety,
        joints=joints,
        feet=tuple(leg.name for leg in skeleton.legs),
        features=features_for(skeleton, feet, lying_height, joints, scale, note),
    )
    ranges = ranges_for(skeleton, stance, note)
    return MujocoRobot(description, write_mjcf(skeleton, ranges, scale, note))
