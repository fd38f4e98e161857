"""Many copies of a robot, stepped together for training."""

import copy

import mujoco
import numpy as np

from zs_robot.arrays import Array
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
    Its arrays are those of its physics' namespace, `xp`.
    """

    def __init__(
        self,
        robot: MujocoRobot,
        count: int,
        rng: np.random.Generator,
        physics: Physics | None = None,
    ) -> None:
        self._physics = physics or MujocoPhysics()
        self.xp = xp = self._physics.xp
        self._robot, self._model_rng, self._rng = robot, rng, xp.generator(rng)
        template = quick_model(robot)
        self._variants = [copy.copy(template) for _ in range(min(_VARIANTS, count))]
        self._choices = np.arange(count) * len(self._variants) // count
        size = mujoco.mj_stateSize(template, mujoco.mjtState.mjSTATE_FULLPHYSICS)
        self._standing = np.pad(robot.standing.qpos, (1, size - 1 - template.nq))
        self._states = xp.zeros((count, size))
        self._qpos = self._states[:, 1 : 1 + template.nq]
        self._qvel = self._states[:, 1 + template.nq :][:, : template.nv]
        self._sensors = xp.zeros((count, template.nsensordata))
        self._delays = xp.zeros((count, 1))
        self.targets = xp.zeros((count, template.nu))
        """(n, joints) the last that were sent."""
        for model in self._variants:
            randomise(model, robot, rng)
        self._substeps = 0
        self.set_timestep(robot.model.opt.timestep)
        self.reset(xp.ones(count, dtype=bool))

    @property
    def base_heights(self) -> Array:
        """(n,) the height of each floating base, in metres. It is 0 for a fixed base."""
        return self._qpos[:, 2] if self._robot.floating else self.xp.zeros(len(self._qpos))

    def set_timestep(self, seconds: float) -> None:
        """Integrate with the step nearest to this that divides the control period."""
        if (substeps := max(1, round(self._robot.period / seconds))) != self._substeps:
            self._substeps = substeps
            for model in self._variants:
                model.opt.timestep = self._robot.period / substeps
            self._physics.load(self._variants, self._choices)

    def randomise_one(self) -> None:
        """Give one of the models new dynamics."""
        rng = self._model_rng
        randomise(self._variants[rng.integers(len(self._variants))], self._robot, rng)
        self._physics.load(self._variants, self._choices)

    def reset(self, mask: Array) -> None:
        """Put the robots in this mask (n,) near `home`, at rest."""
        xp, robot, rng = self.xp, self._robot, self._rng
        rows = xp.possible_rows(mask)
        chosen = mask[rows, None]
        home, lower, upper = map(xp.constant, (robot.home, robot.lower, robot.upper))
        joints = home + _START_NOISE * rng.standard_normal((len(chosen), len(home)))
        states = xp.tile(xp.constant(self._standing), (len(chosen), 1))
        states[:, xp.constant(1 + robot.qpos_rows)] = joints.clip(lower, upper)
        self.targets, self._sensors = xp.copy(self.targets), xp.copy(self._sensors)
        for array, values in (
            (self._states, states),
            (self._sensors, xp.constant(robot.standing.sensordata)),
            (self.targets, home),
            (self._delays, rng.uniform(0, MAX_DELAY, chosen.shape)),
        ):
            array[rows] = xp.where(chosen, values, array[rows])

    def push(self, velocities: Array) -> None:
        """Add horizontal velocities (n, 2) to the floating bases."""
        self._qvel[:, :2] += velocities

    def step(self, targets: Array) -> Readings:
        """Send joint targets (n, joints), and simulate one control period."""
        targets = self._robot.limit_targets(targets, self.targets)
        ends = self.xp.constant(np.arange(1.0, 1 + self._substeps))
        arrived = (ends - self._delays * (self._substeps / self._robot.period)).clip(0, 1)
        controls = self.targets[:, None] + arrived[..., None] * (targets - self.targets)[:, None]
        states, sensors = self._physics.rollout(self._states, controls)
        self._states[:], self._sensors, self.targets = states[:, -1], sensors[:, -1], targets
        return self.read()

    def read(self) -> Readings:
        """The present readings."""
        return self._robot.read(self._qpos, self.xp.copy(self._qvel), self._sensors)

    def fallen(self, readings: Readings) -> Array:
        """Whether each robot has tipped over or sunk to the floor."""
        if not self._robot.floating:
            return self.xp.zeros(len(self._states), dtype=bool)
        low = self.base_heights < _FALLEN_HEIGHT * self._robot.standing.qpos.item(2)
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
