"""Reward inference: from rewards to task vectors, for training and the runtime alike.

The vectors here keep the reward's units, so that sums of rewards are sums of vectors:
r(x) ≈ r̄ + B(x)·w. The task vector z is w at unit length.
"""

import math

import numpy as np

from zs_robot.arrays import Array, norm
from zs_robot.reaching.model.backward import (
    ORIENTATION_FEATURES,
    TURN_WEIGHT,
    Backward,
    orientation_features,
)
from zs_robot.reaching.model.networks import Latent

_CONE_TIP = 0.3  # m; a goal's reward falls linearly within this distance, more slowly beyond
_CONE_RANGE = math.log(1 + 1.7 / _CONE_TIP)  # so that it spans about 1 across a workspace
# ‖p − o‖² = lifted(o) · this · lifted(p)
_TO_DISTANCES = np.diag([-2.0, -2, -2, 1, 1])[[0, 1, 2, 4, 3]]


def goal_reward(distances: Array, xp: Array) -> Array:
    """The reward of a goal at `distances` in metres: a cone, with 1 at its tip."""
    return 1 - xp.log(1 + distances / _CONE_TIP) / _CONE_RANGE


def orientation_reward(orientations: Array, goal: Array) -> Array:
    """The orientation term (n,) of a pose's reward: 0 at `goal`, falling with the cosine."""
    return TURN_WEIGHT * ((orientations * goal).sum((-2, -1)) - 3)


def lifted(points: Array, xp: Array) -> Array:
    """The features x, ‖x‖² and 1 of points, as (n, 5). Squared distances are linear in them."""
    squares = (points * points).sum(-1, keepdims=True)
    return xp.concatenate([points, squares, 0 * squares + 1], -1)


class Inference:
    """Regression of rewards on B over the reference states: w = Cov(B)⁻¹ E_ρ[(r − r̄) B]."""

    def __init__(self, backward: Backward) -> None:
        self.backward, backend = backward, backward.backend
        self.references = backward.references
        self._xp, self._product = backend.xp, backend.product
        self._ridge = backend.asarray(1e-9 * np.eye(3))  # on a floor, B has no slope in z
        self._lifted = lifted(self.references, backend.xp) @ backend.asarray(_TO_DISTANCES)
        self.features, self._precision, self._regressor = self._statistics()

    def refresh(self) -> None:
        """Recompute B's statistics in place, while B is being trained."""
        self.features[:], self._precision[:], self._regressor[:] = self._statistics()

    def squared_distances(self, points: Array) -> Array:
        """Squared distances (n, m) from points (n, 3) to the references. They may round below 0."""
        return self._product(lifted(points, self._xp), self._lifted.T)

    def from_rewards(self, rewards: Array) -> Array:
        """Vectors w (n, d) for rewards (n, m) given at the reference states."""
        return self.padded(self._regress(rewards))

    def from_goals(self, goals: Array, orientations: Array | None = None) -> Array:
        """Vectors w (n, d) for goals (n, 3), perhaps with orientations (n, 3, 3).

        B(g) itself stands for a reward with side lobes, where a policy would settle. So this
        regresses a cone around g instead, under the constraint that the fit is level at g.
        """
        xp = self._xp
        distances = xp.sqrt(abs(self.squared_distances(goals)))
        # This is `goal_reward`, less a constant that regression would drop.
        cone = (
            self._product(xp.log(distances + _CONE_TIP), self._regressor)[..., None] / -_CONE_RANGE
        )
        slopes = self.backward.slopes(goals)
        directions = self._product(slopes, self._precision).swapaxes(1, 2)
        pushes = self.backward.backend.solve(slopes @ directions + self._ridge, slopes @ cone)
        levelled = (cone - directions @ pushes)[..., 0]
        if orientations is None:
            return self.padded(levelled)
        turns = orientation_features(orientations) * self.backward.turn_weight / 3
        return xp.concatenate([levelled, turns], -1)

    def padded(self, vectors: Array) -> Array:
        """Vectors over B's features of position, with zeros for those of orientation."""
        zeros = self._xp.concatenate([0 * vectors[:, :1]] * ORIENTATION_FEATURES, -1)
        return self._xp.concatenate([vectors, zeros], -1)

    def reconstruct(self, vectors: Array) -> Array:
        """The centred rewards (n, m) that vectors (n, d) stand for, at the references."""
        return self._product(vectors[:, :-ORIENTATION_FEATURES], self.features.T)

    def latent(self, vectors: Array) -> Latent:
        """Scale vectors (n, d) to task vectors, and find the peak of each one's reward."""
        task_vectors = vectors / norm(vectors)
        start = self.references[self.reconstruct(task_vectors).argmax(-1)]
        return latent_at(self.backward.climb(start, task_vectors), task_vectors, self.backward)

    def _regress(self, rewards: Array) -> Array:
        return self._product(rewards - rewards.mean(-1)[:, None], self._regressor)

    def _statistics(self) -> tuple[Array, Array, Array]:
        features = self.backward(self.references)
        precision = self._xp.linalg.inv(features.T @ features)
        regressor = features @ precision
        return features, precision, regressor - regressor.mean(0)


def latent_at(peaks: Array, task_vectors: Array, backward: Backward) -> Latent:
    """The latent of task vectors (n, d) whose rewards are known to peak at `peaks` (n, 3)."""
    turn = task_vectors[:, -ORIENTATION_FEATURES:]
    features = [backward(peaks), 3 * turn / norm(turn)]
    return Latent(task_vectors, peaks, backward.backend.xp.concatenate(features, -1))
