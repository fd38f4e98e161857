"""An arm's task encoder, and the overlay term that is added to every task."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from zs_robot.control.pipeline import TaskEncoder
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.features import ArmFeatures
from zs_robot.kinds.arm.tasks.paths import PathObjective
from zs_robot.kinds.arm.tasks.posture_tasks import PostureEncoder
from zs_robot.kinds.arm.tasks.setpoints import function_setpoint, goal_setpoint, samples_setpoint
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.named_reward import (
    NamedReward,
    Origin,
    Situation,
    of_position,
    points_of,
    reward_of,
)
from zs_robot.reaching.tasks.objective import Objective, Setpoint
from zs_robot.reaching.tasks.reward_field import RewardField, overlay_field
from zs_robot.reaching.tasks.search import Reward, ascend
from zs_robot.reaching.tasks.zones import Zones
from zs_robot.reaching.workspace import Workspace
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, Overlay, Path, RewardFunction, RewardSamples, not_a_task

_DEEPEST = -2.0  # of the task's range, in z_R; a deeper penalty would flatten the task
_GAIN = 0.02  # of the task's range: what another place must offer to replace the task's own best
_SWERVES = np.array([0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3])[:, None, None]  # m
_AROUND = np.exp(2j * np.pi * np.arange(12) / 12)[:, None]
_SWERVE_COST = 1.0  # for each metre away from the swerve of the tick before
_KEEP_OUT = -0.5  # of the task's range: the tool must not go where an overlay is below this


def swerves_across(direction: np.ndarray) -> np.ndarray:
    """The offsets (n, 3) by which the tool may leave a path that runs in `direction`."""
    _, first, second = np.linalg.svd(direction[None])[2]
    return np.vstack(_SWERVES * (_AROUND.real * first + _AROUND.imag * second))


@dataclasses.dataclass(frozen=True)
class _KeepOut:
    """The zone where an overlay is at or below `level`, joined with the task's own keep-outs."""

    field: RewardField
    level: float
    own: Callable[[np.ndarray], np.ndarray] | None

    def __call__(self, points: np.ndarray) -> np.ndarray:
        inside = self.field(points) <= self.level + 1e-9
        return inside | self.own(points) if self.own else inside


class OverlayTerm:
    """An overlay's reward and its regression on B, to be added to any setpoint."""

    def __init__(self, field: RewardField, inference: Inference, workspace: Workspace) -> None:
        self._field, self._workspace, self._references = field, workspace, inference.references
        self._reference_rewards = field(inference.references).clip(min=_DEEPEST)
        self._vector = inference.from_rewards(self._reference_rewards[None].astype(np.float32))
        self._inside = workspace.contains(inference.references)
        self._best_point = workspace.pull_in(field.positions[field.rewards.argmax()])
        self._lowest, self._swerve = field.rewards.min(), np.zeros(3)
        self._zones = (Zones(field, _KEEP_OUT),) if self._lowest <= _KEEP_OUT else ()
        self._clearances = [
            zones.clearances(inference.references)[None].astype(np.float32) for zones in self._zones
        ]

    @property
    def samples(self) -> Overlay:
        """The overlay's samples near the workspace, thinned."""
        return Overlay(self._field.positions, self._field.rewards)

    def added_to(self, setpoint: Setpoint, inference: Inference) -> Setpoint:
        """The setpoint for the sum of `setpoint`'s reward and the overlay."""

        def reward(points: np.ndarray) -> np.ndarray:
            return setpoint.reward(points) + self._field(points)

        vector = setpoint.vector + self._vector
        rewards = setpoint.reference_rewards + self._reference_rewards
        level = _KEEP_OUT
        if setpoint.ahead is not None:
            points, self._swerve = setpoint.points, np.zeros(3)
        elif setpoint.on_path:
            points = self._beside_path(setpoint, reward)
        else:
            points = self._best_points(setpoint, reward, rewards)
            level += min(0.0, self._field(points).min())  # the best place is never forbidden

        peak = points[:1].astype(np.float32)
        dips = (inference.from_keep_outs(one, peak) for one in self._clearances)
        vector = inference.peaked_at(sum(dips, vector), peak)
        keep_out = _KeepOut(self._field, level, setpoint.keep_out)
        return dataclasses.replace(
            setpoint,
            vector=vector,
            latent=inference.latent(vector),
            reward=reward,
            reference_rewards=rewards,
            points=points,
            keep_out=keep_out if self._lowest <= level else setpoint.keep_out,
            zones=setpoint.zones + self._zones,
            posture=setpoint.posture and setpoint.posture.plus(self._field),
            good_reward=setpoint.good_reward
            + reward(points).max()
            - setpoint.reward(setpoint.points).max(),
        )

    def _best_points(
        self, setpoint: Setpoint, reward: Reward, reference_rewards: np.ndarray
    ) -> np.ndarray:
        extras = self._field(setpoint.points)
        own = setpoint.points[extras >= extras.max() - _GAIN]
        row = np.where(self._inside, reference_rewards, -np.inf).argmax()
        reference = self._references[row] if self._inside[row] else self._best_point
        starts = np.array([own[0], reference, self._best_point])
        point, best = ascend(reward, starts[reward(starts).argmax()], self._workspace)
        return (
            point[None]
            if best > setpoint.reward(setpoint.points).max() + extras.max() + _GAIN
            else own
        )

    def _beside_path(self, setpoint: Setpoint, reward: Reward) -> np.ndarray:
        """The best point in the plane across the path, so that the tool swerves round keep-outs."""
        if self._field(setpoint.points)[0] >= 0:
            self._swerve = np.zeros(3)
        elif setpoint.velocity.any():
            along = (
                setpoint.velocity
                * (self._swerve @ setpoint.velocity)
                / (setpoint.velocity @ setpoint.velocity)
            )
            swerves = np.vstack(
                [np.zeros(3), self._swerve - along, swerves_across(setpoint.velocity)]
            )
            swerves = swerves[self._workspace.contains(setpoint.points + swerves)]
            change = np.linalg.norm(swerves - self._swerve, axis=1)
            self._swerve = swerves[
                (reward(setpoint.points + swerves) - _SWERVE_COST * change).argmax()
            ]
        return setpoint.points + self._swerve


