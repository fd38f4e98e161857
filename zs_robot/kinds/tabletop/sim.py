"""A simulated arm, gripper and object, with a tracker. The fingers hold by friction alone."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError
from zs_robot.kinds.arm.mjcf import add_equipment
from zs_robot.kinds.tabletop.messages import Command, ObjectPose, State
from zs_robot.kinds.tabletop.mjcf import OBJECT
from zs_robot.kinds.tabletop.robot import FEATURES, TabletopRobot
from zs_robot.kinds.tabletop.tracking import upright
from zs_robot.robots.obstacles import Obstacle
from zs_robot.values import as_vector

_GRIPPER_LAG = 0.03  # s
_GRIPPER_EFFORT = 2.0  # times the force at full squeeze
_PAD_FRICTION, _TWIST_FRICTION = 1.0, 0.005  # a coefficient; m
_SOLREF, _SOLIMP = (0.005, 1.0), (0.95, 0.99, 0.001, 0.5, 2.0)
_HAND = 2  # the contact type of the hand's shapes, which do not collide with each other
_AT_REST = (0.005, 0.05)  # m/s and rad/s


class Tracker(NamedTuple):
    """A simulated tracker's rate in Hz, delay in s, and standard deviations in m and rad."""

    rate: float = 30.0
    delay: float = 0.05
    noise: float = 0.002
    turn_noise: float = math.radians(1)


