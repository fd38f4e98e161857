"""B, the backward embedding of the object's pose, and what can be read off B·z."""

from typing import NamedTuple

import numpy as np

from zs_robot.arrays import Array
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.namespaces import namespace_of

PLANE_MODES, HEIGHT_MODES, HARMONICS = 32, 16, 32
"""The cosines along each of x and y, those of the height, and the harmonics of the yaw."""
CELLS = (np.arange(64) + 0.5) / 64
"""The quantiles at which a map of the plane is sampled, along x and along y."""
PENALTY = 10.0
"""The depth of every penalised region in B·z. A cone loses about 2 over the whole area."""

_PADDING = 0.04  # m round the features' ranges, so that no peak merges with its mirror image
_LINE = (np.arange(1024) + 0.5) / 1024
_YAWS = 2 * np.pi * np.arange(1440) / 1440
_BLUR = 0.85  # of the shortest half wave
_NEWTON_STEPS = 4


class Tasks(NamedTuple):
    """What the networks are told of n task vectors. All of it is worked out from them."""

    peaks: Array
    """(n, 4) the object's x, y, z and yaw at which B·z is highest."""
    orders: Array
    """(n,) how often that peak recurs in a turn. It is 0 if B·z does not depend on the yaw."""
    maps: Array
    """(m, cells, cells) how far B·z lies below a cone round its peak, in units of `PENALTY`."""
    rows: Array
    """(n,) each task's index into `maps`, whose first is empty."""


