"""An arm's sampling MPC around the policy, and the models that it rolls out."""

from collections.abc import Iterator

import numpy as np

from zs_robot.arrays import norm
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.ik import damped_steps
from zs_robot.kinds.arm.policy import values
from zs_robot.reaching.control.rollout_model import DECAY, FBRolloutModel, RolloutModel
from zs_robot.reaching.model.networks import Architecture
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.inference import Inference, latent_at, orientation_reward
from zs_robot.reaching.tasks.objective import Setpoint

PIECES = 3
"""The pieces into which the work for one rollout step is split."""
_HORIZON = 5
_SPREADS = (0.15, 1.5)  # of the least and the most perturbed candidate
_EFFORT = 0.01  # reward lost for a perturbation of unit length, so that noise is not followed
_OBSTRUCTION = 2.0  # reward lost for each period that an obstacle stops the arm

_ON_TARGET = 0.05  # m
_COMPARED = 8
_DAMPING = 0.05  # m


class SamplingMPC:
    """Sampling MPC over a perturbation b of the policy π.

    It maximises

        Σₜ γᵗ r(sₜ₊₁) + γᴴ⁻¹ F·z at the last state,    with aₜ = π(sₜ) + b·decayᵗ.

    The work is spread over ticks, a few pieces in each, so that none takes long.
    """

    def __init__(self, rollout_model: RolloutModel, scene: Scene, candidates: int) -> None:
        self.perturbation = np.zeros(len(scene.arm.lower))
        """The best perturbation so far, to be added to the policy's action."""
        self._rollout_model, self._scene = rollout_model, scene
        self._observe, self._spreads = scene.observe, np.geomspace(*_SPREADS, candidates)[:, None]
        limits = scene.arm.description.limits
        self._tool_stride = limits.tool_speed * rollout_model.period
        self._rng = np.random.default_rng(0)
        self._work: Iterator[None] = iter(())

    def plan_piece(self, joints: np.ndarray, setpoint: Setpoint) -> None:
        """Do one piece of the optimisation. Each new round starts from `joints`."""
        if next(self._work, "over"):
            self._work = self._round(joints, setpoint)
            next(self._work)

    def _round(self, start: np.ndarray, setpoint: Setpoint) -> Iterator[None]:
        rollout_model, count = self._rollout_model, len(self._spreads)
        perturbations = self.perturbation + self._spreads * self._rng.normal(
            size=(count, len(start))
        )
        perturbations[:3] = [0 * self.perturbation, self.perturbation, self.perturbation / 2]
        joints = start[None].repeat(count, 0)
        tool = self._scene.bare.place(start).tool()
        scores = -_EFFORT * np.linalg.norm(perturbations, axis=1)
        for time in range(_HORIZON):
            unperturbed = rollout_model.act(joints if time else start[None])
            actions = (unperturbed + perturbations * DECAY**time).clip(-1, 1)
            yield
            moves = rollout_model.step(joints, actions) - joints
            strides = norm(self._observe(joints + moves).tool - tool)
            moves /= np.maximum(strides / self._tool_stride, 1)
            yield
            obstructed = self._obstructed(joints, moves)
            joints = joints + moves * ~obstructed[:, None]
            state = self._observe(joints)
            rewards, tool = setpoint.reward(state.tool), state.tool
            if setpoint.orientation is not None:
                rewards = rewards + orientation_reward(state.orientation, setpoint.orientation)
            yield
            if time == _HORIZON - 1:
                rewards = rollout_model.value(joints)
            scores += rollout_model.discount**time * (rewards - _OBSTRUCTION * obstructed)
        self.perturbation = perturbations[scores.argmax()].clip(-2, 2)
        yield from [None] * PIECES  # a rest as long as one period's work, before the next round

    def _obstructed(self, joints: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Whether each move hits an obstacle, of which the dynamics model knows nothing."""
        if not self._scene.obstacles:
            return np.zeros(len(joints), bool)
        place, poses = self._scene.close.place, zip(joints + moves, joints + moves / 2, strict=True)
        return np.array(
            [place(end).hits_obstacle() or place(mid).hits_obstacle() for end, mid in poses]
        )


class LearnedRolloutModel(FBRolloutModel):
    """The learned model, with a choice among a setpoint's best points by F·z."""

    def __init__(
        self, runtime: Runtime, inference: Inference, rollouts: Runtime | None = None
    ) -> None:
        super().__init__(runtime, rollouts)
        self._inference, self._networks = inference, runtime.networks

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Choose the point that is cheapest to get to, and make sure that z peaks there.

        B blurs a reward, and so may move its peak or prefer another. z_R is then averaged with
        the point's own goal vector.
        """
        target = setpoint.points[self._cheapest(setpoint.points, joints)]
        super().track(setpoint, joints)
        if np.linalg.norm(setpoint.latent.peak - target) > _ON_TARGET:
            peak = target[None].astype(np.float32)
            mix = (setpoint.vector + self._inference.from_goals(peak)) / 2
            self._scale = norm(mix)[0]
            self._latent = latent_at(peak, mix / self._scale, self._inference.backward)
        return target

    def _cheapest(self, points: np.ndarray, joints: np.ndarray) -> int:
        """The row of the point, among the nearest few, whose regret by F·z is least."""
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
    """A model with nothing learned: damped least squares, and ideal joints."""

    def __init__(self, scene: Scene, architecture: Architecture) -> None:
        self._scene, self._arm = scene, scene.arm
        self.period, self.discount = architecture.period, architecture.discount
        self._stride = scene.arm.speeds * self.period

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Choose the nearest point."""
        self._setpoint = setpoint
        self._target = setpoint.nearest(self._scene.bare.place(joints).tool())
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
        """The discounted reward of staying at `joints` for ever."""
        state, orientation = self._scene.observe(joints), self._setpoint.orientation
        turning = 0 if orientation is None else orientation_reward(state.orientation, orientation)
        return (self._setpoint.reward(state.tool) + turning) / (1 - self.discount)
