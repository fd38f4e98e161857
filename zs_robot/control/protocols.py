"""What a controller needs of a safety filter, which is the one source of its commands."""

from typing import Protocol

import numpy as np


class FaultError(Exception):
    """The robot must stop. The message says why."""


class Safety(Protocol):
    """It knows nothing of the learned model. One of its commands is taken in each tick."""

    max_speed: float
    """The task's limit on the speed of the tool or the base, in m/s and above 0."""

    @property
    def moving(self) -> bool:
        """Whether its commands still move the robot."""

    def objection(self, joints: np.ndarray, /) -> str | None:
        """Why no motion may start from this state, if so."""

    def move(
        self, measured: np.ndarray, velocity: np.ndarray, metric: np.ndarray | None = None, /
    ) -> np.ndarray:
        """The next command, as near to `velocity` (in the given metric) as is safe."""

    def hold(self, measured: np.ndarray, /) -> np.ndarray | None:
        """The next command of a robot that should stay where it comes to rest."""

    def stop(self, measured: np.ndarray | None, /) -> np.ndarray | None:
        """The next command on the way to rest, and None from then on."""

    def release(self) -> list[np.ndarray]:
        """All the commands from here to rest."""