class Backward:
    """B(pose): the slowest Laplacian eigenfunctions of the table's plane, the height and the yaw.

    ρ is uniform on a box a little larger than the features' ranges, and under it E[BBᵀ] = I.
    Its call, `rewards` and `read` take tensors too.
    """

    def __init__(self, robot: TabletopRobot) -> None:
        self.robot, self.scale = robot, robot.scale
        self.lower, self.upper = np.array([(f.lower, f.upper) for f in robot.features]).T
        padding = _PADDING * self.scale
        self._origin = self.lower[:3] - padding
        self._span = self.upper[:3] + padding - self._origin
        self.cells = self._origin[:2] + CELLS[:, None] * self._span[:2]
        """(cells, 2) the x and the y of each of `CELLS`, in metres."""
        self._cell_cosines = _cosines(CELLS, PLANE_MODES)
        self._line_cosines = _cosines(_LINE, HEIGHT_MODES + 1)[:, 1:]
        self._yaw_harmonics = _harmonics(_YAWS)

    def __call__(self, poses: Array) -> Array:
        """B (n, d) at poses (n, 4)."""
        along_x, along_y, height, yaw = self._factors(poses)
        return join(along_x[:, :, None] * along_y[:, None], height, yaw)

    def rewards(self, poses: Array, task_vectors: Array) -> Array:
        """B·z (n,) for poses (n, 4) and task vectors (n, d), at far less than the cost of B."""
        along_x, *factors = self._factors(poses)
        planes, *parts = _split(task_vectors)
        parts = [(along_x[:, None] @ planes)[:, 0], *parts]
        xp = namespace_of(poses)
        return xp.einsum("ni,ni->n", xp.hstack(factors), xp.hstack(parts))

    def maps(self, planes: np.ndarray) -> np.ndarray:
        """The maps (n, cells, cells) that coefficients of the plane's modes stand for."""
        return self._cell_cosines @ planes @ self._cell_cosines.T

    def read(self, maps: Array, rows: Array, points: Array) -> Array:
        """The values (n, k) of the maps at `rows` (n,), in the cells of points (n, k, 2)."""
        xp, gains = namespace_of(points), (len(CELLS) / self._span).tolist()
        x, y = (
            xp.asarray(
                (points[..., axis] - self._origin.item(axis)) * gains[axis], dtype=xp.int32
            ).clip(0, len(CELLS) - 1)
            for axis in (0, 1)
        )
        return maps[rows[:, None], x, y]

    def penalties(self, depths: np.ndarray) -> np.ndarray:
        """The coefficients of penalised regions, from maps (n, cells, cells) from 0 to 1.

        The edges are blurred, or the cosines would ripple beside them.
        """
        rates = np.pi * np.arange(PLANE_MODES) / PLANE_MODES
        blur = np.exp(-0.5 * (_BLUR * rates) ** 2, dtype="f")
        return PENALTY * self._project(depths) * np.outer(blur, blur)

    def plane_cones(self, points: np.ndarray, penalties: np.ndarray | float = 0.0) -> np.ndarray:
        """The coefficients of cones round points (n, 2), less those of `penalties`."""
        across, along = ((self.cells - points[:, None]) ** 2).astype(np.float32).transpose(2, 0, 1)
        distances = np.sqrt(across[:, :, None] + along[:, None]) / np.float32(self.scale)
        planes = self._project(_cone(distances)) - penalties
        (x, dx, _), (y, dy, _) = (_derivatives(q, PLANE_MODES) for q in self._quantiles(points).T)
        return _level(_level(planes, dx[:, :, None] * y[:, None]), x[:, :, None] * dy[:, None])

    def height_cones(self, heights: np.ndarray) -> np.ndarray:
        """The coefficients (n, modes) of cones round heights (n,)."""
        quantiles = (heights - self._origin[2]) / self._span[2]
        cones = _cone(np.abs(_LINE - quantiles[:, None]) * self._span[2] / self.scale)
        slopes = _derivatives(quantiles, HEIGHT_MODES + 1)[1][:, 1:]
        return _level(cones @ self._line_cosines / len(_LINE), slopes)

    def yaw_cones(self, yaws: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """The coefficients of cones round yaws (n,), which recur `orders` (n,) times in a turn."""
        angles = np.abs(nearest_turn(_YAWS - yaws[:, None], orders[:, None]))
        return (0.55 * np.exp(-angles / 0.12) - 0.3 * angles) @ self._yaw_harmonics / len(_YAWS)

    def describe(self, task_vector: np.ndarray) -> Tasks:
        """Read the peak of B·z and its penalised regions off one task vector (d,)."""
        (plane,), (height,), (yaw,) = _split(task_vector[None])
        point = self._origin[:2] + self._span[:2] * self._plane_peak(plane)
        level = self._origin[2] + self._span[2] * _LINE[(self._line_cosines @ height).argmax()]
        amplitudes = np.hypot(*yaw.reshape(2, HARMONICS))
        order = np.gcd.reduce(1 + np.flatnonzero(amplitudes > 1e-3))
        peak = [*point, level, _YAWS[(self._yaw_harmonics @ yaw).argmax()]]
        depths = self.maps(self.plane_cones(point[None]) - plane) / PENALTY
        maps = np.concatenate([0 * depths, depths])
        return Tasks(np.array([peak]), np.array([order]), maps, np.ones(1, int))

    def _factors(self, poses: Array) -> tuple[Array, ...]:
        """The cosines of x, of y and of the height, and the yaw's harmonics, each (n, modes)."""
        x, y, z = self._quantiles(poses[:, :3]).T
        height = _cosines(z, HEIGHT_MODES + 1)[:, 1:]
        return _cosines(x, PLANE_MODES), _cosines(y, PLANE_MODES), height, _harmonics(poses[:, 3])

    def _quantiles(self, points: Array) -> Array:
        """The places of points (..., 2 or 3) in ρ's box, from 0 to 1."""
        axes, constant = points.shape[-1], namespace_of(points).constant
        return ((points - constant(self._origin[:axes])) / constant(self._span[:axes])).clip(0, 1)

    def _project(self, maps: np.ndarray) -> np.ndarray:
        """The regression on the plane's modes (n, modes, modes) of maps (n, cells, cells)."""
        return self._cell_cosines.T @ maps.astype(np.float32) @ self._cell_cosines / len(CELLS) ** 2

    def _plane_peak(self, plane: np.ndarray) -> np.ndarray:
        """The quantiles (2,) of the highest point: the best cell's, refined by Newton's method."""
        best = CELLS[[*divmod(self.maps(plane).argmax(), len(CELLS))]]
        for _ in range(_NEWTON_STEPS):
            along_x, along_y = np.stack(_derivatives(best, PLANE_MODES), 1)
            partials = along_x @ plane @ along_y.T
            curvature = -partials[[[2, 1], [1, 0]], [[0, 1], [1, 2]]]
            if np.linalg.eigvalsh(curvature)[0] > 0:
                step = np.linalg.solve(curvature, partials[[1, 0], [0, 1]])
                best = best + step.clip(-CELLS[0], CELLS[0])
        return best


def join(planes: Array, heights: Array, yaws: Array) -> Array:
    """Vectors (n, d) from their parts for the plane, the height and the yaw."""
    return namespace_of(planes).columns([planes.reshape(len(planes), -1), heights, yaws])


def _split(vectors: Array) -> tuple[Array, Array, Array]:
    """The inverse of `join`."""
    planes, rest = vectors[:, : PLANE_MODES**2], vectors[:, PLANE_MODES**2 :]
    heights, yaws = rest[:, :HEIGHT_MODES], rest[:, HEIGHT_MODES:]
    return planes.reshape(-1, PLANE_MODES, PLANE_MODES), heights, yaws


def nearest_turn(angles: Array, orders: Array) -> Array:
    """The least turns equal to `angles` for symmetries of these orders. Order 0 gives 0."""
    periods = 2 * np.pi / (orders + (orders == 0))
    return (angles - periods * (angles / periods).round()) * (orders > 0)


def _cone(distances: np.ndarray) -> np.ndarray:
    """The reward at distances from a goal. It is steepest there, so that millimetres count."""
    return 0.5 * np.exp(-distances / 0.03) + 0.7 * np.exp(-distances / 0.01) - 3 * distances


def _level(coefficients: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The nearest coefficients that have no slope, given each basis function's slope."""
    axes = tuple(range(1, slopes.ndim))
    excess = (coefficients * slopes).sum(axes, keepdims=True) / (slopes**2).sum(axes, keepdims=True)
    return (coefficients - excess * slopes).astype(np.float32)


def _cosines(quantiles: Array, count: int) -> Array:
    """The first cosines (n, count) on 0 to 1, each with a mean square of 1."""
    xp = namespace_of(quantiles)
    cosines = xp.cos(xp.single(quantiles)[:, None] * (np.pi * xp.arange(count, dtype=xp.float32)))
    cosines[:, 1:] *= 2**0.5
    return cosines


def _derivatives(quantiles: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """`_cosines`, and their first and second derivatives."""
    rates, cosines = np.pi * np.arange(count), _cosines(quantiles, count)
    return cosines, -(2**0.5) * rates * np.sin(np.outer(quantiles, rates)), -(rates**2) * cosines


def _harmonics(yaws: Array) -> Array:
    xp = namespace_of(yaws)
    phases = xp.single(yaws)[:, None] * xp.arange(1, 1 + HARMONICS, dtype=xp.float32)
    return 2**0.5 * xp.hstack([xp.cos(phases), xp.sin(phases)])
