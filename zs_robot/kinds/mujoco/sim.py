"""One simulated robot behind its driver, with all of its collisions."""

import copy
from collections import deque

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.driver import DAMPING, Command, Odometry, State
from zs_robot.kinds.mujoco.randomisation import MAX_DELAY, noisy, randomise
from zs_robot.kinds.mujoco.robot import MujocoRobot, Readings

_SETTLING_TIME = 3.0  # s simulated before time 0, so that the robot starts at rest
_SECOND_TIMESTEP = 0.002  # s
_SECOND_SOLREF, _SECOND_SOLIMP = (0.012, 0.9), (0.8, 0.99, 0.003)
_SECOND_IMPRATIO = 10.0
_NOSLIP_ITERATIONS = 3  # without them, MuJoCo's soft contacts creep under any sideways force


class Simulation:
    """MuJoCo, and a driver whose last command stands.

    Args:
        robot: The robot to simulate.
        standing: Start with the servos holding `home`. Otherwise start at `rest`, where a floating
            base is only damped.
        rng: If given, draw the dynamics, a delay and sensor noise as training does.
        second: Use a 2 ms step, an elliptic friction cone and contacts that training never saw.
    """

    def __init__(
        self,
        robot: MujocoRobot,
        standing: bool = False,
        rng: np.random.Generator | None = None,
        second: bool = False,
    ) -> None:
        self.robot, self._rng = robot, rng
        self.model = model = copy.copy(robot.model)
        self.delay = 0.0
        """The time from a command to its effect, in seconds."""
        if rng is not None:
            randomise(model, robot, rng)
            self.delay = rng.uniform(0, MAX_DELAY)
        if second:
            model.opt.timestep, model.opt.impratio = _SECOND_TIMESTEP, _SECOND_IMPRATIO
            model.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
            model.geom_solref[:], model.geom_solimp[:, :3] = _SECOND_SOLREF, _SECOND_SOLIMP
        elif robot.description.feet:
            model.opt.noslip_iterations = max(model.opt.noslip_iterations, _NOSLIP_ITERATIONS)
        self.data = mujoco.MjData(model)
        self._gains = model.actuator_gainprm.copy(), model.actuator_biasprm.copy()
        self._pending: deque[tuple[float, Command]] = deque()
        self.time = 0.0
        """The simulated time since the start, in seconds."""

        pose = robot.home if standing else robot.rest
        self._place(pose)
        self._apply(Command(pose) if standing or not robot.floating else DAMPING)
        mujoco.mj_step(model, self.data, round(_SETTLING_TIME / model.opt.timestep))
        self.data.time = 0

    def command(self, command: Command | None) -> None:
        """Send a command, which takes effect after `delay`. With None the last one stands."""
        if command is None:
            return
        parts = [None if part is None else np.array(part, float) for part in command]
        for part in parts:
            if part is not None and (
                part.shape != self.robot.home.shape or not np.isfinite(part).all()
            ):
                raise InputError(f"a command needs {len(self.robot.home)} finite numbers")
        self._pending.append((self.time + self.delay, Command(*parts)))

    def advance(self, seconds: float) -> None:
        """Simulate this much time. What is left of a step is carried over."""
        self.time += seconds
        half_step = self.model.opt.timestep / 2
        while (middle := self.data.time + half_step) < self.time:
            while self._pending and self._pending[0][0] < middle:
                self._apply(self._pending.popleft()[1])
            mujoco.mj_step(self.model, self.data)

    def push(self, velocity: ArrayLike) -> None:
        """Add a horizontal velocity (x, y) in the world, in m/s, to the floating base."""
        self._require_floating_base("a push")
        self.data.qvel[:2] += velocity

    def state(self) -> State:
        """What the driver publishes on `joint_states` and `imu`."""
        robot, data = self.robot, self.data
        positions = self._measure("positions", data.qpos[robot.qpos_rows])
        velocities = self._measure("velocities", data.qvel[robot.qvel_rows])
        if not robot.floating:
            return State(self.time, positions, velocities)
        quaternion = data.qpos[3:7].copy()
        mujoco.mju_quatIntegrate(quaternion, self._measure("up", np.zeros(3)), 1)
        gyro = self._measure("gyro", data.qvel[3:6].copy())
        return State(self.time, positions, velocities, quaternion[[1, 2, 3, 0]], gyro)

    def odometry(self) -> Odometry:
        """The floating base's true pose and twist."""
        self._require_floating_base("odometry")
        qpos, qvel, rotation = self.data.qpos.copy(), self.data.qvel.copy(), np.zeros(9)
        mujoco.mju_quat2Mat(rotation, qpos[3:7])
        return Odometry(qpos[:3], qpos[[4, 5, 6, 3]], qvel[:3] @ rotation.reshape(3, 3), qvel[3:6])

    def readings(self) -> Readings:
        """The true state, as a batch of one."""
        data = self.data
        return self.robot.read(*(np.array([x]) for x in (data.qpos, data.qvel, data.sensordata)))

    def features(self) -> dict[str, float]:
        """The true value of each feature."""
        values = self.readings().features[0].tolist()
        return dict(zip(self.robot.feature_names, values, strict=True))

    def _place(self, pose: np.ndarray) -> None:
        """Put the joints in this pose, and the lowest part that collides just above the floor."""
        model, data = self.model, self.data
        data.qpos[self.robot.qpos_rows] = pose
        if self.robot.floating and len(self.robot.foot_ids):
            mujoco.mj_kinematics(model, data)
            solid = np.flatnonzero((model.geom_bodyid > 0) & (model.geom_contype > 0))
            centres, halves = np.split(model.geom_aabb[solid], 2, 1)
            ups = data.geom_xmat[solid, 6:]
            reach = np.minimum(np.abs(ups * halves).sum(1), model.geom_rbound[solid])
            data.qpos[2] -= (data.geom_xpos[solid, 2] + (ups * centres).sum(1) - reach).min()

    def _apply(self, command: Command) -> None:
        gain, bias = self.model.actuator_gainprm, self.model.actuator_biasprm
        gain[:], bias[:] = self._gains
        if command.positions is None:
            gain[:, 0], bias[:, 1], bias[:, 2] = 0, 0, -self.robot.description.safety.damping
        elif command.effort is None:
            self.data.ctrl[:] = command.positions
        else:  # as an offset of the target, so that the torque limit holds for the sum
            self.data.ctrl[:] = command.positions + command.effort / gain[:, 0]

    def _measure(self, sensor: str, values: np.ndarray) -> np.ndarray:
        return values if self._rng is None else noisy(sensor, values, self._rng)

    def _require_floating_base(self, what: str) -> None:
        if not self.robot.floating:
            raise InputError(f"{what} needs a floating base")
