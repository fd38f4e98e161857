"""A base's zero-shot policy: the actor's argmax of F·z, and nothing else."""

import numpy as np

from zs_robot.control.guide import Wish
from zs_robot.model.runtime import Runtime
from zs_robot.tasks.objective import Aim

CENTRE = np.zeros((1, 3))
"""The base's pose in its own frame, as a batch."""


class MobilePolicy:
    """It sees a task only through z_R, which is in the base's own frame."""

    activity = ""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def aim_at(self, aim: Aim, joints: np.ndarray) -> np.ndarray:
        """Take this tick's z_R."""
        self._latent = aim.latent
        return aim.points[0]

    def __call__(self, joints: np.ndarray) -> Wish:
        """What to do."""
        return Wish(self._runtime.networks.speeds * self._runtime.act(CENTRE, self._latent)[0])
