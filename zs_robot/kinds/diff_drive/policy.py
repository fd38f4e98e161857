"""A base's zero-shot policy: the trained actor, with no planner or servo."""

import numpy as np

from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import Setpoint

CENTRE = np.zeros((1, 3))
"""The base's pose in its own frame, as a batch."""


class MobilePolicy:
    """The actor. It is given z_R alone, in the base's own frame, and finds the peak of B·z."""

    activity = ""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._inference = runtime, Inference(runtime.networks.backward)

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take this tick's z_R."""
        self._latent = self._inference.latent(setpoint.latent.task_vector)
        return setpoint.points[0]

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """The twist for this tick."""
        return VelocityCommand(
            self._runtime.networks.speeds * self._runtime.act(CENTRE, self._latent)[0]
        )
