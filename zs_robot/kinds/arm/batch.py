"""Many simulated arms at once, one period at a time, on all cores."""

import copy

import mujoco
import mujoco.rollout
import numpy as np

from zs_robot.kinds.arm.robot import Arm
from zs_robot.workers import usable_cores

_TIMESTEP = 0.005  # s; coarser than the MJCF's, which is made for control at 500 Hz
_LAG_FACTORS = (0.5, 1.5)
_MAX_DELAY = 0.04  # s
_MAX_PAYLOAD = 0.25  # of the moving mass


class BatchSimulation:
    """A batch of arms whose shapes touch at the safety filter's standoff, as they do in use."""

    def __init__(self, arm: Arm, period: float) -> None:
        self._arm = arm
        self._model = arm.compile(margin=arm.description.limits.standoff)
        steps = max(1, round(period / _TIMESTEP))
        self._model.opt.timestep = period / steps
        self._workers = [mujoco.MjData(self._model) for _ in range(usable_cores())]
        self._times = self._ramp = np.linspace(0, period, steps + 1)[1:, None]
        self._nominal = copy.copy(self._model)

    def randomise(self, rng: np.random.Generator) -> None:
        """Draw another servo lag, command delay and payload, as real arms differ in them."""
        model, nominal, last = self._model, self._nominal, self._model.jnt_bodyid[-1]
        model.actuator_biasprm[:, 2] = nominal.actuator_biasprm[:, 2] * rng.uniform(*_LAG_FACTORS)
        payload = rng.uniform(0, _MAX_PAYLOAD) * nominal.body_subtreemass[model.jnt_bodyid[0]]
        model.body_mass[last] = nominal.body_mass[last] + payload
        self._ramp = (self._times - rng.uniform(0, _MAX_DELAY)).clip(min=0)

    def step(self, joints: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        """The joints (n, j) after one period of commanded `velocities`, from rest at `joints`."""
        targets = joints[:, None] + self._ramp * velocities[:, None]
        targets.clip(self._arm.lower, self._arm.upper, out=targets)
        positions = slice(1, 1 + self._model.nq)  # a state begins with the time
        size = mujoco.mj_stateSize(self._model, mujoco.mjtState.mjSTATE_FULLPHYSICS)
        starts = np.zeros((len(joints), size))
        starts[:, positions] = joints
        states, _ = mujoco.rollout.rollout(self._model, self._workers, starts, targets)
        return np.array(states[:, -1, positions])
