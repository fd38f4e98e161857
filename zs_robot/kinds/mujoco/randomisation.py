"""Domain randomisation: the ways in which a real robot may differ from its model."""

import mujoco
import numpy as np

from zs_robot.arrays import Array
from zs_robot.kinds.mujoco.robot import MujocoRobot

MAX_DELAY = 0.02
"""The longest time from a state to its command's effect, in seconds."""
NOISE = {"positions": 0.005, "velocities": 0.3, "up": 0.01, "gyro": 0.05}
"""The standard deviation of each sensor's noise, in its own unit."""

_FRICTION = (0.4, 1.25)
_CONTACT_TIME = (0.008, 0.03)  # s: MuJoCo's solref, from hard to soft
_PAYLOAD = (-0.04, 0.16)  # of the robot's mass
_CENTRE_OF_MASS = 0.015  # m, on a Go2
_GAINS = (0.88, 1.12)  # of kp and kd
_JOINT_FRICTION = (0.3, 1.5)  # of the MJCF's


def randomise(model: mujoco.MjModel, robot: MujocoRobot, rng: np.random.Generator) -> None:
    """Draw friction, contact softness, payload and servo gains into a copy of the robot's model."""
    nominal, servo = robot.model, robot.description.servo
    kp, kd = rng.uniform(*_GAINS, (2, 1)) * rng.uniform(0.97, 1.03, (2, model.nu))
    model.actuator_gainprm[:, 0] = servo.kp * kp
    model.actuator_biasprm[:, 1:3] = -np.column_stack([servo.kp * kp, servo.kd * kd])
    model.dof_frictionloss[:] = nominal.dof_frictionloss * rng.uniform(*_JOINT_FRICTION)
    if robot.floating:
        base = model.jnt_bodyid[0]
        feet = [model.geom(name).id for name in robot.description.feet]
        model.geom_friction[feet, 0] = rng.uniform(*_FRICTION)
        model.geom_solref[:, 0] = rng.uniform(*_CONTACT_TIME)
        payload = rng.uniform(*_PAYLOAD) * nominal.body_mass.sum()
        model.body_mass[base] = nominal.body_mass[base] + payload
        shift = robot.size * _CENTRE_OF_MASS * rng.uniform(-1, 1, 3)
        model.body_ipos[base] = nominal.body_ipos[base] + shift
        mujoco.mj_setConst(model, mujoco.MjData(model))


def noisy(name: str, values: Array, rng: np.random.Generator) -> Array:
    """A sensor's true values, with its noise."""
    return values + NOISE[name] * rng.standard_normal(values.shape, np.float32)
