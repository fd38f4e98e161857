"""What the learned model gives a base's look-ahead. Poses are in the frame of the window."""

import numpy as np

from zs_robot.arrays import norm
from zs_robot.model.runtime import Runtime
from zs_robot.tasks.objective import Aim


class MobileForesight:
    """The actor, the fitted step model, and F·z."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, architecture = runtime, runtime.networks.architecture
        self.period, self.discount = architecture.period, architecture.discount

    def focus(self, aim: Aim, joints: np.ndarray) -> np.ndarray:
        """Take this tick's aim."""
        self._latent, self._scale = aim.latent, norm(aim.vector)[0]
        return aim.points[0]

    def act(self, joints: np.ndarray) -> np.ndarray:
        """The actor's actions."""
        return self._runtime.act(joints, self._latent)

    def step(self, joints: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The step model's prediction."""
        return self._runtime.step(joints, actions)

    def value(self, joints: np.ndarray) -> np.ndarray:
        """F·z, in the units of the reward."""
        return self._scale * self._runtime.worth(joints, self._latent)
