"""The model that a sampling MPC rolls out: a base policy, dynamics, and a terminal value."""

from typing import Protocol

import numpy as np

from zs_robot.arrays import norm
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.objective import Setpoint

DECAY = 0.75
"""The factor by which an MPC's perturbation of the policy shrinks in each period."""


class RolloutModel(Protocol):
    """A policy, dynamics and a value. Batches are (n, j); actions are shares of the speed limit."""

    period: float
    discount: float

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take a new setpoint, and return the one of its points to head for."""

    def act(self, joints: np.ndarray) -> np.ndarray:
        """The unperturbed actions."""

    def step(self, joints: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The joints one period later."""

    def value(self, joints: np.ndarray) -> np.ndarray:
        """The discounted reward (n,) of arriving at `joints` and all after, up to a constant."""


class FBRolloutModel:
    """The actor, the learned dynamics model, and F·z. Batches run on `rollouts`, if given."""

    def __init__(self, runtime: Runtime, rollouts: Runtime | None = None) -> None:
        self._runtime, self._rollouts = runtime, rollouts or runtime
        architecture = runtime.networks.architecture
        self.period, self.discount = architecture.period, architecture.discount

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take the setpoint's z_R, and return its first point."""
        self._latent, self._scale = setpoint.latent, norm(setpoint.vector)[0]
        return setpoint.points[0]

    def act(self, joints: np.ndarray) -> np.ndarray:
        """The actor's actions."""
        return (self._runtime if len(joints) == 1 else self._rollouts).act(joints, self._latent)

    def step(self, joints: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The states one period later, by the dynamics model."""
        return self._rollouts.step(joints, actions)

    def value(self, joints: np.ndarray) -> np.ndarray:
        """F·z, in the units of the reward."""
        return self._scale * self._rollouts.value(joints, self._latent)
