"""Bayesian search for the peak of a reward that is scored only where the tool has been."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from zs_robot.arrays import squared_distances
from zs_robot.errors import InputError
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.local_fit import NEIGHBOURS, LocalFit, ranked
from zs_robot.reaching.tasks.objective import Objective, Setpoint, point_setpoint
from zs_robot.reaching.tasks.scores import ScoreHistory, ScoreRegression
from zs_robot.reaching.tasks.search import ascend
from zs_robot.reaching.workspace import Workspace

MAX_SPEED = 0.25
"""The tool's speed limit during a search, in m/s."""
_STREAM = 2.0  # s within which a score must follow another to permit motion
_PERMIT = 0.5  # s of motion that such a score permits
_HOLD_IF_GOOD = 20.0  # s for which equal positive scores ("good here") keep the robot where it is
_PERIOD = 0.1  # s between estimates, at least
# The lengths below are for an arm of full size.
_FIRST_RADIUS = 0.04  # m around the start, within which the search begins
_GROWTH, _GROWTH_IF_GOOD = 0.1, 0.03  # m/s of that radius; the second while all scores are good
_ARRIVED = 0.012  # m
_NEAR = 0.12  # m within which a place counts as visited
_POLL, _SIDES = 0.06, np.vstack([np.eye(3), -np.eye(3)])  # m from the best score; directions
_CANDIDATES = 800
_EXPLOITATION, _TRAVEL = 0.3, 1.0  # weight of the expected reward; cost of a metre
_PATIENCE = 3.0  # s without getting nearer to a target, which is then given up
_RETRY = 300.0  # s before a place is a target again
_MIN_IMPROVEMENT = 0.01  # of the range: a smaller expected gain does not move the tool
_FEWEST, _COHERENT = 6, 0.5  # scores, and their correlation with the next, that show a slope
_SKEWED = 0.15  # of the range; if nearby scores have a lower median, their logarithms are fitted
_REMARK = "this is the best place that the search has found"

IsFree = Callable[[np.ndarray], np.ndarray]
"""Whether the robot may be at each of points (n, 3)."""


