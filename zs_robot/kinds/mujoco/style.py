"""The cost of style: effort, smoothness, slip and stepping. It knows no task."""

import mujoco
import numpy as np

from zs_robot.arrays import Array
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer
from zs_robot.kinds.mujoco.robot import GO2_MASS, MujocoRobot, Readings
from zs_robot.namespaces import namespace_of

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
        scales = weight if robot.floating else robot.torques / _GO2_TORQUE
        self._effort = np.full(len(robot.home), _EFFORT) / scales**2
        splays = np.abs(standing.xaxis[robot.joint_ids, 1]) < 0.7  # their axes are not sideways
        self._posture = np.where(splays, _SPLAY, _POSTURE) * robot.floating
        self._beats, self._corners = _beats(robot), _corners(robot)

    def __call__(
        self,
        before: Readings,
        after: Readings,
        base_heights: Array,
        targets: Array,
        previous: Array,
        clock: Observer,
    ) -> Array:
        """The costs (n,) of one period, in which `targets` replaced `previous`."""
        xp, robot, servo = namespace_of(targets), self._robot, self._robot.description.servo
        torques = servo.kp * (targets - after.positions) - servo.kd * after.velocities
        cost = torques**2 @ xp.constant(self._effort)
        cost += _SMOOTHNESS / ACTION_SCALE**2 * _squares(targets - previous)
        cost += (after.positions - xp.constant(robot.home)) ** 2 @ xp.constant(self._posture)
        cost += _BOUNCE / robot.size * after.climb**2 + _ROCKING * _squares(after.gyro[:, :2])

        heights = after.feet[..., 2].clip(min=0) / robot.size
        moves = after.feet - before.feet
        speeds = (moves[..., 0] ** 2 + moves[..., 1] ** 2) ** 0.5 / (robot.period * robot.size**0.5)
        slip = _sums(speeds * (heights < _TOUCHING))
        cost += (_SLIP + _SHUFFLE * (1 - clock.amplitude)) * slip
        wanted = self.swing_heights(clock) / robot.size
        cost += _DRAGGING * _sums((wanted - heights).clip(min=0))
        cost += _HOVERING * _sums(xp.minimum((heights - wanted).clip(min=0), _MAX_HOVER + wanted))
        corners = base_heights[:, None] + after.up @ xp.constant(self._corners.T)
        clearances = xp.concatenate([after.knees, corners], 1)
        return cost + _SCRAPING * _sums((_CLEARANCE - clearances / robot.size).clip(min=0))

    def swing_heights(self, clock: Observer) -> Array:
        """(n, feet) how high each foot should be at this point of the gait cycle, in metres."""
        xp = namespace_of(clock.phase)
        waves = _LIFT * self._robot.size * clock.amplitude * xp.sin(clock.phase)
        return (waves[:, None] * xp.constant(self._beats)).clip(min=0)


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


def _squares(rows: Array) -> Array:
    return namespace_of(rows).einsum("ij,ij->i", rows, rows)


def _sums(rows: Array) -> Array:
    """The sum of each row. NumPy's own `sum` is several times slower for such short ones."""
    return namespace_of(rows).einsum("ij->i", rows)
