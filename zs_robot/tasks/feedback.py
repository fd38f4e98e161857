"""A reward that is known only where the tool has been."""

import dataclasses

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.workspace import Workspace
from zs_robot.tasks.aims import aim_at_point
from zs_robot.tasks.inference import Inference
from zs_robot.tasks.local_fit import NEIGHBOURS, LocalFit
from zs_robot.tasks.objective import Aim, Objective
from zs_robot.tasks.scorebook import Scorebook
from zs_robot.tasks.search import ascend

_CANDIDATES = 800
_SMOOTH_MODES = 24  # B's features run from broad to fine, and the fine are thought less likely
_NOISE = 0.3  # variance, of the prior's; it stands for what B cannot represent too
_UNCERTAIN = 0.5  # share of the prior variance above which a place is worth a look
_PROMISE, _TRAVEL = 0.3, 0.25  # worth of a whole range of expected reward; cost of a metre
_PERIOD = 0.1  # s between estimates, at least
_PATIENCE = 3.0  # s for the way to one place
_COMMITMENT = 10.0  # s for the way to the best place, which may need a detour
_RETRY = 300.0  # s before a place is sought again
_NEAR = 0.12  # m, for an arm of full size
_WORTHWHILE = 0.01  # of the range: a smaller hope does not move the tool


class FeedbackObjective(Objective):
    """A running Bayesian regression of the scores on B. It explores while that is uncertain."""

    def __init__(
        self, inference: Inference, workspace: Workspace, tool: np.ndarray, reward: float
    ) -> None:
        self._inference, self._workspace = inference, workspace
        self._near, self._travel = workspace.scale * _NEAR, _TRAVEL / workspace.scale
        rows = np.flatnonzero(workspace.contains(inference.references))[:_CANDIDATES]
        if not len(rows):
            raise InputError("the workspace's box is too small to search by feedback")
        self._places, self._place_features = inference.references[rows], inference.features[rows]
        self._tried_at = np.full(len(rows), -np.inf)
        prior = np.exp(-np.arange(inference.backward.dimension, dtype=np.float32) / _SMOOTH_MODES)
        self._prior = prior / prior.sum()
        self._book = Scorebook()
        self._now = self._estimated_at = self._committed_until = 0.0
        self._place: int | None = None
        self.score(tool, reward)
        super().__init__(self._estimate(tool))

    def score(self, tool: np.ndarray, reward: float) -> None:
        """Take in the reward of the position `tool`."""
        if self._book.enter(tool, reward):
            self._tried_at[:] = -np.inf
        self._news = True

    def advance(self, tool: np.ndarray, lag: float, period: float) -> None:
        """Think again, if there are new scores."""
        self._now += period
        if self._news and self._now - self._estimated_at >= 0.9 * _PERIOD:
            self.aim = self._estimate(tool)

    def same_as(self, other: Objective) -> bool:
        """Never: each is a history of its own."""
        return False

    def _estimate(self, tool: np.ndarray) -> Aim:
        self._news, self._estimated_at = False, self._now
        positions, rewards, weights = self._book.read()
        features = self._inference.backward(positions.astype(np.float32))
        weighted = features.T * (weights / _NOISE).astype(np.float32)
        doubt = np.linalg.inv(np.diag(1 / self._prior) + weighted @ features)
        centred = (rewards - np.median(rewards)).astype(np.float32)
        vector = doubt @ weighted @ centred
        misfit = np.var(centred - features @ vector) / (np.var(centred) or 1.0)
        self.explained_variance = max(0.0, 1 - float(misfit)) if centred.any() else 0.0
        places = self._place_features
        variances = ((places @ doubt) * places).sum(1) / (places**2 @ self._prior)
        variances[self._tried_at > self._now - _RETRY] = 0  # the arm may not get there
        if rewards.max() == 0 or variances.max() > _UNCERTAIN:
            return self._explore(tool, variances, places @ vector)
        explored, self._place = self._place is not None, None
        if not explored and self._now < self._committed_until and self._far_from_aim(tool):
            return self.aim  # a target that kept moving would hide a dead end from the guide
        self._committed_until = self._now + _COMMITMENT
        return self._exploit(positions, rewards, vector)

    def _far_from_aim(self, tool: np.ndarray) -> bool:
        return bool(np.linalg.norm(self.aim.points[0] - tool) > self._near)

    def _explore(self, tool: np.ndarray, variances: np.ndarray, expected: np.ndarray) -> Aim:
        distances = np.linalg.norm(self._places - tool, axis=1)
        if self._place is not None:
            overdue = self._now - self._tried_at[self._place] > _PATIENCE
            if distances[self._place] > self._near and not overdue:
                return self.aim
        if not variances.any():  # all has been tried, and all scored alike
            self._tried_at[:] = -np.inf
        open_ = variances >= min(_UNCERTAIN, 0.8 * variances.max())
        worth = np.where(open_, variances + _PROMISE * expected - self._travel * distances, -np.inf)
        self._place = int(worth.argmax())
        point = self._places[self._place].astype(float)
        self._tried_at[np.linalg.norm(self._places - point, axis=1) < self._near] = self._now
        aim = aim_at_point(point, self._inference)
        return dataclasses.replace(aim, goal=None, activity="exploring")

    def _exploit(self, positions: np.ndarray, rewards: np.ndarray, mix: np.ndarray) -> Aim:
        """B blurs, so the best point is sought with a finer fit, hopefully, near the best score."""
        best = self._workspace.pull_in(positions[rewards.argmax()])
        rows = np.linalg.norm(positions - best, axis=1).argsort()[:NEIGHBOURS]
        fit = LocalFit(positions[rows], rewards[rows])
        point, hope = ascend(fit.hopeful, best, self._workspace)
        done = hope <= rewards.max() + _WORTHWHILE
        vector = self._inference.padded(mix[None])
        return Aim(
            vector=vector,
            latent=self._inference.latent(vector),
            reward=lambda points: self._inference.backward(points) @ mix,
            reference_rewards=self._inference.features @ mix,
            points=(best if done else point)[None],
            activity="" if done else "refining",
        )
