"""Setpoints for an arm's goals, reward samples and reward functions."""

import dataclasses
import functools

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.arrays import norm
from zs_robot.kinds.arm.tasks.best_points import (
    REFINED_SEEDS,
    TIE,
    best_points,
    better_sample,
    better_value,
    equally_best,
    seed_rows,
)
from zs_robot.reaching.tasks.inference import Inference, latent_at
from zs_robot.reaching.tasks.objective import Setpoint, point_setpoint
from zs_robot.reaching.tasks.reward_field import KEEP_OUT, RewardField, RewardScale, scaled_field
from zs_robot.reaching.tasks.search import (
    BATCH,
    Reward,
    ascend_all,
    best_of_batches,
    loses_peak,
    rewards_at,
    where_defined,
    worst_within,
)
from zs_robot.reaching.tasks.zones import Zones
from zs_robot.reaching.workspace import Workspace
from zs_robot.tasks.types import Goal, RewardFunction, RewardSamples

_GOOD_ENOUGH = 0.9  # of the best reward's gain over the mean, where the best cannot be expected
_RIM = 0.02  # m inside the workspace's boundary
_MIN_ZONE_SAMPLES = 100  # samples; fewer do not show where a penalised zone ends
_SPARSE = 0.01  # of the range of the rewards
_FUNCTION_SAMPLES, _ZONE_SAMPLES = 14_000, 3500
_ZONE_ZOOMS = (0.06, 0.04)  # m
_ZOOMS = (0.05, 0.015, 0.004)  # m
_NARROWEST = 0.02  # m across: the smallest ball in which a function is sure to be sampled
_AXES = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
_MARGIN = 0.004  # m to keep from a step in a function, which is twice the arm's tolerance


def goal_setpoint(goal: Goal, inference: Inference, workspace: Workspace) -> Setpoint:
    """The setpoint for a goal, which must be in the workspace."""
    workspace.require(goal.position, "the goal")
    turn = None if goal.orientation is None else Rotation.from_quat(goal.orientation).as_matrix()
    return point_setpoint(goal.position, inference, turn)


def samples_setpoint(
    samples: RewardSamples, inference: Inference, workspace: Workspace, tool: np.ndarray
) -> Setpoint:
    """The setpoint for samples: interpolated at the reference states, and regressed on B."""
    field, scale = scaled_field(samples, workspace)
    regression = _Regression(field, inference, workspace)
    points, best = best_points(field, workspace, regression.mean)
    beyond = better_sample(samples, scale, regression.above(best), workspace)
    return dataclasses.replace(regression.setpoint(points, tool), **beyond._asdict())


def function_setpoint(
    task: RewardFunction, inference: Inference, workspace: Workspace, tool: np.ndarray
) -> Setpoint:
    """The setpoint for samples of a function, with the best points refined on the function."""
    samples = sample_function(task, workspace)
    field, scale = scaled_field(samples, workspace)

    def inside(points: np.ndarray) -> np.ndarray:
        rewards = scale(rewards_at(task, points))
        return np.where(np.isnan(rewards), -1.0, rewards)

    def reward(points: np.ndarray) -> np.ndarray:
        return inside(workspace.pull_in(points))

    def tied(points: np.ndarray) -> tuple[np.ndarray, float]:
        found = list(zip(points, inside(points), strict=True))
        return equally_best(found, workspace, regression.mean)

    regression = _Regression(field, inference, workspace, inside)
    seeds = field.positions[seed_rows(field, workspace, regression.mean)]
    seeds[:REFINED_SEEDS] = ascend_all(inside, seeds[:REFINED_SEEDS], workspace)[0]
    peaks = ascend_all(inside, tied(seeds)[0], workspace)[0]
    highest = samples.positions[samples.rewards.argmax()]
    if loses_peak(inside, peaks, highest, _MARGIN):
        peaks = highest[None]
    safe = worst_within(reward, _MARGIN * _AXES)
    points, best = tied(ascend_all(safe, peaks, workspace, (2 * _MARGIN, _MARGIN / 2))[0])
    setpoint = regression.setpoint(points, tool)
    if not _on_rim(points, workspace):
        return setpoint
    beyond = better_value(task, points[0], scale, regression.above(best), workspace)
    return dataclasses.replace(setpoint, **beyond._asdict())


