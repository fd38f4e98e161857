"""Rewards to task vectors, for training and the runtime alike.

The vectors here keep the reward's units, so that sums of rewards are sums of vectors:
r(x) ≈ r̄ + B(x)·w. The task vector z is w at unit length.
"""

import math

import numpy as np

from zs_robot.arrays import Array, norm, squared_distances
from zs_robot.model.backward import ORIENTATION_FEATURES, Backward, orientation_features
from zs_robot.model.networks import Latent

_CONE_TIP = 0.3  # m; a goal's reward falls linearly within this distance, more slowly beyond
_CONE_RANGE = math.log(1 + 1.7 / _CONE_TIP)  # so that it spans about 1 across a workspace
_TURN_WEIGHT = 0.1  # a pose's reward loses this much for each radian squared


def goal_reward(distances: Array, xp: Array) -> Array:
    """The reward that a goal stands for: a cone, with 1 at its tip."""
    return 1 - xp.log(1 + distances / _CONE_TIP) / _CONE_RANGE


def orientation_reward(orientations: Array, goal: Array) -> Array:
    """What a pose adds to that, (n,): 0 at `goal`, falling with the cosine of the angle."""
    return _TURN_WEIGHT * ((orientations * goal).sum((-2, -1)) - 3)


class Inference:
    """w = Cov(B)⁻¹ E_ρ[(r − r̄) B], over the model's reference states."""

    def __init__(self, backward: Backward) -> None:
        self.backward = backward
        self.references = backward.references
        self.features = backward(self.references)
        self._xp = backward.backend.xp
        self._precision = self._xp.linalg.inv(self.features.T @ self.features)
        self._ridge = backward.backend.asarray(1e-9 * np.eye(3))  # on a floor, B has no slope in z
        self._regressor = self.features @ self._precision

    def from_rewards(self, rewards: Array) -> Array:
        """Vectors w (n, d) for rewards (n, m) given at the reference states."""
        return self.padded(self._regress(rewards))

    def from_goals(self, goals: Array, orientations: Array | None = None) -> Array:
        """Vectors w (n, d) for goals (n, 3), perhaps with orientations (n, 3, 3).

        B(g) itself stands for a reward with side lobes, where a policy would settle. So this
        regresses a cone around g instead, under the constraint that the fit is level at g.
        """
        xp = self._xp
        distances = squared_distances(goals, self.references).clip(min=0) ** 0.5
        cone = self._regress(goal_reward(distances, xp))[..., None]
        slopes = self.backward.slopes(goals)
        directions = (slopes @ self._precision).swapaxes(1, 2)
        pushes = xp.linalg.solve(slopes @ directions + self._ridge, slopes @ cone)
        levelled = (cone - directions @ pushes)[..., 0]
        if orientations is None:
            return self.padded(levelled)
        return xp.concatenate([levelled, orientation_features(orientations) * _TURN_WEIGHT / 3], -1)

    def padded(self, vectors: Array) -> Array:
        """Vectors over B's features of position, with zeros for those of orientation."""
        zeros = 0 * vectors[:, [0] * ORIENTATION_FEATURES]
        return self._xp.concatenate([vectors, zeros], -1)

    def understood(self, vectors: Array) -> Array:
        """The centred rewards (n, m) that vectors (n, d) stand for, at the references."""
        return vectors[:, :-ORIENTATION_FEATURES] @ self.features.T

    def latent(self, vectors: Array) -> Latent:
        """Scale vectors (n, d) to task vectors, and find the peak of each one's reward."""
        task_vectors = vectors / norm(vectors)
        start = self.references[self.understood(task_vectors).argmax(-1)]
        return latent_at(self.backward.climb(start, task_vectors), task_vectors, self.backward)

    def _regress(self, rewards: Array) -> Array:
        return (rewards - rewards.mean(-1)[:, None]) @ self._regressor


def latent_at(peaks: Array, task_vectors: Array, backward: Backward) -> Latent:
    """The latent of task vectors (n, d) whose rewards are known to peak at `peaks` (n, 3)."""
    turn = task_vectors[:, -ORIENTATION_FEATURES:]
    features = [backward(peaks), 3 * turn / norm(turn)]
    return Latent(task_vectors, peaks, backward.backend.xp.concatenate(features, -1))
