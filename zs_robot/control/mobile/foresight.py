"""What the learned model gives a base's look-ahead. Poses are in the frame of the window."""

import numpy as np

from zs_robot.arrays import norm
from zs_robot.control.policy import view_of
from zs_robot.model.networks import Networks
from zs_robot.tasks.objective import Aim


class MobileForesight:
    """The actor, the fitted step model, and F·z."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self.period, self.discount = networks.architecture.period, networks.architecture.discount

    def focus(self, aim: Aim, joints: np.ndarray) -> np.ndarray:
        """Take this tick's aim."""
        self._latent, self._scale = aim.latent, norm(aim.vector)[0]
        return aim.points[0]

    def act(self, joints: np.ndarray) -> np.ndarray:
        """The actor's actions."""
        return self._networks.act(view_of(self._networks, joints, self._latent))

    def step(self, joints: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The step model's prediction."""
        state = self._networks.observe(joints.astype(np.float32))
        return self._networks.step(state, actions.astype(np.float32))

    def value(self, joints: np.ndarray) -> np.ndarray:
        """F·z, in the units of the reward."""
        forward = self._networks.forward(view_of(self._networks, joints, self._latent))
        return self._scale * (forward @ self._latent.task_vector[0])
