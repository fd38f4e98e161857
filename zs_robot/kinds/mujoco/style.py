"""The cost of style: effort, smoothness, slip and stepping. It knows no task."""

import mujoco
import numpy as np

from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer
from zs_robot.kinds.mujoco.robot import GO2_MASS, MujocoRobot, Readings

# Lengths and weights are those for a Go2, and are scaled to the robot.
_LIFT, _TOUCHING, _CLEARANCE = 0.085, 0.006, 0.05  # m
_MAX_HOVER = (
    0.02  # m: a foot that should be down costs no more above this, so that it can be raised
)
_GO2_TORQUE = 25.0  # N·m
_LEAN = 0.25  # of the way from a raised foot to the centre of mass
_SMOOTHNESS, _EFFORT = 0.012, 1.5e-4
_SPLAY, _POSTURE = 0.5, 0.02
_BOUNCE, _ROCKING = 0.4, 0.01
_SLIP, _SHUFFLE = 0.08, 0.25
_DRAGGING, _HOVERING, _SCRAPING = 9.0, 4.0, 10.0


class StyleCost:
    """A function of the state, the action and the gait clock.

    It sees z only through the clock, which runs while B·z peaks at some velocity.
    """

    def __init__(self, robot: MujocoRobot) -> None:
        self._robot, model, standing = robot, robot.model, robot.standing
        weight = robot.size * model.body_mass.sum() / GO2_MASS
        self._torque_scale = weight if robot.floating else robot.torques / _GO2_TORQUE
        splays = np.abs(standing.xaxis[robot.joint_ids, 1]) < 0.7  # their axes are not sideways
        self._posture = np.where(splays, _SPLAY, _POSTURE) * robot.floating
        self._beats, self._corners = _beats(robot), _corners(robot)

    def __call__(
        self,
        before: Readings,
        after: Readings,
        base_heights: np.ndarray,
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
        wanted = self.swing_heights(clock) / robot.size
        cost += _DRAGGING * (wanted - heights).clip(min=0).sum(1)
        cost += _HOVERING * (heights - wanted).clip(0, _MAX_HOVER + wanted).sum(1)
        clearances = np.hstack([after.knees, base_heights[:, None] + after.up @ self._corners.T])
        return cost + _SCRAPING * (_CLEARANCE - clearances / robot.size).clip(min=0).sum(1)

    def swing_heights(self, clock: Observer) -> np.ndarray:
        """(n, feet) how high each foot should be at this point of the gait cycle, in metres."""
        wave = (np.sin(clock.phase)[:, None] * self._beats).clip(min=0)
        return _LIFT * self._robot.size * clock.amplitude[:, None] * wave


def foot_actions(robot: MujocoRobot) -> tuple[np.ndarray, np.ndarray]:
    """Actions (feet, joints) that raise each foot by a metre, and that lean away from each foot."""
    model, standing = robot.model, robot.standing
    inverses, jacobian = (
        np.zeros((len(robot.foot_ids), len(robot.home), 3)),
        np.zeros((3, model.nv)),
    )
    for inverse, foot in zip(inverses, robot.foot_ids, strict=True):
        mujoco.mj_jacGeom(model, standing, jacobian, None, foot)
        inverse[:] = np.linalg.pinv(jacobian[:, robot.qvel_rows], 0.05) / ACTION_SCALE
    offsets = (standing.geom_xpos[robot.foot_ids] - standing.subtree_com[1]) * [1, 1, 0]
    return inverses[..., 2], _LEAN * offsets @ inverses.sum(0).T


def _beats(robot: MujocoRobot) -> np.ndarray:
    """1 or −1 for each foot: its half of the cycle. Neighbours alternate, so a quadruped trots."""
    x, y, _ = (robot.standing.geom_xpos[robot.foot_ids] - robot.standing.xpos[1]).T
    left = y > 0
    return (-1.0) ** (((left[:, None] == left) & (x[:, None] < x)).sum(1) + left)


def _corners(robot: MujocoRobot) -> np.ndarray:
    """(k, 3) the lower corners of the box round a floating base's shapes, from its origin."""
    model, standing = robot.model, robot.standing
    geoms = np.flatnonzero(model.geom_bodyid == 1)
    if not (robot.floating and len(geoms)):
        return np.empty((0, 3))
    axes, boxes = standing.geom_xmat[geoms].reshape(-1, 3, 3), model.geom_aabb[geoms, :, None]
    centres = standing.geom_xpos[geoms] - standing.xpos[1] + (axes @ boxes[:, :3])[..., 0]
    halves = (np.abs(axes) @ boxes[:, 3:])[..., 0]
    lower, upper = (centres - halves).min(0), (centres + halves).max(0)
    return np.array([(x, y, lower[2]) for x in (lower[0], upper[0]) for y in (lower[1], upper[1])])


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
