"""The places that the object can get to, among obstacles and under a constraint."""

import math
from functools import cached_property

import numpy as np
import scipy.ndimage
from scipy.spatial.transform import Rotation

from zs_robot.control.constraint import Constraint
from zs_robot.kinds.tabletop.robot import FEATURES, TabletopRobot
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import axes_at

_CELL, _MOST_CELLS = 0.01, 64  # m, for a gripper of full size; along x or y
_HEADROOM = 0.1  # m over the object's underside that the same gripper needs, at the least
_YAWS = np.linspace(0, math.pi, 12, endpoint=False)
_NEIGHBOURS = np.ones((3, 3, 3), bool)


class FreeSpace:
    """A grid over the positions of the object's centre.

    The object and the hand over it count as the widest upright column that fits in the object.
    So a goal that is cut off here cannot be reached, but one that is not may still be too tight.
    """

    def __init__(
        self, robot: TabletopRobot, obstacles: tuple[Obstacle, ...], constraint: Constraint | None
    ) -> None:
        self._robot, self.obstacles, self.constraint = robot, obstacles, constraint
        self._half, self._limits = robot.object_half_size, robot.description.limits
        self._lower, upper = np.array([one[2:4] for one in robot.features[:3]]).T
        span = upper - self._lower
        self.cell = max(_CELL * robot.scale, span[:2].max() / _MOST_CELLS)
        """About the width of a cell, in metres. Cells are twice as high."""
        counts = np.ceil(span / self.cell / [1, 1, 2]).astype(int)
        self._steps, self._last = span / counts, counts * [1, 1, robot.graspable]
        self._radius = self._half[:2].min()
        self._roomy = math.hypot(*self._half[:2]) - self._radius + self._limits.standoff + self.cell
        rise = max(_HEADROOM * robot.scale - self._radius, 0)
        spheres = np.arange(int(rise / self._steps[2]) + 1) * self._steps[2]
        self._column = np.outer(spheres + self._radius - self._half[2], [0, 0, 1])

    def obstruction(self, start: np.ndarray | None, goal: np.ndarray, any_yaw: bool) -> str:
        """Why the object cannot get from one pose (4,), if that is known, to another, or ""."""
        if not (self.obstacles or self.constraint):
            return ""
        if in_the_way := self._at(goal, any_yaw):
            return in_the_way
        if start is None or self._region(start) == self._region(goal):
            return ""
        barriers = ["an obstacle"] * bool(self.obstacles)
        barriers += ["what the constraint forbids"] * bool(self.constraint)
        return f"the object could reach its goal only through {' or '.join(barriers)}"

    def has_room(self, start: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Whether each of points (n, 3) is well clear of obstacles, and joined to `start`."""
        cells = tuple(self.cells_of(points).T)
        joined = self._regions[cells] == self._region(start)
        return np.asarray(joined & (self.gaps[cells] >= self._roomy))

    def cells_of(self, points: np.ndarray) -> np.ndarray:
        """The indices (..., 3) of the cells nearest to points (..., 3)."""
        return np.rint((points - self._lower) / self._steps).astype(int).clip(0, self._last)

    @cached_property
    def points(self) -> np.ndarray:
        """(x, y, z, 3) the cells' centres."""
        return self._grid(self._last + 1)

    @cached_property
    def gaps(self) -> np.ndarray:
        """(x, y, z) the column's distance from the obstacles, up to what is ample, in metres."""
        count, layers = len(self._column), self._last[2] + 1
        centres = self._grid(self._last + np.array([1, 1, count])) + self._column[0]
        gaps = np.full(centres.shape[:3], self._roomy)
        for obstacle in self.obstacles:
            axes, half = _axes_and_half_size(obstacle)
            extent = np.abs(axes) @ half + self._radius + self._roomy
            corners = obstacle.position + np.outer([-1, 1], extent) - centres[0, 0, 0]
            near = tuple(map(slice, *np.ceil(corners / self._steps).clip(0).astype(int)))
            if gaps[near].size:
                distances = _distances(obstacle, centres[near]) - self._radius
                gaps[near] = np.minimum(gaps[near], distances)
        return np.asarray(np.min([gaps[..., k : k + layers] for k in range(count)], 0))

    @cached_property
    def allowed(self) -> np.ndarray:
        """(x, y, z) whether the constraint's clauses about the position hold."""
        shape, columns = self.points.shape[:3], self.points.reshape(-1, 3).T
        if self.constraint is None:
            return np.ones(shape, bool)
        return self.constraint.holds(dict(zip(FEATURES, columns, strict=False))).reshape(shape)

    @cached_property
    def _regions(self) -> np.ndarray:
        """(x, y, z) a number for each set of joined cells, and 0 where the object cannot be."""
        allowed = scipy.ndimage.maximum_filter(self.allowed, 3)  # or a narrow lane would break up
        return np.asarray(scipy.ndimage.label(allowed & (self.gaps > 0), _NEIGHBOURS)[0])

    def _region(self, pose: np.ndarray) -> int:
        """The number of the region that is nearest to a pose."""
        if region := self._regions[tuple(self.cells_of(pose[:3]))]:
            return int(region)
        distances = np.linalg.norm(self.points - pose[:3], axis=-1)
        return int(self._regions.flat[np.where(self._regions, distances, np.inf).argmin()])

    def _grid(self, counts: np.ndarray) -> np.ndarray:
        return np.asarray(
            self._lower + np.moveaxis(np.indices(counts.tolist()), 0, -1) * self._steps
        )

    def _at(self, goal: np.ndarray, any_yaw: bool) -> str:
        """Text that names an obstacle which leaves no room for the object at its goal, or ""."""
        clearance, half = self._limits.clearance, self._half
        ticks = [np.linspace(-x, x, math.ceil(2 * x / self.cell) + 1) for x in half]
        solid = np.stack(np.meshgrid(*ticks), -1).reshape(-1, 3)
        if self._robot.object_shape == "cylinder":
            solid[:, :2] *= half[0] / np.hypot(*solid[:, :2].T).clip(half[0])[:, None]
        yaws = _YAWS if any_yaw else goal[3:]
        solids = goal[:3] + np.array([solid @ axes_at(yaw).T for yaw in yaws])
        fits, reach = np.ones(len(yaws), bool), math.hypot(*half) + self._column[-1, 2] + clearance
        for obstacle in self.obstacles:
            if math.dist(obstacle.position, goal[:3]) > math.hypot(*obstacle.size) + 2 * reach:
                continue
            name = f"the obstacle {obstacle.name}" if obstacle.name else "an obstacle"
            fits &= _distances(obstacle, solids).min(1) >= clearance
            if not fits.any():
                return f"the object's goal is inside {name}, or within {clearance:g} m of it"
            if _distances(obstacle, goal[:3] + self._column).min() < self._radius:
                return f"the object's goal is under {name}, which leaves no room for the hand"
        return ""


def _axes_and_half_size(obstacle: Obstacle) -> tuple[np.ndarray, np.ndarray]:
    half = np.array(obstacle.size) / 2
    round_axes = {"box": 1, "cylinder": 2, "sphere": 3}[obstacle.shape]
    half[:round_axes] = half[:round_axes].max()
    return Rotation.from_quat(obstacle.orientation).as_matrix(), half


def _distances(obstacle: Obstacle, points: np.ndarray) -> np.ndarray:
    """The distances (...,) from points (..., 3) to an obstacle, which are 0 inside it."""
    axes, half = _axes_and_half_size(obstacle)
    x, y, z = np.moveaxis((points - obstacle.position) @ axes, -1, 0)
    if obstacle.shape == "box":
        excesses = [np.abs(x) - half[0], np.abs(y) - half[1], np.abs(z) - half[2]]
    elif obstacle.shape == "cylinder":
        excesses = [np.sqrt(x * x + y * y) - half[0], np.abs(z) - half[2]]
    else:
        excesses = [np.sqrt(x * x + y * y + z * z) - half[0]]
    return np.asarray(np.sqrt(sum(np.maximum(excess, 0) ** 2 for excess in excesses)))
