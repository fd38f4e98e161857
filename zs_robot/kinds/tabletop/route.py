"""Waypoints that lead the object round penalised regions, keep-outs and obstacles."""

import math
from functools import cached_property

import numpy as np
import scipy.ndimage

from zs_robot.kinds.tabletop.free_space import FreeSpace
from zs_robot.kinds.tabletop.inference import RewardInference
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.tasks import ObjectTask
from zs_robot.robots.grid_search import cheapest_route

_ROOM, _ARRIVED = 0.06, 0.03  # m for a gripper of full size: from a barrier; from a waypoint
_CRAMPED, _BARRED = 6.0, 1000.0  # the added cost of a metre beside a barrier, and in one
_SIGHT = np.linspace(0, 1, 48)[:, None]


class Route:
    """The way to a task's goal, on a map of the area at the goal's height.

    Obstacles count only for an object that is pushed. A `Transfer` takes a held one over them.
    """

    def __init__(
        self, robot: TabletopRobot, inference: RewardInference, space: FreeSpace, task: ObjectTask
    ) -> None:
        self._robot, self._inference, self.space, self.task = robot, inference, space, task
        self._layer, self._room = space.cells_of(task.best[:3])[2], _ROOM * robot.scale
        self._waypoint: np.ndarray | None = None
        self._task_vector, self._cut_off = task.task_vector, False

    def barrier(self, pose: np.ndarray) -> str:
        """What lies on the straight way from a pose to the goal, or ""."""
        way = self._cells_between(pose[:3], self.task.best[:3])
        return next((name for name, cells in self._barriers.items() if cells[way].any()), "")

    def task_vector(self, pose: np.ndarray) -> np.ndarray:
        """The z for an object at `pose`: that of a waypoint, or the task's own if none helps."""
        here, goal = pose[:3], self.task.best[:3]
        if self._cut_off or not self._barriers or self._sees(here, goal):
            return self.task.task_vector
        ahead = self._waypoint
        if ahead is None or self._is_at(here, ahead) or not self._sees(here, ahead, 0.5):
            self._waypoint = self._plan(here)
            if self._waypoint is None:
                self._cut_off = True
                return self.task.task_vector
            self._task_vector = self._inference.goal(self._waypoint, None).task_vector
        return self._task_vector

    @cached_property
    def _barriers(self) -> dict[str, np.ndarray]:
        """The maps (x, y) of the cells that are to be kept out of, by what bars them."""
        space, layer, maps = self.space, self._layer, {}
        if self.task.goal is None:
            points = space.points[:, :, layer]
            maps["a penalised region"] = self._inference.penalised(self.task.task_vector, points)
        if space.constraint:
            maps["the constraint"] = ~space.allowed[..., layer]
        if space.obstacles and not self._robot.graspable:
            maps["an obstacle"] = space.gaps[..., layer] < self._robot.description.limits.clearance
        return {name: cells for name, cells in maps.items() if cells.any()}

    @cached_property
    def _gaps(self) -> np.ndarray:
        """(x, y) the distance to the nearest barrier, up to what is ample, in metres."""
        free = ~np.any([*self._barriers.values()], 0)
        return np.minimum(self.space.cell * scipy.ndimage.distance_transform_edt(free), self._room)

    def _plan(self, start: np.ndarray) -> np.ndarray | None:
        """The farthest point (3,) in sight on the best route. None if that crosses a barrier."""
        gaps, space, goal = self._gaps, self.space, self.task.best[:3]
        costs = 1 + _CRAMPED * (1 - gaps / self._room) ** 2 + _BARRED * (gaps == 0)
        costs = np.pad(costs, 1, constant_values=np.inf)
        points = np.pad(space.points[:, :, self._layer], ((1, 1), (1, 1), (0, 0)), "edge")
        first = int(np.ravel_multi_index(space.cells_of(start)[:2] + 1, costs.shape))
        route = cheapest_route(points.reshape(-1, 3), costs, space.cell, first, goal)
        route[:, 2] = goal[2]
        barred = np.trim_zeros(gaps[tuple(space.cells_of(route)[:, :2].T)]) == 0
        ahead = [point for point in route if not self._is_at(start, point)]
        if barred.any() or not ahead or not self._is_at(route[-1], goal):
            return None
        return next((point for point in ahead[::-1] if self._sees(start, point)), ahead[0])

    def _sees(self, start: np.ndarray, end: np.ndarray, share: float = 0.8) -> bool:
        """Whether a straight way keeps that share of the room that its tighter end has."""
        gaps = self._gaps[self._cells_between(start, end)]
        least = share * min(gaps[0], gaps[-1])
        return bool(gaps.min() >= least and np.trim_zeros(gaps).all())

    def _is_at(self, point: np.ndarray, other: np.ndarray) -> bool:
        return math.dist(point[:2], other[:2]) < _ARRIVED * self._robot.scale

    def _cells_between(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(self.space.cells_of(start + _SIGHT * (end - start))[:, :2].T)
