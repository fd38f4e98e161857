"""Adds an overlay's preferences and keep-outs to any aim."""

import dataclasses
from collections.abc import Callable

import numpy as np

from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.reaching.tasks.reward_field import Field
from zs_robot.reaching.tasks.search import Reward, ascend
from zs_robot.reaching.workspace import Workspace
from zs_robot.tasks.types import Overlay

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
    """Where an overlay is at or below `level`, and the task's own keep-outs."""

    field: Field
    level: float
    own: Callable[[np.ndarray], np.ndarray] | None

    def __call__(self, points: np.ndarray) -> np.ndarray:
        inside = self.field(points) <= self.level + 1e-9
        return inside | self.own(points) if self.own else inside


class OverlayTerm:
    """An overlay, worked out for one model."""

    def __init__(self, field: Field, inference: Inference, workspace: Workspace) -> None:
        self._field, self._workspace, self._references = field, workspace, inference.references
        self._reference_rewards = field(inference.references).clip(min=_DEEPEST)
        self._vector = inference.from_rewards(self._reference_rewards[None].astype(np.float32))
        self._inside = workspace.contains(inference.references)
        self._favourite = workspace.pull_in(field.positions[field.rewards.argmax()])
        self._lowest, self._swerve = field.rewards.min(), np.zeros(3)

    @property
    def samples(self) -> Overlay:
        """Those that count."""
        return Overlay(self._field.positions, self._field.rewards)

    def added_to(self, setpoint: Setpoint, inference: Inference) -> Setpoint:
        """`setpoint`, under the sum of both rewards."""

        def reward(points: np.ndarray) -> np.ndarray:
            return setpoint.reward(points) + self._field(points)

        vector, rewards = (
            setpoint.vector + self._vector,
            setpoint.reference_rewards + self._reference_rewards,
        )
        level = _KEEP_OUT
        if setpoint.ahead is not None:
            points, self._swerve = setpoint.points, np.zeros(3)
        elif setpoint.on_path:
            points = self._beside_path(setpoint, reward)
        else:
            points = self._best_points(setpoint, reward, rewards)
            level += min(0.0, self._field(points).min())  # the best place is never forbidden

        keep_out = _KeepOut(self._field, level, setpoint.keep_out)
        return dataclasses.replace(
            setpoint,
            vector=vector,
            latent=inference.latent(vector),
            reward=reward,
            reference_rewards=rewards,
            points=points,
            keep_out=keep_out if self._lowest <= level else setpoint.keep_out,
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
        reference = self._references[row] if self._inside[row] else self._favourite
        starts = np.array([own[0], reference, self._favourite])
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