class Simulation:
    """A simulated tabletop robot, with its driver and a tracker.

    The object starts in the middle of the area, and the gripper open.
    """

    def __init__(
        self,
        robot: TabletopRobot,
        start: ArrayLike | None = None,
        obstacles: Sequence[Obstacle] = (),
        tracker: Tracker = Tracker(),  # noqa: B008
        seed: int = 0,
    ) -> None:
        self.robot, self.tracker = robot, tracker
        self.model = model = _compile(robot, obstacles)
        self.data = mujoco.MjData(model)
        joints = [model.joint(name).id for name in robot.joints]
        self._qpos, self._dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self._pose, self._twist = self.data.joint(OBJECT).qpos, self.data.joint(OBJECT).qvel
        self._object = model.geom(OBJECT).id
        self._is_finger = np.isin(range(model.ngeom), robot.finger_geoms(model))
        self._is_table = model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
        self._allowed = np.zeros((model.ngeom, model.ngeom), bool)
        self._allowed[self._object] = self._allowed[:, self._object] = (
            self._is_finger | self._is_table
        )
        self.reset(start, seed=seed)

    def reset(
        self, start: ArrayLike | None = None, pose: ArrayLike | None = None, seed: int = 0
    ) -> None:
        """Start again, from the arm's joints `start`, with the object at `pose`: x, y and yaw."""
        robot, data, area = self.robot, self.data, self.robot.description.area
        joints = robot.arm.in_order(robot.description.home if start is None else start)
        if not np.isfinite(joints).all():
            raise InputError("the start is not finite")
        mujoco.mj_resetData(self.model, data)
        data.qpos[self._qpos[:-1]] = data.ctrl[:-1] = joints
        data.ctrl[-1] = robot.description.gripper.open
        for name, position in robot.gripper.with_mimics(data.ctrl[-1]).items():
            data.joint(name).qpos = position
        middle = [*np.add(area.lower, area.upper) / 2, 0.0]
        self.place(*as_vector(middle if pose is None else pose, "the object's pose"))
        self.time = 0.0
        self.hidden = False
        """Whether the object is hidden from the tracker."""
        self.forbidden_contacts = 0
        """The physics steps so far with any contact but the object's with fingers or table."""
        self.forbidden_pair = ""
        """The names of the shapes in the last such contact."""
        self._rng, self._next_sample = np.random.default_rng(seed), 1 / self.tracker.rate
        self._in_transit: deque[tuple[float, ObjectPose]] = deque()
        self.sample = (-self.tracker.delay, self._measure())
        """The tracker's latest pose, and the time at which it was measured."""

    def state(self) -> State:
        """What the driver and the tracker report now."""
        measured, pose = self.sample
        return State(self.positions, pose._replace(age=self.time - measured))

    def command(self, command: Command | None) -> None:
        """Give the servos new targets. None keeps the last targets."""
        if command is not None:
            self.data.ctrl[:-1] = command.joints
            if command.gripper is not None:
                self.data.ctrl[-1] = command.gripper

    def advance(self, seconds: float) -> None:
        """Simulate `seconds`. A remainder shorter than a physics step carries over."""
        self.time += seconds
        model, data = self.model, self.data
        for _ in range(round((self.time - data.time) / model.opt.timestep)):
            mujoco.mj_step(model, data)
            self._count_forbidden()
            if data.time >= self._next_sample:
                self._next_sample += 1 / self.tracker.rate
                if not self.hidden:
                    self._in_transit.append((data.time, self._measure()))
        while self._in_transit and self._in_transit[0][0] + self.tracker.delay <= self.time + 1e-9:
            self.sample = self._in_transit.popleft()

    def place(self, x: float, y: float, yaw: float = 0.0) -> None:
        """Put the object down on the table there, at once, even from between the fingers."""
        self._pose[:3] = as_vector([x, y, self.robot.features[2].lower], "the object's position")
        self._pose[3:], self._twist[:] = [math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)], 0
        mujoco.mj_forward(self.model, self.data)

    def knock(self, vx: float, vy: float, spin: float = 0.0) -> None:
        """Give the object a velocity, in m/s and rad/s. It slides v² / (2 × friction × g)."""
        velocity = as_vector([vx, vy, spin], "a knock")
        up = self.data.body(OBJECT).xmat[6:]
        self._twist[:] = [*velocity[:2], 0, *velocity[2] * up]

    @property
    def positions(self) -> np.ndarray:
        """The positions of the arm's joints, and then of the gripper's."""
        return np.array(self.data.qpos[self._qpos])

    @property
    def velocities(self) -> np.ndarray:
        """The velocities of the same joints."""
        return np.array(self.data.qvel[self._dofs])

    @property
    def tool(self) -> np.ndarray:
        """The position of the tool's frame."""
        mujoco.mj_kinematics(self.model, self.data)
        return np.array(self.data.site(self.robot.description.tool_frame).xpos)

    @property
    def width(self) -> float:
        """The gripper's opening, in metres."""
        return self.robot.gripper.width(self.data.qpos[self._qpos[-1]])

    @property
    def object_pose(self) -> ObjectPose:
        """The object's true pose."""
        return ObjectPose(self._pose[:3].copy(), self._pose[[4, 5, 6, 3]])

    def features(self) -> dict[str, float]:
        """The true value of each of the robot's features."""
        yaw, _ = upright(self._pose[[4, 5, 6, 3]], self.robot.object_half_size)
        return dict(zip(FEATURES, [*self._pose[:3].tolist(), yaw], strict=True))

    @property
    def at_rest(self) -> bool:
        """Whether the object is still."""
        return bool((np.linalg.norm(self._twist.reshape(2, 3), axis=1) < _AT_REST).all())

    @property
    def touching(self) -> bool:
        """Whether a finger is on the object."""
        return len(self._contacts_with(self._is_finger)) > 0

    def forces(self) -> tuple[float, float]:
        """The mean of the two fingers' forces on the object, and its force on the table, in N."""
        wrench, totals = np.empty(6), [0.0, 0.0]
        for index, shapes in enumerate((self._is_finger, self._is_table)):
            for contact in self._contacts_with(shapes):
                mujoco.mj_contactForce(self.model, self.data, contact, wrench)
                totals[index] += wrench[0]
        return float(totals[0] / 2), float(totals[1])

    def _contacts_with(self, shapes: np.ndarray) -> np.ndarray:
        """The indices of the object's contacts with those shapes."""
        pairs = self.data.contact.geom
        return np.flatnonzero((pairs == self._object).any(1) & shapes[pairs].any(1))

    def _count_forbidden(self) -> None:
        for first, second in self.data.contact.geom.tolist():
            if not self._allowed[first, second]:
                self.forbidden_contacts += 1
                names = (self.model.geom(first).name, self.model.geom(second).name)
                self.forbidden_pair = " and ".join(names)
                return

    def _measure(self) -> ObjectPose:
        errors, turn = self._rng.normal(size=(2, 3)), self._pose[3:].copy()
        mujoco.mju_quatIntegrate(turn, errors[1], self.tracker.turn_noise)
        return ObjectPose(self._pose[:3] + self.tracker.noise * errors[0], turn[[1, 2, 3, 0]])


