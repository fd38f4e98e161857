"""The policy and the safety filter of a robot that reaches a point, as protocols."""

from typing import NamedTuple, Protocol

import numpy as np

from zs_robot.reaching.tasks.objective import Setpoint


class InfeasibleError(Exception):
    """A policy's finding that its task cannot be done as given. The message says why."""


class VelocityCommand(NamedTuple):
    """The velocities that a policy asks for, before the safety filter."""

    velocity: np.ndarray
    """(j,) joint velocities in rad/s, or a base's speed and turn speed."""
    metric: np.ndarray | None = None
    """(j, j) M: changing the velocities by d costs dᵀMd. None stands for the identity."""


class Policy(Protocol):
    """A source of velocities: a mode's own, or a baseline. Each task gets a new one."""

    @property
    def activity(self) -> str:
        """The current manoeuvre, such as a detour. Progress is not monitored while it is set."""

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take a new setpoint, and return the one of its points that the tool will head for."""

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """The velocities for this tick."""


class Safety(Protocol):
    """The safety filter: the only source of commands, one a tick. It does not use the model."""

    max_speed: float
    """The task's limit on the speed of the tool or the base, in m/s and above 0."""

    @property
    def moving(self) -> bool:
        """Whether the commands still move the robot."""

    def objection(self, joints: np.ndarray, /) -> str | None:
        """The reason why no motion may start from this state, if there is one."""

    def violation(self, joints: np.ndarray, /) -> str:
        """Text that names a clause of the constraint that is broken in this state, or else ""."""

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
