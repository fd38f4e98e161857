"""What turns an aim into wanted joint velocities. The safety filter has the last word."""

from typing import Literal, NamedTuple, Protocol

import numpy as np

from zs_robot.reaching.tasks.objective import Setpoint

Mode = Literal["policy", "assisted"]


class InfeasibleError(Exception):
    """Raised by a guide that finds that its task cannot be done as given. It says why."""


class VelocityCommand(NamedTuple):
    """Joint velocities, and how to judge others where these are not safe."""

    velocity: np.ndarray
    """(j,) in radians a second, or a base's speed and turn speed."""
    metric: np.ndarray | None = None
    """(j, j) M: a change d of the velocities costs dᵀMd. None stands for the identity."""


class Policy(Protocol):
    """Each mode has one, made anew for each task. So has each baseline."""

    @property
    def activity(self) -> str:
        """What it is busy with, during which the error need not fall. Usually empty."""

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take a new aim, and say for which of its points the tool will make."""

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """What to do at `joints`. Called once a tick."""
