"""Many simulated bases at once on an open floor, one period at a time, on all cores."""

import copy

import mujoco
import mujoco.rollout
import numpy as np

from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.kinds.diff_drive.sim import poses_of, positions_at, wheel_rates
from zs_robot.workers import usable_cores

_GAINS, _GRIPS = (0.6, 1.6), (0.6, 1.2)  # factors
_MAX_DELAY = 0.05  # s


class MobileBatch:
    """A batch of bases, which keep their speed from one period to the next."""

    def __init__(self, base: MobileBase, period: float, poses: np.ndarray) -> None:
        self._base, self._model = base, base.compile()
        self._steps, self._delay = max(1, round(period / self._model.opt.timestep)), 0
        self._model.opt.timestep = period / self._steps
        self._nominal = copy.copy(self._model)
        self._workers = [mujoco.MjData(self._model) for _ in range(usable_cores())]
        size = mujoco.mj_stateSize(self._model, mujoco.mjtState.mjSTATE_FULLPHYSICS)
        self._states = np.zeros((len(poses), size))
        self._states[:, 1:8] = positions_at(poses)  # a state begins with the time
        self._rates = np.zeros((len(poses), 2))

    def randomise(self, rng: np.random.Generator) -> None:
        """Draw another motor lag, grip and command delay, as real bases differ in them."""
        model, nominal, gain = self._model, self._nominal, rng.uniform(*_GAINS)
        model.actuator_gainprm = gain * nominal.actuator_gainprm
        model.actuator_biasprm = gain * nominal.actuator_biasprm
        model.geom_friction = rng.uniform(*_GRIPS) * nominal.geom_friction
        self._delay = round(rng.uniform(0, _MAX_DELAY) / model.opt.timestep)

    def step(self, twists: np.ndarray) -> np.ndarray:
        """The poses (n, 3) after one period of `twists` (n, 2)."""
        earlier, self._rates = self._rates, wheel_rates(self._base, twists)
        controls = self._rates[:, None].repeat(self._steps, 1)
        controls[:, : self._delay] = earlier[:, None]
        states, _ = mujoco.rollout.rollout(self._model, self._workers, self._states, controls)
        self._states = np.array(states[:, -1])
        return poses_of(self._states[:, 1:])