@functools.lru_cache(maxsize=1)
def _inference_of(model: Model) -> Inference:
    """The model's regression on B, which the controllers of an evaluation's episodes share."""
    return Inference(model.networks().backward)


class ArmTaskEncoder(TaskEncoder):
    """Encodes tasks for one arm's model."""

    def __init__(self, model: Model) -> None:
        self.inference = _inference_of(model)
        self.workspace = model.arm.description.workspace
        self._arm, self._postures = model.arm, PostureEncoder(model.arm, self.inference)
        self._features = ArmFeatures(model.arm)

    def encode(self, task: Any, context: Situation | None = None) -> Objective:
        """Infer z_R, and find the points at which the task is done."""
        if isinstance(task, Objective):
            if not (context and task.origin and task.origin.conditions != context.conditions):
                return task
            task = task.origin.task
        if isinstance(task, Formula | RewardFunction | RewardSamples):
            situation = context or Situation()
            objective = self._encode_reward(task, situation)
            objective.origin = Origin.of(task, situation)
            return objective
        if isinstance(task, Goal):
            return Objective(goal_setpoint(task, self.inference, self.workspace))
        if isinstance(task, Path):
            return PathObjective(task, self.inference, self.workspace)
        raise not_a_task(task)

    def _encode_reward(
        self, task: Formula | RewardFunction | RewardSamples, situation: Situation
    ) -> Objective:
        features, conditions = self._arm.features, situation.conditions
        reward, known = reward_of(task, features, 3, bool(conditions)), None
        start = np.array(self._arm.description.home) if situation.state is None else situation.state
        if not isinstance(reward, NamedReward):
            tool = points_of(self._features(start[None]))[0]
            known = (
                function_setpoint(reward, self.inference, self.workspace, tool)
                if isinstance(reward, RewardFunction)
                else samples_setpoint(reward, self.inference, self.workspace, tool)
            )
            if not conditions:
                return Objective(known)
            reward = of_position(known.reward, known.points, features[:3])
        return self._postures.encode(reward, start, conditions, known)

    def encode_overlay(self, overlay: Overlay) -> OverlayTerm | None:
        """The term to add to every task. None if the overlay is empty."""
        field = overlay_field(overlay, self.workspace)
        return OverlayTerm(field, self.inference, self.workspace) if field else None
