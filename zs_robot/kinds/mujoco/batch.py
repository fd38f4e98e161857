"""Many copies of a robot, stepped together for training."""

import copy

import mujoco
import numpy as np

from zs_robot.kinds.mujoco.physics import MujocoPhysics, Physics
from zs_robot.kinds.mujoco.randomisation import MAX_DELAY, randomise
from zs_robot.kinds.mujoco.robot import FLOOR, MujocoRobot, Readings

_VARIANTS = 16  # models with dynamics of their own; more would not stay in the processor's cache
_START_NOISE = 0.1  # rad
_FALLEN_TILT, _FALLEN_HEIGHT = 0.5, 0.35  # the cosine of the tilt; of the standing height
_UNUSED = sum(
    int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{name}"))
    for name in ("ISLAND", "WARMSTART", "MIDPHASE")
)


class BatchSimulation:
    """Each robot has one of a few randomised models, and a delay of its own.

    For speed only the feet touch the floor, and an episode ends before anything else would.
    """

    def __init__(
        self,
        robot: MujocoRobot,
        count: int,
        rng: np.random.Generator,
        physics: Physics | None = None,
    ) -> None:
        self._robot, self._rng = robot, rng
        template = quick_model(robot)
        self._variants = [copy.copy(template) for _ in range(min(_VARIANTS, count))]
        self._models = [self._variants[row * len(self._variants) // count] for row in range(count)]
        self._physics, self._stale = physics or MujocoPhysics(), True
        size = mujoco.mj_stateSize(template, mujoco.mjtState.mjSTATE_FULLPHYSICS)
        self._states = np.zeros((count, size))
        self._qpos = self._states[:, 1 : 1 + template.nq]
        self._qvel = self._states[:, 1 + template.nq :][:, : template.nv]
        self._sensors = np.zeros((count, template.nsensordata))
        self._delays = np.zeros((count, 1, 1))
        self.targets = np.zeros((count, template.nu))
        """(n, joints) the last that were sent."""
        self.set_timestep(robot.model.opt.timestep)
        for model in self._variants:
            randomise(model, robot, rng)
        self.reset(np.arange(count))

    @property
    def base_heights(self) -> np.ndarray:
        """(n,) the height of each floating base, in metres. It is 0 for a fixed base."""
        return self._qpos[:, 2] if self._robot.floating else np.zeros(len(self._qpos))

    def set_timestep(self, seconds: float) -> None:
        """Integrate with the step nearest to this that divides the control period."""
        self._substeps = max(1, round(self._robot.period / seconds))
        for model in self._variants:
            model.opt.timestep = self._robot.period / self._substeps
        self._stale = True

    def randomise_one(self) -> None:
        """Give one of the models new dynamics."""
        randomise(self._variants[self._rng.integers(len(self._variants))], self._robot, self._rng)
        self._stale = True

    def reset(self, rows: np.ndarray) -> None:
        """Put the robots at these indices near `home`, at rest."""
        robot, standing = self._robot, self._robot.standing
        joints = self._rng.normal(robot.home, _START_NOISE, (len(rows), len(robot.home)))
        self._states[rows], self._sensors[rows] = 0, standing.sensordata
        self._qpos[rows] = standing.qpos
        self._qpos[rows[:, None], robot.qpos_rows] = joints.clip(robot.lower, robot.upper)
        self.targets[rows] = robot.home
        self._delays[rows] = self._rng.uniform(0, MAX_DELAY, (len(rows), 1, 1))

    def push(self, rows: np.ndarray, velocities: np.ndarray) -> None:
        """Add horizontal velocities (rows, 2) to the floating bases at these indices."""
        self._qvel[rows, :2] += velocities

    def step(self, targets: np.ndarray) -> Readings:
        """Send joint targets (n, joints), and simulate one control period."""
        targets = self._robot.limit_targets(targets, self.targets)
        ends = np.arange(1, 1 + self._substeps)[:, None]
        arrived = (ends - self._delays * self._substeps / self._robot.period).clip(0, 1)
        controls = self.targets[:, None] + arrived * (targets - self.targets)[:, None]
        if self._stale:
            self._physics.load(self._models)
            self._stale = False
        states, sensors = self._physics.rollout(self._states, controls)
        self._states[:], self._sensors, self.targets = states[:, -1], sensors[:, -1], targets
        return self.read()

    def read(self) -> Readings:
        """The present readings."""
        return self._robot.read(self._qpos, self._qvel.copy(), self._sensors)

    def fallen(self, readings: Readings) -> np.ndarray:
        """Whether each robot has tipped over or sunk to the floor."""
        if not self._robot.floating:
            return np.zeros(len(self._states), bool)
        low = self.base_heights < _FALLEN_HEIGHT * self._robot.standing.qpos[2]
        return low | (readings.up[:, 2] < _FALLEN_TILT)


def quick_model(robot: MujocoRobot) -> mujoco.MjModel:
    """The robot's model with a quick solver and, if it has feet, no other colliders."""
    spec = robot.spec()
    if robot.description.feet:
        kept = {FLOOR, *robot.description.feet}
        spec.compiler.discardvisual = True
        for geom in spec.geoms:
            geom.contype, geom.conaffinity = int(geom.name in kept), int(geom.name == FLOOR)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.iterations, spec.option.ls_iterations, spec.option.tolerance = 4, 6, 1e-4
    spec.option.disableflags |= _UNUSED
    return spec.compile()