def sample_function(task: RewardFunction, workspace: Workspace) -> RewardSamples:
    """Samples over the whole workspace, the best of a fine lattice, and more around the best.

    More still are taken round deep penalties, to find where their zones end.
    """
    rng, (spread, lattice) = np.random.default_rng(0), _search_points(workspace)
    positions = np.vstack([spread, best_of_batches(task, lattice)])
    rewards = task.at(positions)
    for zoom in _ZOOMS:
        best = positions[np.argpartition(-rewards, 20)[:20]].repeat(50, axis=0)
        closer = workspace.pull_in(rng.normal(best, zoom))
        positions, rewards = np.vstack([positions, closer]), np.append(rewards, task.at(closer))
    if np.isfinite(rewards).all():
        scale = RewardScale.fit(positions, rewards)
        for zoom in _ZONE_ZOOMS:
            if len(penalised := positions[scale(rewards) < KEEP_OUT]):
                closer = rng.normal(rng.choice(penalised, _ZONE_SAMPLES), zoom * workspace.scale)
                values = where_defined(task, closer)
                positions = np.vstack([positions, closer[np.isfinite(values)]])
                rewards = np.append(rewards, values[np.isfinite(values)])
    return RewardSamples(positions, rewards)


class _Regression:
    """A field's rewards at the reference states, from which z_R is inferred.

    In the workspace, `exact` takes the place of the field if it is given.
    """

    def __init__(
        self,
        field: RewardField,
        inference: Inference,
        workspace: Workspace,
        exact: Reward | None = None,
    ) -> None:
        self._inference = inference
        self._workspace = workspace
        self._field, self._subsampled = field, field.subsampled()
        references = inference.references
        inside = workspace.contains(references)  # a small box may hold none
        if exact and inside.any():
            self._rewards = np.empty(len(references))
            self._rewards[inside] = exact(references[inside].astype(float))
            self._rewards[~inside] = self._subsampled(references[~inside])
        else:
            self._rewards = self._subsampled(references)
        self.mean = float((self._rewards[inside] if inside.any() else field.rewards).clip(0).mean())
        """The mean reward over the workspace, with deep penalties counted as 0."""

    def above(self, best: float) -> float:
        """The lowest reward that beats `best` by more than a tie."""
        return best + TIE * abs(best - self.mean)

    def setpoint(self, points: np.ndarray, tool: np.ndarray) -> Setpoint:
        """The setpoint with the best points `points` (k, 3). z_R leads to the nearest to `tool`."""
        inference, subsampled, rewards = self._inference, self._subsampled, self._rewards
        best = subsampled(points).max()
        gain = abs(best - self.mean)
        slack = (1 - _GOOD_ENOUGH) * gain
        # An arm cannot get to every point of its workspace's boundary.
        tolerance = slack if _on_rim(points, self._workspace) else TIE * gain
        zoned = len(subsampled.rewards) >= _MIN_ZONE_SAMPLES and subsampled.rewards.min() < KEEP_OUT
        zoned = zoned and not subsampled.is_penalised(points).any()
        zones = (Zones(self._field, KEEP_OUT),) if zoned else ()
        # A sparse reward lies between the reference states, where regression would see nothing.
        regressed = None if rewards.clip(0).std() < _SPARSE else rewards
        nearest = points[np.linalg.norm(points - tool, axis=1).argmin()]
        forbidden = zones[0].points if zones else None
        vector = inference.from_task(nearest, regressed, None, forbidden)
        return Setpoint(
            vector,
            latent_at(nearest[None].astype(np.float32), vector / norm(vector), inference.backward),
            subsampled,
            rewards,
            points,
            good_reward=best - tolerance,
            policy_slack=slack - tolerance,
            keep_out=subsampled.is_penalised if zoned else None,
            zones=zones,
        )


def _on_rim(points: np.ndarray, workspace: Workspace) -> bool:
    """Whether all of points (k, 3) are at the workspace's boundary."""
    return not workspace.contains(points[:, None] + _RIM * _AXES).all(1).any()


@functools.lru_cache(maxsize=1)
def _search_points(workspace: Workspace) -> tuple[np.ndarray, list[np.ndarray]]:
    """Random points (n, 3) all over the workspace, and its fine lattice in batches."""
    lattice = workspace.lattice(_NARROWEST / 2 * max(1.0, workspace.max_radius))
    batches = map(np.asfortranarray, np.array_split(lattice, 1 + len(lattice) // BATCH))
    spread = workspace.sample(_FUNCTION_SAMPLES, np.random.default_rng(0))
    return spread, [batch for batch in batches if len(batch)]
