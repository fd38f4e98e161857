"""`policy` mode for a model with no trained F, which has only learned from demonstrators."""

import numpy as np

from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.model.backward import ORIENTATION_FEATURES
from zs_robot.reaching.model.networks import Networks
from zs_robot.reaching.task_space import TaskSpace
from zs_robot.reaching.tasks.objective import Setpoint

_EFFORT = 0.005


class GreedyPolicy:
    """Climbs B·z: one step of policy improvement on standing still. Orientation is ignored."""

    activity = ""

    def __init__(self, networks: Networks, task_space: TaskSpace) -> None:
        self._networks, self._task_space = networks, task_space
        self._action: np.ndarray | None = None

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take a new z_R."""
        self._task_vector = setpoint.latent.task_vector[0, :-ORIENTATION_FEATURES]
        return setpoint.nearest(self._task_space.of(joints[None]))

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """The velocities for this tick."""
        state = self._task_space.in_model_frame(joints)
        self._action = self._task_space.best_action(state, self._rewards, _EFFORT, self._action)
        return VelocityCommand(self._networks.speeds * self._action)

    def _rewards(self, positions: np.ndarray) -> np.ndarray:
        return self._networks.backward(positions) @ self._task_vector
