"""`policy` mode for a model with no trained F, which has only learned from demonstrators."""

import numpy as np

from zs_robot.control.guide import Wish
from zs_robot.model.backward import ORIENTATION_FEATURES
from zs_robot.model.networks import Networks
from zs_robot.robots.places import Places
from zs_robot.tasks.objective import Aim

_EFFORT = 0.005


class Climb:
    """Improves on standing still, whose F is B/(1 − γ): it goes up B·z. It ignores orientation."""

    activity = ""

    def __init__(self, networks: Networks, places: Places) -> None:
        self._networks, self._places = networks, places
        self._action: np.ndarray | None = None

    def aim_at(self, aim: Aim, joints: np.ndarray) -> np.ndarray:
        """Take a new z_R."""
        self._task_vector = aim.latent.task_vector[0, :-ORIENTATION_FEATURES]
        return aim.nearest(self._places.of(joints[None]))

    def __call__(self, joints: np.ndarray) -> Wish:
        """What to do at `joints`. A base's z_R is in its own frame."""
        state = 0 * joints if self._places.mobile else joints
        self._action = self._places.best_action(state, self._heights, _EFFORT, self._action)
        return Wish(self._networks.speeds * self._action)

    def _heights(self, places: np.ndarray) -> np.ndarray:
        return self._networks.backward(places) @ self._task_vector
