"""Reward inference: from rewards to task vectors, for training and the runtime alike.

The vectors here keep the reward's units, so that sums of rewards are sums of vectors:
r(x) ≈ r̄ + B(x)·w. The task vector z is w at unit length.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from zs_robot.arrays import LEAST_EXPONENT, Array, norm
from zs_robot.reaching.model.backward import (
    ORIENTATION_FEATURES,
    TURN_WEIGHT,
    Backward,
    orientation_features,
)
from zs_robot.reaching.model.networks import Latent

_CONE_TIP = 0.3  # m; a goal's reward falls linearly within this distance, more slowly beyond
_CONE_RANGE = math.log(1 + 1.7 / _CONE_TIP)  # so that it spans about 1 across a workspace
_LEAST_CONE = 0.3  # of a goal's cone: how fast a reward should fall, and the most that is added
_SLACK = 0.05  # of a reward's range, by which it may fall less than that
_LEAD = 1.0  # standard deviations of a reward, by which its peak must top distant places
_FORBIDDEN = -0.5  # of a reward's range: lower rewards mark a keep-out
# z has unit length, so a keep-out at its true depth would leave nothing of it for the goal.
_KEEP_OUT_DEPTH = 6.0  # of a reward's range
_KEEP_OUT_BLUR = 0.1  # of the reach: about the finest detail that B holds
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
    """Regression of rewards on B over the reference states: w = Cov(B)⁻¹ E_ρ[(r − r̄) B].

    With `piece`, a batch's values at the references are worked on so many rows at a time, which
    keeps them in a CPU's cache.
    """

    def __init__(self, backward: Backward, piece: int | None = None) -> None:
        self._piece = piece
        self.backward, backend = backward, backward.backend
        self.references = backward.references
        self._xp, self._product = backend.xp, backend.product
        self._ridge = backend.asarray(1e-9 * np.eye(3))  # on a floor, B has no slope in z
        self._lifted = lifted(self.references, backend.xp) @ backend.asarray(_TO_DISTANCES)
        self._columns = backend.xp.stack([self.references[:, axis] for axis in range(3)])
        extents = backend.xp.amax(abs(self.references), 0)
        self._blur = _KEEP_OUT_BLUR * extents[:2].max()
        self._flat = 1e6 * backend.xp.diag(extents == 0)  # nor any curvature that counts
        self.features, self._precision, self._regressor = self._statistics()

    def refresh(self) -> None:
        """Recompute B's statistics in place, while B is being trained."""
        self.features[:], self._precision[:], self._regressor[:] = self._statistics()

    def in_pieces(self, function: Callable[..., Array], *batches: Array) -> Array:
        """`function(*batches)`, for a function that treats each row on its own."""
        if self._piece is None:
            return function(*batches)
        pieces = (slice(row, row + self._piece) for row in range(0, len(batches[0]), self._piece))
        return self._xp.concatenate([function(*(x[rows] for x in batches)) for rows in pieces])

    def squared_distances(self, points: Array) -> Array:
        """Squared distances (n, m) from points (n, 3) to the references. They may round below 0."""
        return self._product(lifted(points, self._xp), self._lifted.T)

    def goal_rewards(self, goal: np.ndarray) -> np.ndarray:
        """The `goal_reward` (m,) of a goal (3,) at the references, on NumPy."""
        offsets = self._columns - goal[:, None].astype(np.float32)
        return goal_reward(np.sqrt((offsets * offsets).sum(0)), np)

    def from_rewards(self, rewards: Array) -> Array:
        """Vectors w (n, d) for rewards (n, m) given at the reference states."""
        return self.padded(self._regress(rewards))

    def from_goals(self, goals: Array, orientations: Array | None = None) -> Array:
        """Vectors w (n, d) for goals (n, 3), perhaps with the tool's axes (n, 3, 3) there.

        B(g) itself stands for a reward with side lobes, where a policy would settle. So this
        regresses a cone around g instead, under the constraint that the fit is level at g.
        An axis whose column is zero is left free.
        """
        (levelled,) = self._levelled([self.in_pieces(self._cones, goals)], goals)
        if orientations is None:
            return self.padded(levelled)
        return self._xp.concatenate([levelled, self._turns(orientations)], -1)

    def from_task(
        self,
        best: np.ndarray,
        rewards: np.ndarray | None = None,
        orientation: np.ndarray | None = None,
        forbidden: np.ndarray | None = None,
    ) -> np.ndarray:
        """The vector w (1, d) for a reward whose best pose is known, on NumPy.

        Args:
            best: (3,) the best position, which becomes the peak of B·w.
            rewards: (m,) the reward at the references, in units of its range, with penalties
                below 0. None stands for a goal's cone.
            orientation: the tool's best axes (3, 3), or only its z axis (3,), if they matter.
            forbidden: (k, 3) points inside keep-outs, which may lie between the references.
        """
        goal = best[None].astype(np.float32)
        cone = self.goal_rewards(best)
        rewards = cone if rewards is None else rewards
        inside = rewards < _FORBIDDEN
        vector = self.from_rewards(np.where(inside, cone, rewards)[None].astype(np.float32))
        points = np.vstack([self.references[inside], *([] if forbidden is None else [forbidden])])
        if len(points):
            clearances, _ = KDTree(points, balanced_tree=False).query(
                self.references, eps=0.1, distance_upper_bound=4 * self._blur
            )
            vector += self.from_keep_outs(clearances[None].astype(np.float32), goal)
        if orientation is not None:
            axes = orientation if orientation.ndim == 2 else np.outer(orientation, [0, 0, 1])
            vector[:, -ORIENTATION_FEATURES:] = self._turns(axes[None].astype(np.float32))
        return self.peaked_at(vector, goal)

    def from_keep_outs(self, clearances: Array, goals: Array) -> Array:
        """Vectors w (n, d) for keep-outs, from each reference's distance (n, m) to them in metres.

        Each becomes a smooth dip of a fixed depth, wide enough for B. It fades out at the goal.
        """
        exponents = [clearances**2, self.squared_distances(goals) / 2]
        near_zone, near_goal = (
            self._xp.exp((x * (-0.5 / self._blur**2)).clip(min=LEAST_EXPONENT)) for x in exponents
        )
        return _KEEP_OUT_DEPTH * self.from_rewards(near_zone * (near_goal - 1))

    def peaked_at(self, vectors: Array, goals: Array, plain: Array | None = None) -> Array:
        """Vectors (n, d), corrected so that B·w is highest exactly at `goals` (n, 3).

        B blurs a reward, which shifts its peak and adds side lobes. So each vector is levelled at
        its goal. It gains some of the goal's cone where it falls away too little, and then as much
        of B(g), B's sharpest bump, as lifts the goal clear of every other place.
        `plain` is `from_goals(goals)`, if the caller has it.
        """
        xp, backward, at_goals = self._xp, self.backward, self.backward(goals)
        cones = self._cones(goals) if plain is None else plain[:, :-ORIENTATION_FEATURES]
        parts = [vectors[:, :-ORIENTATION_FEATURES], cones, at_goals]
        own, cones, bumps = self._levelled(parts, goals)
        shares = self.in_pieces(self._corrections, at_goals, own, cones, bumps)
        own, lift = own + shares[:, :1] * cones, shares[:, 1:]

        def convexity(part: Array) -> Array:
            _, curvature = backward.derivatives(goals, backward.heights(self.padded(part)))
            return backward.backend.top_eigenvalue(curvature - self._flat)

        bend = convexity(own - cones) / (-convexity(bumps)).clip(min=1)
        own = own + xp.maximum(lift, bend).clip(min=0) * bumps
        return xp.concatenate([own, vectors[:, -ORIENTATION_FEATURES:]], -1)

    def padded(self, vectors: Array) -> Array:
        """Vectors over B's features of position, with zeros for those of orientation."""
        return self._xp.concatenate([vectors, *[0 * vectors[:, :1]] * ORIENTATION_FEATURES], -1)

    def reconstruct(self, vectors: Array) -> Array:
        """The centred rewards (n, m) that vectors (n, d) stand for, at the references."""
        return self._product(vectors[:, :-ORIENTATION_FEATURES], self.features.T)

    def latent(self, vectors: Array) -> Latent:
        """Scale vectors (n, d) to task vectors, and find the peak of each one's reward."""
        task_vectors = vectors / norm(vectors)
        rows = self.in_pieces(lambda piece: self.reconstruct(piece).argmax(-1), task_vectors)
        start = self.references[rows]
        return latent_at(self.backward.climb(start, task_vectors), task_vectors, self.backward)

    def _corrections(self, at_goals: Array, own: Array, cones: Array, bumps: Array) -> Array:
        """The shares (n, 2) of its cone and of its bump that `peaked_at` adds to each vector."""
        xp, parts = self._xp, self._xp.stack([own, cones, bumps])
        drops = self._product(-parts, self.features.T)
        drops += (at_goals * parts).sum(-1)[..., None]
        own_drops, cone_drops, bump_drops = drops
        least = xp.amin((own_drops + _SLACK) / (cone_drops.clip(min=0) + _SLACK), -1)[:, None]
        share = (_LEAST_CONE - least).clip(min=0, max=_LEAST_CONE)
        lacks = xp.minimum(cone_drops, _LEAD * norm(own + share * cones))
        lacks -= own_drops
        lacks -= share * cone_drops
        lacks /= bump_drops.clip(min=1)
        return xp.concatenate([share, xp.amax(lacks, -1)[:, None]], -1)

    def _turns(self, orientations: Array) -> Array:
        """The part (n, 9) of w that asks for the tool's axes (n, 3, 3)."""
        return orientation_features(orientations) * self.backward.turn_weight / 3

    def _cones(self, goals: Array) -> Array:
        """The regression of `goal_reward`, less a constant that regression would drop."""
        distances = self._xp.sqrt(abs(self.squared_distances(goals)))
        return self._product(self._xp.log(distances + _CONE_TIP), self._regressor) / -_CONE_RANGE

    def _levelled(self, batches: list[Array], goals: Array) -> list[Array]:
        """For each batch of vectors, the nearest ones whose B·w has no slope at `goals`."""
        slopes, solve = self.backward.slopes(goals), self.backward.backend.solve
        directions = self._product(slopes, self._precision)
        gram = slopes @ directions.swapaxes(1, 2) + self._ridge
        return [
            w - (solve(gram, slopes @ w[..., None]).swapaxes(1, 2) @ directions)[:, 0]
            for w in batches
        ]

    def _regress(self, rewards: Array) -> Array:
        return self._product(rewards - rewards.mean(-1)[:, None], self._regressor)

    def _statistics(self) -> tuple[Array, Array, Array]:
        features = self.backward(self.references)
        precision = self._xp.linalg.inv(features.T @ features)
        regressor = features @ precision
        return features, precision, regressor - regressor.mean(0)


def latent_at(peaks: Array, task_vectors: Array, backward: Backward) -> Latent:
    """The latent of task vectors (n, d) whose rewards are known to peak at `peaks` (n, 3)."""
    axes = task_vectors[:, -ORIENTATION_FEATURES:].reshape(-1, 3, 3)
    axes = axes / norm(axes[..., 2])[..., None]  # whatever asks for an axis asks for this one
    features = [backward(peaks), orientation_features(axes)]
    return Latent(task_vectors, peaks, backward.backend.xp.concatenate(features, -1))