def _compile(robot: TabletopRobot, obstacles: Sequence[Obstacle]) -> mujoco.MjModel:
    """The model of the whole scene. The gripper's servo is the last actuator."""
    description, spec = robot.description, mujoco.MjSpec.from_string(robot.mjcf)
    for actuator in list(spec.actuators):
        if actuator.target in robot.gripper.joints:
            spec.delete(actuator)
    add_equipment(spec, robot.arm.description)
    _add_gripper_servo(spec, robot)
    for number, obstacle in enumerate(obstacles, 1):
        obstacle.add_to(spec.worldbody, f"obstacle {number} {obstacle.name}".strip())
    body = spec.worldbody.add_body(name=OBJECT)
    body.add_freejoint(name=OBJECT)
    Obstacle(description.object.shape, (0, 0, 0), description.object.size).add_to(body, OBJECT)
    solid = spec.geom(OBJECT)
    solid.mass, solid.contype, solid.rgba = description.object.mass, 1, [0.85, 0.25, 0.2, 1]
    pads = [geom for name in description.gripper.fingers for geom in spec.body(name).geoms]
    for geom in (solid, *pads):  # of two shapes, the one with the higher priority sets the friction
        geom.priority, geom.condim = (1, 3) if geom is solid else (2, 4)
        friction = description.object.friction if geom is solid else _PAD_FRICTION
        geom.friction[:2] = friction, _TWIST_FRICTION * robot.scale
        geom.solref, geom.solimp = _SOLREF, _SOLIMP
    for geom in spec.geoms:
        geom.conaffinity |= _HAND * bool(geom.conaffinity)
    for geom in spec.joint(description.joints[-1]).parent.find_all("geom"):
        geom.contype, geom.conaffinity = _HAND * bool(geom.contype), 0
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10  # against creep
    spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_MULTICCD)
    model = spec.compile()
    for name in description.continuous:
        model.joint(name).limited = False
    return model


def _add_gripper_servo(spec: mujoco.MjSpec, robot: TabletopRobot) -> None:
    """A position servo that gives the YAML's `force` at its `squeeze`."""
    config, gripper = robot.description.gripper, robot.gripper
    lever = (gripper.max_width - gripper.min_width) / abs(config.open - config.closed)
    stiffness, effort = config.force / config.squeeze * lever**2, config.force * lever
    servo = spec.add_actuator(target=config.joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.biastype, servo.forcerange = (
        mujoco.mjtBias.mjBIAS_AFFINE,
        [-_GRIPPER_EFFORT * effort, _GRIPPER_EFFORT * effort],
    )
    servo.gainprm[0], servo.biasprm[:3] = stiffness, [0, -stiffness, -stiffness * _GRIPPER_LAG]
    for name in gripper.joints:  # enough inertia that the solver feels the servo's damping
        spec.joint(name).armature = 2 * stiffness * _GRIPPER_LAG * spec.option.timestep
    for equality in spec.equalities:
        equality.solref, equality.solimp = _SOLREF, _SOLIMP
