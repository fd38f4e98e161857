"""Many floating grippers, each with an object of its own, stepped together for training."""

from typing import NamedTuple

import mujoco
import numpy as np

from zs_robot.arrays import Array, norm
from zs_robot.kinds.mujoco.physics import MujocoPhysics, Physics
from zs_robot.kinds.tabletop.observation import Shapes, ToolState
from zs_robot.kinds.tabletop.policy import ToolCommand
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.namespaces import namespace_of

_TIMESTEP = 0.01
_BOTH_WAYS = np.array([-1, 1])
_VARIANTS = 16  # models with shapes and dynamics of their own
_LOWEST, _HIGHEST = 0.004, 0.08  # m: of the fingertips over the table, and over the highest lift
_NEAR, _CONTACT_SPEED = 0.01, 0.11  # m from the object, and m/s there
_LAG, _MAX_DELAY = (0.02, 0.09), 0.1  # s: of the tool's velocity; of the tracker
_MAX_NOISE = np.array([0.0033, 0.0033, 0.0033, 0.025])  # of the tracker, in m and rad
_SMALL_SHARE, _CYLINDER_SHARE, _OBLONG_SHARE = 0.17, 0.08, 0.2  # of the objects
_SMALL, _WIDE, _TALL = (0.014, 0.033), (0.04, 0.068), (0.014, 0.032)  # half sizes in m
_SCENE = """
<mujoco>
  <option timestep="{timestep}" integrator="implicitfast" iterations="30" ls_iterations="30"
    tolerance="1e-5" cone="elliptic" impratio="10">
    <flag island="disable" warmstart="disable" midphase="disable"/></option>
  <default>
    <geom conaffinity="0" solimp="0.95 0.99 0.001" friction="0"/>
    <velocity kv="400" forcerange="-25 25"/>
  </default>
  <worldbody>
    <geom type="plane" size="0 0 1" pos="0 0 {table}" friction="{table_friction}"/>
    <body gravcomp="1">
      <inertial pos="0 0 0" mass="4" diaginertia="0.02 0.02 0.02"/>
      <joint name="x" type="slide" axis="1 0 0"/><joint name="y" type="slide" axis="0 1 0"/>
      <joint name="z" type="slide"/><joint name="yaw"/>
      {fingers}
    </body>
    <body>
      <freejoint/>
      <geom type="{shape}" size="{size}" mass="{mass}" contype="0" conaffinity="1"/>
    </body>
  </worldbody>
  <equality><joint joint1="left" joint2="right"/></equality>
  <actuator>
    <velocity joint="x"/><velocity joint="y"/><velocity name="z" joint="z"/>
    <velocity joint="yaw" kv="2"/>
    <velocity name="left" joint="left" kv="200" forcerange="-{grip} {grip}"/>
    <velocity joint="right" kv="200" forcerange="-{grip} {grip}"/>
  </actuator>
  <sensor><actuatorfrc actuator="z"/><actuatorfrc actuator="left"/></sensor>
</mujoco>"""
_FINGER = """
      <body gravcomp="1">
        <joint name="{name}" type="slide" axis="0 {side} 0" armature="2"/>
        <geom type="box" size="{size}" pos="0 {y} {z}" mass="0.03" friction="{friction}"/>
      </body>"""


class Contacts(NamedTuple):
    """What only the simulator knows of n scenes."""

    poses: Array
    """(n, 4) the object's true pose."""
    tilts: Array
    """(n,) the object's angle from upright, in rad."""
    pressing: Array
    """(n,) the force with which the tool presses down, in N."""
    squeezing: Array
    """(n,) the force with which a finger closes, in N."""
    gaps: Array
    """(n,) the distance between the object and the nearer finger, in m."""