class FeedbackObjective(Objective):
    """A search that climbs from the best score if nearby scores show a slope, or else explores.

    The search stays in a ball around its start, which grows while scores come. The robot holds
    still when they stop. `patience` multiplies the time that the robot gets to make progress.
    """

    def __init__(
        self,
        inference: Inference,
        workspace: Workspace,
        tool: np.ndarray,
        reward: float,
        patience: float = 1.0,
    ) -> None:
        self._inference, self._workspace = inference, workspace
        self._scale, self._patience = workspace.scale, patience * _PATIENCE
        rows = np.flatnonzero(workspace.contains(inference.references))[:_CANDIDATES]
        if not len(rows):
            raise InputError("the workspace's box is too small to search by feedback")
        self._places, self._place_features = inference.references[rows], inference.features[rows]
        self.is_free: IsFree | None = None
        self.explained_variance = 0.0
        """The share of the scores' variance that their regression on B accounts for."""
        self._history = ScoreHistory()
        self._now = self._estimated_at = self._stalled = self._nearest = 0.0
        self._scored_at = self._permitted_until = -math.inf
        self.score(tool, reward)
        self._head_for(self._setpoint_at(tool.copy(), "exploring"), tool)
        super().__init__(self._held())

    def score(self, tool: np.ndarray, reward: float) -> None:
        """Record the reward of the position `tool`."""
        if self._history.add(tool, reward):
            self._start, self._radius = self._workspace.pull_in(tool), self._scale * _FIRST_RADIUS
            self._tried_at = np.full(len(self._places), -np.inf)
            self._unreachable = self._past_targets = np.empty((0, 3))
            self._first_score, self._all_good = reward, reward > 0
            self._probed, self._searched_for = False, 0.0
        self._all_good &= reward == self._first_score
        if 0 < self._now - self._scored_at <= _STREAM:
            self._permitted_until = self._now + _PERMIT
        self._scored_at, self._has_new_score = self._now, True

    def advance(self, tool: np.ndarray, lag: float, period: float) -> None:
        """Choose the next target when one is due, or hold still if the scores have stopped."""
        self._now += period
        distance = math.dist(tool, self._plan.points[0])
        if self._now > self._permitted_until:
            settled = not self._plan.activity and distance < self._scale * _NEAR / 4
            if self.setpoint.max_speed and not settled:
                self.setpoint = self._held()
            return
        self._searched_for += period
        if not self._holds_start:
            self._radius += period * self._scale * (_GROWTH_IF_GOOD if self._all_good else _GROWTH)
        self._stalled += 0.0 if lag == math.inf else period  # a detour may lead away at first
        if distance < self._nearest - self._scale * _ARRIVED:
            self._nearest, self._stalled = distance, 0.0
        if self._has_new_score and self._now - self._estimated_at >= 0.9 * _PERIOD:
            self._has_new_score, self._estimated_at = False, self._now
            self._update_target(tool, distance)
        self.setpoint = self._plan

    def same_as(self, other: Objective) -> bool:
        """False: each search has its own history."""
        return False

    @property
    def _holds_start(self) -> bool:
        return self._all_good and self._searched_for < _HOLD_IF_GOOD

    def _held(self) -> Setpoint:
        return dataclasses.replace(self._plan, max_speed=0.0, activity="waiting for scores")

    def _update_target(self, tool: np.ndarray, distance: float) -> None:
        """Choose the next target, once the last is near. A moving target would hide a dead end."""
        activity, target = self._plan.activity, self._plan.points[0]
        under_way = distance > self._near_enough
        if under_way and self._stalled > self._patience:
            self._unreachable, under_way = np.vstack([self._unreachable, target]), False
        if self._holds_start and self._probed:  # one short move has shown no difference
            if not under_way and math.dist(target, self._start):
                self._head_for(
                    self._setpoint_at(self._start, "staying where the scores are good"), tool
                )
            return
        self._probed = True
        positions, rewards, weights = self._history.read()
        best = _best_place(positions, rewards)
        improved = math.dist(best, tool) < self._scale * _NEAR / 2
        if under_way and not (improved and activity == "exploring"):
            return
        rows = np.sort(np.linalg.norm(positions - best, axis=1).argsort()[:NEIGHBOURS])
        coherent = any(map(_is_coherent, (rewards, rewards[rows], ranked(rewards[rows]))))
        if under_way and not coherent:
            return
        regression = ScoreRegression(self._inference, positions, rewards, weights)
        self.explained_variance = regression.explained_variance
        if not coherent:
            self._head_for(self._setpoint_at(self._unexplored(tool, regression), "exploring"), tool)
        elif (point := self._best_by_ucb(best, positions[rows], rewards[rows])) is not None:
            self._head_for(self._setpoint_at(point, "refining"), tool)
        else:
            self._head_for(self._final_setpoint(self._workspace.pull_in(best), regression), tool)

    def _head_for(self, setpoint: Setpoint, tool: np.ndarray) -> None:
        self._plan, self._stalled = setpoint, 0.0
        self._nearest = math.dist(tool, setpoint.points[0])
        near = self._scale * _NEAR * (1 if setpoint.activity == "exploring" else 0.4)
        self._near_enough = max(self._scale * _ARRIVED, min(near, self._nearest / 3))

    def _setpoint_at(self, point: np.ndarray, activity: str) -> Setpoint:
        setpoint = point_setpoint(point, self._inference)
        return dataclasses.replace(setpoint, goal=None, activity=activity, max_speed=MAX_SPEED)

    def _unexplored(self, tool: np.ndarray, regression: ScoreRegression) -> np.ndarray:
        """The most informative place to score next, moved into the search ball."""
        places, features = self._places, self._place_features
        open_ = self._tried_at < self._now - _RETRY
        if self.is_free:
            open_ &= self.is_free(places)
        if not open_.any():  # all has been tried, and all scored alike
            self._tried_at[:] = -np.inf
            return tool.copy()
        beyond = (np.linalg.norm(places - self._start, axis=1) - self._radius).clip(min=0)
        costs = _TRAVEL * (np.linalg.norm(places - tool, axis=1) / 4 + beyond) / self._scale
        utility = (
            regression.uncertainty(features) + _EXPLOITATION * features @ regression.vector - costs
        )
        place = places[np.where(open_, utility, -np.inf).argmax()].astype(float)
        point = self._in_ball(place)
        self._tried_at[np.linalg.norm(places - place, axis=1) < self._scale * _NEAR] = self._now
        return point

    def _best_by_ucb(
        self, best: np.ndarray, positions: np.ndarray, rewards: np.ndarray
    ) -> np.ndarray | None:
        """The point whose upper confidence bound exceeds the best of these scores, if any."""
        ordinary, min_improvement = rewards >= 0, _MIN_IMPROVEMENT
        if np.median(rewards[ordinary]) < _SKEWED:  # as at the foot of a hill
            logs = np.log(rewards.clip(min=0) + rewards[rewards > 0].min())
            rewards = np.where(ordinary, (logs - logs.min()) / np.ptp(logs), rewards)
            min_improvement /= np.ptp(logs)
        fit = LocalFit(positions, rewards)

        # A score from beyond these would not enter the next fit, which would send the tool again.
        reach = np.linalg.norm(positions - best, axis=1).max()
        reach = reach if len(positions) == NEIGHBOURS else np.inf

        def upper_bound(points: np.ndarray) -> np.ndarray:
            allowed = self._may_target(points) & (np.linalg.norm(points - best, axis=1) < reach)
            return np.where(allowed, fit.upper_bound(points), -np.inf)

        best = self._workspace.pull_in(best)
        point, height = ascend(upper_bound, best, self._workspace)
        if height <= 1 + min_improvement:
            # A fit to few scores may be sure and wrong, so a peak must be scored from every side.
            step = min(self._scale * _POLL, reach)
            sides = self._workspace.pull_in(best + step * _SIDES)
            sides = sides[self._may_target(sides)]
            sides = sides[_is_clear(sides, positions, 0.7 * step)]
            if not len(sides):
                return None
            point = sides[fit.upper_bound(sides).argmax()]
        self._past_targets = np.vstack([self._past_targets[-NEIGHBOURS:], self._in_ball(point)])
        return self._past_targets[-1]

    def _may_target(self, points: np.ndarray) -> np.ndarray:
        """Whether each point is free, and has been no target before."""
        allowed = _is_clear(points, self._unreachable, self._scale * _NEAR / 2)
        allowed &= _is_clear(points, self._past_targets, 2 * self._scale * _ARRIVED)
        return allowed & self.is_free(points) if self.is_free else allowed

    def _in_ball(self, point: np.ndarray) -> np.ndarray:
        excess = max(1.0, math.dist(point, self._start) / self._radius)
        return self._workspace.pull_in(self._start + (point - self._start) / excess)

    def _final_setpoint(self, best: np.ndarray, regression: ScoreRegression) -> Setpoint:
        inference, weights = self._inference, regression.vector
        vector = inference.padded(weights[None])
        return Setpoint(
            vector=vector,
            latent=inference.latent(vector),
            reward=lambda points: inference.backward(points) @ weights,
            reference_rewards=inference.features @ weights,
            points=best[None],
            max_speed=MAX_SPEED,
            remark=_REMARK,
        )


def _best_place(positions: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """The position of the highest score. Of several, the most central."""
    tied = positions[rewards == rewards.max()]
    return tied[np.linalg.norm(tied - tied.mean(0), axis=1).argmin()]


def _is_clear(points: np.ndarray, others: np.ndarray, gap: float) -> np.ndarray:
    """Whether each of `points` is farther than `gap` from all of `others`."""
    return np.asarray((squared_distances(points, others) > gap**2).all(1))


def _is_coherent(rewards: np.ndarray) -> bool:
    """Whether scores, in the order of their arrival, vary with the place and not at random."""
    if len(rewards) < _FEWEST or rewards.min() == rewards.max():
        return False
    return bool(np.mean(np.diff(rewards) ** 2) < 2 * (1 - _COHERENT) * rewards.var())
