"""B: features of the task space. A task vector z stands for the reward B(x)·z."""

from collections.abc import Mapping

import numpy as np

from zs_robot.arrays import Array, Backend, norm

ORIENTATION_FEATURES = 9
TURN_WEIGHT = 0.1
"""A pose's reward loses this much for each radian squared."""
_NEWTON_STEPS = 6
_TRUST_RADIUS = 0.3  # of the dictionary's width


def orientation_features(orientations: Array) -> Array:
    """The last nine features of B, (n, 9), for rotation matrices (n, 3, 3).

    A rotation's entries are orthogonal, and are the first Laplacian eigenfunctions on SO(3).
    """
    return 3**0.5 * orientations.reshape(-1, ORIENTATION_FEATURES)


class Backward:
    """B's features of position, φ(x)A: a learned mix A of a fixed dictionary φ of Gaussian RBFs.

    `weights` holds `backward.centres` (k, 3), `backward.width` (), `backward.mix` (k, d), and
    `references` (m, 3): tool positions from the data, spread evenly, which stand for ρ.
    """

    def __init__(
        self, weights: Mapping[str, Array], backend: Backend, turn_weight: float = TURN_WEIGHT
    ) -> None:
        self.turn_weight = turn_weight
        self.backend, xp = backend, backend.xp
        self.references = weights["references"]
        centres = self.centres = weights["backward.centres"]
        self._width = weights["backward.width"]
        self._mix = weights["backward.mix"]
        self._bounds = xp.amin(self.references, 0), xp.amax(self.references, 0)
        self.dimension = self._mix.shape[1]
        self._columns = xp.stack([centres[:, axis] for axis in range(3)])  # a contiguous transpose
        self._identity = backend.asarray(np.eye(3))
        # −‖x − c‖² / 2w² is linear in x and ‖x‖².
        ones, sharpness = xp.ones_like(centres[:, :1]), -0.5 / self._width**2
        self._rbf_weight = sharpness * xp.concatenate([-2 * centres, ones], -1)
        self._rbf_bias = sharpness * (centres * centres).sum(-1)
        squares = (centres[:, :, None] * centres[:, None]).reshape(-1, 9)
        self._powers = xp.concatenate([ones, centres, squares], -1)

    def __call__(self, points: Array) -> Array:
        """B at points (n, 3), as (n, d)."""
        return self.backend.product(self.dictionary(points), self._mix)

    def dictionary(self, points: Array) -> Array:
        """φ at points (n, 3), as (n, k)."""
        squares = (points * points).sum(-1, keepdims=True)
        lifted = self.backend.xp.concatenate([points, squares], -1)
        return self.backend.rbf_layer(lifted, self._rbf_weight, self._rbf_bias)

    def slopes(self, points: Array) -> Array:
        """∂B/∂x at points (n, 3), as (n, 3, d)."""
        pulls = (self._columns - points[..., None]) * self.dictionary(points)[:, None]
        return self.backend.product(pulls, self._mix) / self._width**2

    def climb(self, points: Array, task_vectors: Array) -> Array:
        """The local maximum of B(x)·z from each of points (n, 3), by damped Newton steps."""
        heights = self.heights(task_vectors)
        for _ in range(_NEWTON_STEPS):
            slope, curvature = self.derivatives(points, heights)
            convexity = self.backend.top_eigenvalue(curvature).clip(min=0)
            points = self.newton_step(points, slope, curvature, convexity)
        return points

    def newton_step(
        self, points: Array, slope: Array, curvature: Array, convexity: Array = 0.0
    ) -> Array:
        """Points (n, 3) one damped step uphill. `convexity` (n, 1) bounds the upward curvature."""
        damping = convexity + norm(slope) / (_TRUST_RADIUS * self._width) + 1e-3
        step = self.backend.solve(damping[..., None] * self._identity - curvature, slope[..., None])
        return (points + step[..., 0]).clip(*self._bounds)

    def heights(self, task_vectors: Array) -> Array:
        """The coefficient (n, k) of each RBF in B·z."""
        return self.backend.product(task_vectors[:, :-ORIENTATION_FEATURES], self._mix.T)

    def derivatives(self, points: Array, heights: Array) -> tuple[Array, Array]:
        """The slope (n, 3) and curvature (n, 3, 3) of B·z, by the moments of the centres."""
        moments = self.backend.product(self.dictionary(points) * heights, self._powers)
        total, first, second = moments[:, :1], moments[:, 1:4], moments[:, 4:].reshape(-1, 3, 3)
        pull = first - total * points
        spread = second - points[..., None] * pull[:, None] - first[..., None] * points[:, None]
        curvature = spread / self._width**2 - total[..., None] * self._identity
        return pull / self._width**2, curvature / self._width**2
