"""B: features of the task space. A task vector z stands for the reward B(x)·z."""

from collections.abc import Mapping

import numpy as np

from zs_robot.arrays import Array, Backend, norm, squared_distances

ORIENTATION_FEATURES = 9
_NEWTON_STEPS = 6
_TRUST_RADIUS = 0.3  # of the dictionary's width


def orientation_features(orientations: Array) -> Array:
    """The last nine features of B, (n, 9), for rotation matrices (n, 3, 3).

    A rotation's entries are already the slowest modes of turning, and orthogonal.
    """
    return 3**0.5 * orientations.reshape(-1, ORIENTATION_FEATURES)


class Backward:
    """B's features of position, φ(x)A: a learned mix A of a fixed dictionary φ of Gaussian bumps.

    `weights` holds `backward.centres` (k, 3), `backward.width` (), `backward.mix` (k, d), and
    `references` (m, 3): tool positions from the data, spread evenly, which stand for ρ.
    """

    def __init__(self, weights: Mapping[str, Array], backend: Backend) -> None:
        self.backend = backend
        self.references = weights["references"]
        self._centres = weights["backward.centres"]
        self._width = weights["backward.width"]
        self._mix = weights["backward.mix"]
        self.dimension = self._mix.shape[1]

    def __call__(self, points: Array) -> Array:
        """B at points (n, 3), as (n, d)."""
        return self.dictionary(points) @ self._mix

    def dictionary(self, points: Array) -> Array:
        """φ at points (n, 3), as (n, k)."""
        exponent = squared_distances(points, self._centres) * (-0.5 / self._width**2)
        return self.backend.xp.exp(exponent.clip(min=-30))  # denormal numbers are slow

    def rewards(self, points: Array, task_vectors: Array) -> Array:
        """B·z (n, p) at points (n, p, 3), of which each row has its own z (n, d)."""
        bumps = self.dictionary(points.reshape(-1, 3)).reshape(*points.shape[:2], -1)
        heights = task_vectors[:, :-ORIENTATION_FEATURES] @ self._mix.T
        return (bumps @ heights[..., None])[..., 0]

    def slopes(self, points: Array) -> Array:
        """∂B/∂x at points (n, 3), as (n, 3, d)."""
        return (self._offsets(points) * self.dictionary(points)[:, None]) @ self._mix

    def climb(self, points: Array, task_vectors: Array) -> Array:
        """The local maximum of B(x)·z from each of points (n, 3), by damped Newton steps."""
        xp = self.backend.xp
        identity = self.backend.asarray(np.eye(3))
        lowest, highest = xp.amin(self.references, 0), xp.amax(self.references, 0)
        heights = task_vectors[:, :-ORIENTATION_FEATURES] @ self._mix.T
        for _ in range(_NEWTON_STEPS):
            offsets = self._offsets(points)
            terms = (self.dictionary(points) * heights)[:, None]
            slope = (offsets * terms).sum(-1)
            curvature = (offsets * terms) @ offsets.swapaxes(1, 2)
            curvature = curvature - identity * terms.sum(-1)[..., None] / self._width**2
            convexity = xp.linalg.eigvalsh(curvature)[:, -1:].clip(min=0)
            damping = convexity + norm(slope) / (_TRUST_RADIUS * self._width) + 1e-3
            step = xp.linalg.solve(damping[..., None] * identity - curvature, slope[..., None])
            points = (points + step[..., 0]).clip(lowest, highest)
        return points

    def _offsets(self, points: Array) -> Array:
        return (self._centres.T - points[..., None]) / self._width**2