class BatchSimulation:
    """No arm is simulated: the gripper floats, and follows its velocity command with a lag.

    An object's z is given as if it were as high as the robot's own, so that B fits all of them.
    Its arrays are those of its physics' namespace, `xp`.
    """

    own_share = 0.2
    """The share of the objects that are like the robot's own."""
    shapes: Shapes
    excess: Array
    """(n, 4) each object's true centre, less its pose as it is given."""

    def __init__(
        self,
        robot: TabletopRobot,
        period: float,
        rng: np.random.Generator,
        physics: Physics | None = None,
    ) -> None:
        self._robot, self._period, self._rng = robot, period, rng
        self._scale, self._substeps = robot.scale, round(period / _TIMESTEP)
        self._physics = physics or MujocoPhysics()
        self.xp = self._physics.xp
        self._random = self.xp.generator(rng)

    def randomise(self, count: int) -> None:
        """Make this many scenes, with new shapes, masses, frictions, servos and trackers."""
        rng, own_height = self._rng, self._robot.object_half_size[2]
        models, *shapes = zip(*(self._variant() for _ in range(min(_VARIANTS, count))), strict=True)
        rows = np.arange(count) * len(models) // count
        self._physics.load(models, rows)
        self._velocity_count, place = models[0].nv, self.xp.place
        sizes, *others = (np.array(part, float)[rows] for part in shapes)
        self.shapes = Shapes(*map(place, (sizes, *others)))
        self.excess = place(np.outer(sizes[:, 2] - own_height, [0, 0, 1, 0]))
        times = _TIMESTEP * np.arange(1, 1 + self._substeps)[:, None]
        self._unsettled = place(np.exp(-times / rng.uniform(*_LAG, (count, 1, 1))))
        self._gains = place(rng.uniform(0.8, 1.05, (count, 1)))
        latest = min(round(_MAX_DELAY / _TIMESTEP), self._substeps)
        self._delays = place(rng.integers(latest, size=count))
        self._noise = place(_MAX_NOISE * rng.random((count, 1)) ** 0.5 * min(1, 1.5 * self._scale))

    def reset(self, tools: Array, widths: Array, poses: Array) -> ToolState:
        """Put the tools (n, 4), their fingers and the objects (n, 4) here, at rest."""
        xp, count, half = self.xp, len(tools), poses[:, 3] / 2
        turns = [xp.cos(half), 0 * half, 0 * half, xp.sin(half)]
        positions = [tools, widths / 2, widths / 2, (poses + self.excess)[:, :3], *turns]
        rest = xp.zeros((count, self._velocity_count))
        self._states, self._velocities = xp.column_stack([0 * half, *positions, rest]), rest[:, :4]
        turn_room = self._random.uniform(0.3, 6, (count, 2))
        self._turn_limits = tools[:, 3:] + xp.constant(_BOTH_WAYS) * turn_room
        return self._measure(self._states)

    def step(self, command: ToolCommand) -> tuple[ToolState, Contacts]:
        """Carry out n commands for one period, within the limits that the safety filter sets."""
        xp, robot, period = self.xp, self._robot, self._period
        velocities = self._filtered(self._gains * command.velocity)
        opening = (command.width - self._states[:, 5:7].sum(1)) / period
        fingers = opening.clip(-robot.grip_speed, robot.grip_speed)[:, None, None] / 2
        controls = xp.concatenate([velocities, fingers * xp.ones((self._substeps, 2))], 2)
        states, forces = self._physics.rollout(self._states, controls)
        self._states, self._velocities = xp.copy(states[:, -1]), velocities[:, -1]

        tilts = 2 * xp.arcsin(xp.hypot(*self._states[:, 11:13].T).clip(max=1))
        above = self._states[:, 3] - self._states[:, 9] - self.shapes.object_half_size[:, 2]
        gaps = xp.maximum(self._finger_gaps(self._states[:, 1:5]), above)
        pressing, squeezing = -forces.mean(1).T
        contacts = Contacts(_poses(self._states) - self.excess, tilts, pressing, squeezing, gaps)
        return self._measure(states[xp.arange(len(states)), -1 - self._delays]), contacts

    def _filtered(self, wanted: Array) -> Array:
        """The tool's velocities (n, substeps, 4), slowed near the object and stopped at limits."""
        xp, robot, scale, tools = self.xp, self._robot, self._scale, self._states[:, 1:5]
        half_height = self.shapes.object_half_size[:, 2]
        tops, lifts = self._states[:, 9] + half_height, self._states[:, 9] - half_height
        gaps = xp.minimum(
            self._finger_gaps(tools), self._finger_gaps(tools + self._period * wanted)
        )
        near = xp.maximum(gaps, tools[:, 2] - tops) < _NEAR * scale
        slowed = near & (lifts < robot.table_height + _NEAR * scale)
        cap = _CONTACT_SPEED * scale / norm(wanted[:, :2])
        wanted[:, :2] *= xp.where(slowed[:, None], cap.clip(max=1), 1)
        velocities = wanted[:, None] + self._unsettled * (self._velocities - wanted)[:, None]

        over = (gaps < -0.001) & (tools[:, 2] > tops)
        floors = xp.where(over, tops + 0.0015, robot.table_height + _LOWEST * scale)
        ceilings = xp.full_like(floors, robot.features[2].upper + _HIGHEST * scale)
        for axis, limits in (2, xp.column_stack([floors, ceilings])), (3, self._turn_limits):
            room = (limits - tools[:, axis, None]) / _TIMESTEP
            moves = velocities[..., axis].cumsum(1).clip(room[:, :1], room[:, 1:])
            velocities[..., axis] = xp.diff(moves, prepend=0 * moves[:, :1])
        return velocities

    def _finger_gaps(self, tools: Array) -> Array:
        """The distance (n,) from the nearer finger to the object, as seen from above."""
        xp, (sizes, cylinder, pads), poses = self.xp, self.shapes, _poses(self._states)
        (dx, dy, _, twists), yaws = (tools - poses).T, poses[:, 3]
        cosines, sines = xp.cos(twists), xp.sin(twists)
        reaches = xp.constant(_BOTH_WAYS[:, None]) * (self._states[:, 5] + pads[:, 1])
        x = xp.cos(yaws) * dx + xp.sin(yaws) * dy - sines * reaches  # in the object's frame
        y = xp.cos(yaws) * dy - xp.sin(yaws) * dx + cosines * reaches
        to_box = xp.maximum(
            abs(x) - sizes[:, 0] - abs(cosines) * pads[:, 0] - abs(sines) * pads[:, 1],
            abs(y) - sizes[:, 1] - abs(sines) * pads[:, 0] - abs(cosines) * pads[:, 1],
        )
        to_cylinder = xp.hypot(x, y) - sizes[:, 0] - pads[:, 1]
        return xp.amin(xp.where(cylinder > 0, to_cylinder, to_box), 0)

    def _measure(self, delayed: Array) -> ToolState:
        tools, widths = self.xp.copy(self._states[:, 1:5]), self._states[:, 5:7].sum(1)
        poses = self._random.normal(_poses(delayed) - self.excess, self._noise)
        room = (self.xp.constant(_BOTH_WAYS) * (self._turn_limits - tools[:, 3:])).clip(min=0)
        return ToolState(tools, widths, poses, room)

    def _variant(self) -> tuple[mujoco.MjModel, np.ndarray, bool, np.ndarray]:
        """A random scene, and its `Shapes`. The true sizes differ a little from those."""
        robot, rng = self._robot, self._rng
        half_size, cylinder = self._object()
        finger = robot.finger_half_size * np.exp(rng.uniform([-0.3, -0.3, 0], [0.4, 0.6, 0]))
        pads = {"size": _text(finger * rng.uniform(0.9, 1.1, 3)), "friction": rng.uniform(0.6, 1.2)}
        fingers = [
            _FINGER.format(name=name, side=side, y=side * finger[1], z=1.1 * finger[2], **pads)
            for name, side in (("left", 1), ("right", -1))
        ]
        true_size = half_size * rng.uniform(0.97, 1.03)
        scene = _SCENE.format(
            timestep=_TIMESTEP,
            table=robot.table_height,
            table_friction=rng.uniform(0.25, 0.8),
            fingers="".join(fingers),
            shape="cylinder" if cylinder else "box",
            size=_text(true_size[1:] if cylinder else true_size),
            mass=np.clip(rng.uniform(300, 1200) * 8 * half_size.prod(), 0.02, 0.4),
            grip=robot.grip_force * rng.uniform(0.6, 1),
        )
        return mujoco.MjModel.from_xml_string(scene), half_size, cylinder, finger[:2]

    def _object(self) -> tuple[np.ndarray, bool]:
        """An object's half sizes, and whether it is a cylinder."""
        robot, rng = self._robot, self._rng
        group, form = rng.random(2)
        if group < self.own_share:
            return robot.object_half_size * rng.uniform(0.9, 1.1), robot.object_shape == "cylinder"
        side = rng.uniform(*(_SMALL if group < self.own_share + _SMALL_SHARE else _WIDE))
        other = side * rng.uniform(0.65, 1.3) if form > 1 - _OBLONG_SHARE else side
        height = min(rng.uniform(*_TALL), 1.3 * side, 1.3 * other)
        return self._scale * np.array([side, other, height]), form < _CYLINDER_SHARE


def _poses(states: Array) -> Array:
    xp = namespace_of(states)
    return xp.column_stack([states[:, 7:10], 2 * xp.arctan2(states[:, 13], states[:, 10])])


def _text(numbers: np.ndarray) -> str:
    return " ".join(map(str, numbers.tolist()))
