"""Many simulated arms at once, one decision at a time, on all cores."""

import os

import mujoco
import mujoco.rollout
import numpy as np

from zs_robot.robots.arm import Arm

_TIMESTEP = 0.005  # s; coarser than the MJCF's, which is made for control at 500 Hz


def usable_cores() -> int:
    """The number of cores that this process may run on."""
    return len(os.sched_getaffinity(0))


class BatchSimulation:
    """Shapes here touch at the safety filter's standoff, so arms slide where they will in use."""

    def __init__(self, arm: Arm, period: float) -> None:
        self._arm = arm
        self._model = arm.compile(margin=arm.description.limits.standoff)
        steps = max(1, round(period / _TIMESTEP))
        self._model.opt.timestep = period / steps
        self._workers = [mujoco.MjData(self._model) for _ in range(usable_cores())]
        self._ramp = np.linspace(0, period, steps + 1)[1:, None]

    def step(self, joints: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        """Where arms at rest at `joints` (n, j) are after one period of commanded `velocities`."""
        targets = joints[:, None] + self._ramp * velocities[:, None]
        targets.clip(self._arm.lower, self._arm.upper, out=targets)
        positions = slice(1, 1 + self._model.nq)  # a state begins with the time
        size = mujoco.mj_stateSize(self._model, mujoco.mjtState.mjSTATE_FULLPHYSICS)
        starts = np.zeros((len(joints), size))
        starts[:, positions] = joints
        states, _ = mujoco.rollout.rollout(self._model, self._workers, starts, targets)
        return np.array(states[:, -1, positions])
