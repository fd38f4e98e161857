"""The cost of style: effort, smoothness, slip and stepping. It is the same for every task."""

import mujoco
import numpy as np

from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer
from zs_robot.kinds.mujoco.robot import MujocoRobot, Readings

# Lengths and weights are those for a Go2, and are scaled to the robot.
_GO2_MASS = 15.2  # kg
_LIFT, _TOUCHING, _KNEE_CLEARANCE = 0.085, 0.006, 0.05  # m
_MAX_HOVER = (
    0.02  # m: a foot that should be down costs no more above this, so that it can be raised
)
_SMOOTHNESS, _EFFORT = 0.012, 1.5e-4
_SPLAY, _POSTURE = 0.5, 0.02
_BOUNCE, _ROCKING = 0.4, 0.01
_SLIP, _SHUFFLE, _STEPPING, _KNEELING = 0.08, 0.25, 3.5, 10.0


class StyleCost:
    """A function of the state, the gait clock and the action. It never sees z."""

    def __init__(self, robot: MujocoRobot) -> None:
        self._robot, model, standing = robot, robot.model, robot.standing
        weight = robot.size * model.body_mass.sum() / _GO2_MASS
        self._torque_scale = weight if robot.floating else robot.torques / 25
        splays = np.abs(standing.xaxis[robot.joint_ids, 1]) < 0.7  # their axes are not sideways
        self._posture = np.where(splays, _SPLAY, _POSTURE) * robot.floating
        self._beats = _beats(robot)

    def __call__(
        self,
        before: Readings,
        after: Readings,
        targets: np.ndarray,
        previous: np.ndarray,
        clock: Observer,
    ) -> np.ndarray:
        """The costs (n,) of one period, in which `targets` replaced `previous`."""
        robot, servo = self._robot, self._robot.description.servo
        torques = servo.kp * (targets - after.positions) - servo.kd * after.velocities
        cost = _EFFORT * _squares(torques / self._torque_scale)
        cost += _SMOOTHNESS * _squares((targets - previous) / ACTION_SCALE)
        cost += (after.positions - robot.home) ** 2 @ self._posture
        cost += _BOUNCE * after.climb**2 / robot.size + _ROCKING * _squares(after.gyro[:, :2])

        heights = after.feet[..., 2].clip(min=0) / robot.size
        moves = (after.feet - before.feet)[..., :2]
        speeds = np.hypot(moves[..., 0], moves[..., 1]) / (robot.period * robot.size**0.5)
        slip = (speeds * (heights < _TOUCHING)).sum(1)
        cost += (_SLIP + _SHUFFLE * (1 - clock.amplitude)) * slip
        wave = (np.sin(clock.phase)[:, None] * self._beats).clip(min=0)
        wanted = _LIFT * clock.amplitude[:, None] * wave
        cost += _STEPPING * np.maximum(
            wanted - heights, (heights - wanted).clip(max=_MAX_HOVER)
        ).sum(1)
        return cost + _KNEELING * (_KNEE_CLEARANCE - after.knees / robot.size).clip(min=0).sum(1)


def stepping_actions(robot: MujocoRobot) -> np.ndarray:
    """(2, joints) the actions that raise the feet of each half of the gait cycle, from `home`."""
    model, standing, beats = robot.model, robot.standing, _beats(robot)
    actions, jacobian = np.zeros((2, len(robot.home))), np.zeros((3, model.nv))
    for foot, beat in zip(robot.foot_ids, beats, strict=True):
        mujoco.mj_jacGeom(model, standing, jacobian, None, foot)
        lift = np.linalg.pinv(jacobian[:, robot.qvel_rows], 0.05)[:, 2] * _LIFT * robot.size
        actions[int(beat < 0)] += lift.clip(-1, 1) / ACTION_SCALE
    return actions


def _beats(robot: MujocoRobot) -> np.ndarray:
    """1 or −1 for each foot: its half of the cycle. Neighbours alternate, so a quadruped trots."""
    x, y, _ = (robot.standing.geom_xpos[robot.foot_ids] - robot.standing.xpos[1]).T
    left = y > 0
    return (-1.0) ** (((left[:, None] == left) & (x[:, None] < x)).sum(1) + left)


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
