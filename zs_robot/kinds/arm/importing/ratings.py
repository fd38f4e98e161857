"""Limits and servos that suit an arm's size and masses, within those that its file gives."""

from collections.abc import Callable

import mujoco
import numpy as np

from zs_robot.kinds.arm.config import Limits, Servo
from zs_robot.kinds.arm.importing.chain import Chain
from zs_robot.robots.importing.tree import Joint
from zs_robot.robots.importing.writing import rounded

_TURN_SPEED, _SLIDE_SPEED, _TOOL_SPEED = 1.5, 0.5, 1.0  # rad/s and m/s, at most
_UNRATED = 2 / 3  # of those, for a joint whose file gives no speed
_STROKE_TIME = 2.0  # s, at least, from one end of a prismatic joint to the other
_SPEED_TIME, _ACCELERATION_TIME = 0.1875, 0.02  # s to reach the full speed and acceleration
_MAX_LEAD = 0.25  # rad
_CLEARANCES = (0.004, 0.01)  # m
_LAG = 0.03  # s by which a servo trails its target
_RESERVE = 4.0  # times the largest load: training adds payloads, and starts its moves abruptly
_POSES = 500


def clearance_for(chain: Chain, standoff: float = np.inf) -> float:
    """A hundredth of the arm's length, or what `standoff` allows, within bounds."""
    preferred = min(round(chain.length / 100, 3), np.floor(1000 * standoff / 2 + 1e-6) / 1000)
    return float(np.clip(preferred, *_CLEARANCES))


def limits_for(chain: Chain, clearance: float, note: Callable[[str], None]) -> Limits:
    """The safety filter's limits. No joint is faster than its file allows."""
    speeds = np.array([_speed(joint) for joint in chain.joints])
    if unrated := [joint.name for joint in chain.joints if joint.speed is None]:
        note(f"the file gives no speed limit, so check the one chosen, for: {', '.join(unrated)}")
    turning = [joint.kind != "prismatic" for joint in chain.joints]
    speed = rounded(speeds[turning].max()) if any(turning) else _TURN_SPEED
    scales = tuple(rounded(share) for share in (speeds / speed).clip(max=1))
    return Limits(
        joint_speed=speed,
        joint_acceleration=rounded(speed / _SPEED_TIME),
        joint_jerk=rounded(speed / _SPEED_TIME / _ACCELERATION_TIME),
        tool_speed=round(min(_TOOL_SPEED, chain.length), 2),
        clearance=clearance,
        max_lead=_MAX_LEAD,
        joint_scales=scales if min(scales) < 1 else None,
    )


def servos_for(chain: Chain, mjcf: str, limits: Limits) -> dict[str, Servo]:
    """Servos that are well damped under the largest load of any motion within the limits."""
    scales, servos = np.array(limits.joint_scales or np.ones(len(chain.joints))), {}
    accelerations = limits.joint_acceleration * scales
    loads = _loads(mjcf, limits.joint_speed * scales, accelerations)
    for joint, load, acceleration in zip(chain.joints, loads, accelerations, strict=True):
        effort = max(joint.effort or 0, _RESERVE * load)
        stiffness = 4 * (load / acceleration + Servo.rotor_inertia(effort)) / _LAG**2
        servos[joint.name] = Servo(
            stiffness=rounded(stiffness),
            damping=rounded(_LAG * stiffness),
            effort=rounded(effort),
        )
    return servos


def _speed(joint: Joint) -> float:
    fastest = _TURN_SPEED
    if joint.kind == "prismatic":
        fastest = min(_SLIDE_SPEED, float(np.ptp(joint.range or 0)) / _STROKE_TIME)
    return min(fastest, joint.speed or _UNRATED * fastest)


def _loads(mjcf: str, speeds: np.ndarray, accelerations: np.ndarray) -> np.ndarray:
    """The largest force or torque on each joint, with gravity compensated."""
    model = mujoco.MjModel.from_xml_string(mjcf)
    data, rng, loads = mujoco.MjData(model), np.random.default_rng(0), np.empty((_POSES, model.nv))
    model.opt.gravity = 0
    for load in loads:
        data.qpos = rng.uniform(*model.jnt_range.T)
        data.qvel, data.qacc = rng.choice([-1, 1], (2, model.nv)) * [speeds, accelerations]
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            stage(model, data)
        mujoco.mj_rne(model, data, 1, load)
    return np.abs(loads).max(0).clip(min=1e-3)
