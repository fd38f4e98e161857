"""What a model gives the look-ahead: actions to start from, their effect, and a value."""

from typing import Protocol

import numpy as np

from zs_robot.arrays import norm
from zs_robot.kinds.arm.planning.ik import damped_steps
from zs_robot.kinds.arm.policy import values
from zs_robot.kinds.arm.scene import Scene
from zs_robot.reaching.model.networks import Architecture
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.inference import Inference, latent_at, orientation_reward
from zs_robot.reaching.tasks.objective import Setpoint

_ON_TARGET = 0.05  # m
_COMPARED = 8
_DAMPING = 0.05  # m


class RolloutModel(Protocol):
    """Batches are (n, j), and actions are shares of the joint speed limit."""

    period: float
    discount: float

    def focus(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take a new aim, and choose among its points."""

    def act(self, joints: np.ndarray) -> np.ndarray:
        """The actions to start from."""

    def step(self, joints: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The joints one period later."""

    def value(self, joints: np.ndarray) -> np.ndarray:
        """The discounted reward (n,) of arriving at `joints` and all after, up to a constant."""


class LearnedRolloutModel:
    """The actor, the fitted step model, and F·z. Batches go to `rollouts`, if that is given."""

    def __init__(
        self, runtime: Runtime, inference: Inference, rollouts: Runtime | None = None
    ) -> None:
        self._runtime, self._rollouts, self._inference = runtime, rollouts or runtime, inference
        networks = self._networks = runtime.networks
        self.period, self.discount = networks.architecture.period, networks.architecture.discount

    def focus(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Choose the point that is cheapest to get to, and make sure that z peaks there.

        B blurs a reward, and so may move its peak or prefer another. z_R is then averaged with
        the point's own goal vector.
        """
        target = setpoint.points[self._cheapest(setpoint.points, joints)]
        self._latent, self._scale = setpoint.latent, norm(setpoint.vector)[0]
        if np.linalg.norm(setpoint.latent.peak - target) > _ON_TARGET:
            peak = target[None].astype(np.float32)
            mix = (setpoint.vector + self._inference.from_goals(peak)) / 2
            self._scale = norm(mix)[0]
            self._latent = latent_at(peak, mix / self._scale, self._inference.backward)
        return target

    def act(self, joints: np.ndarray) -> np.ndarray:
        """The actor's actions."""
        return (self._runtime if len(joints) == 1 else self._rollouts).act(joints, self._latent)

    def step(self, joints: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The step model's prediction."""
        return self._rollouts.step(joints, actions)

    def value(self, joints: np.ndarray) -> np.ndarray:
        """F·z, in the units of the reward."""
        return self._scale * self._rollouts.value(joints, self._latent)

    def _cheapest(self, points: np.ndarray, joints: np.ndarray) -> int:
        """Of the nearest points as goals, the one where least is lost on the way, by F·z."""
        if len(points) == 1:
            return 0
        tool = self._networks.observe(joints[None]).tool
        rows = np.linalg.norm(points - tool, axis=1).argsort()[:_COMPARED]
        peaks = points[rows].astype(np.float32)
        vectors = self._inference.from_goals(peaks)
        latent = latent_at(peaks, vectors / norm(vectors), self._inference.backward)
        ideal = (latent.peak_features * latent.task_vector).sum(1) / (1 - self.discount)
        losses = (ideal - values(self._networks, joints, latent)) * norm(vectors)[:, 0]
        return int(rows[losses.argmin()])


class KinematicRolloutModel:
    """With nothing learned: least squares, joints that move as told, and the reward for ever."""

    def __init__(self, scene: Scene, architecture: Architecture) -> None:
        self._scene, self._arm = scene, scene.arm
        self.period, self.discount = architecture.period, architecture.discount
        self._stride = scene.arm.speeds * self.period

    def focus(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Choose the nearest point."""
        self._setpoint, self._target = (
            setpoint,
            setpoint.nearest(self._scene.bare.place(joints).tool()),
        )
        return self._target

    def act(self, joints: np.ndarray) -> np.ndarray:
        """Damped least squares, at up to full speed."""
        damping = _DAMPING * self._arm.description.workspace.scale
        steps = damped_steps(
            self._scene.observe, joints, self._target, self._setpoint.orientation, damping
        )
        return steps / self._stride / np.abs(steps / self._stride).max(1, keepdims=True).clip(min=1)

    def step(self, joints: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The joints one period later."""
        return (joints + self._stride * actions).clip(self._arm.lower, self._arm.upper)

    def value(self, joints: np.ndarray) -> np.ndarray:
        """That of staying put."""
        state, orientation = self._scene.observe(joints), self._setpoint.orientation
        turning = 0 if orientation is None else orientation_reward(state.orientation, orientation)
        return (self._setpoint.reward(state.tool) + turning) / (1 - self.discount)
