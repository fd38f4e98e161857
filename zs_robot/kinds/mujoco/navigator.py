"""Goals and paths for a floating base: a rule that turns the pose's error into velocity commands.

The learned policy carries those out. The rule makes this part of the mode `assisted`.
"""

import math

import numpy as np
import scipy.ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from zs_robot.control.pipeline import NO_POINTS
from zs_robot.control.status import Phase
from zs_robot.kinds.mujoco.surroundings import Surroundings
from zs_robot.robots.grid_search import cheapest_route
from zs_robot.robots.poses import Polyline, level_heading, point_at, seen_from, wrapped
from zs_robot.tasks.types import Goal, Path, Velocity

TOLERANCE = (0.08, math.radians(7))
"""The error in metres and radians within which a standing robot has reached its goal."""
_AIM = (0.03, math.radians(2.5))  # the error at which it stops walking
_SETTLING_TIME, _ATTEMPTS = 0.8, 6  # s of standing before the error counts; tries to get it right
_SPEEDS, _TURN_SPEEDS = (0.12, 1.0), (0.15, 1.2)  # m/s, rad/s: a gait ignores a slower command
_GAIN, _TURN_GAIN = 1.2, 2.0  # 1/s
_SIDESTEP = 0.6  # m from the end, within which the robot steps sideways and backwards too
_LEAD, _MAX_LEAD, _STEP = 0.35, 4.0, 0.05  # m along a path: to the target; at most; between checks
_PROGRESS, _PATIENCE = 0.05, 8.0  # m that the robot must gain within so many s
_REPLANNING_TIME = 0.5  # s
_CELL, _WINDOW = 0.1, 6.0  # m: the planner's grid, and its extent on each side of the robot
_COMFORT, _CRAMPED = 0.25, 4.0  # m beyond the standoff that cost extra; the most extra for a metre
_STAND = Velocity()


class Navigator:
    """Follows one goal or path, round whatever is in the way, and decides how that ends.

    A goal is a path of one point. Heights are ignored, and only the last orientation counts.
    """

    def __init__(self, task: Goal | Path, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self.phase: Phase = "running"
        self.detail = ""
        self.error: float | None = None
        self.angle: float | None = None
        self.route = NO_POINTS
        """The way (n, 3) to the present target."""
        self._done: float | None = None
        """The metres of the path that are behind the robot, once it has got to the path."""
        self._time = self._gained_at = 0.0
        self._planned_at, self._least_left, self._detour = -math.inf, math.inf, False
        self._stood, self._attempts = 0.0, 0
        self._reached_at: np.ndarray | None = None
        self.move(task)

    def move(self, task: Goal | Path) -> None:
        """Continue with the task at its new place. A reached goal that has moved runs again."""
        if isinstance(task, Goal):
            points, quaternion, self._speed = task.position[None], task.orientation, _SPEEDS[1]
        else:
            quaternion = None if task.orientations is None else task.orientations[-1]
            points, self._speed = task.positions, task.speed
        axes = None if quaternion is None else Rotation.from_quat(quaternion).as_matrix()
        self._heading = None if axes is None else level_heading(axes, "the goal")
        self._points = point_at(points)
        self._line, self.end = Polyline(self._points), self._points[-1]
        if self._reached_at is not None and math.dist(self._reached_at, self.end) > TOLERANCE[0]:
            self.phase, self._reached_at, self._attempts = "running", None, 0

    def same_as(self, other: "Navigator") -> bool:
        """Whether both tasks ask for the same motion, within half the tolerance."""
        if self._points.shape != other._points.shape or self._speed != other._speed:
            return False
        if self._heading is None or other._heading is None:
            alike = self._heading is other._heading
        else:
            alike = abs(wrapped(self._heading - other._heading)) < _AIM[1]
        return bool(alike and np.abs(self._points - other._points).max() < _AIM[0])

    def block(self, reason: str) -> None:
        """End as `blocked`, unless the task has ended already."""
        if self.phase == "running":
            self.phase, self.detail, self.route = "blocked", reason, NO_POINTS

    def __call__(self, pose: np.ndarray, period: float, obstruction: str) -> Velocity:
        """This tick's velocity. `obstruction` is what limited the last one, if anything did."""
        here = point_at(pose)
        self.error = math.dist(here, self.end)
        turn = 0.0 if self._heading is None else wrapped(self._heading - pose[2])
        self.angle = None if self._heading is None else abs(turn)
        if self.phase != "running":
            return _STAND
        self._time += period
        things = KDTree(self._surroundings.points_near(1.5 * _WINDOW), balanced_tree=False)
        target, ahead = self._target(here, things)
        ending = ahead >= self._line.length
        if self._stood or (ending and self.error < _AIM[0] and abs(turn) < _AIM[1]):
            return self._settle(period)
        waypoint, left = self._waypoint(here, target, things)
        left += self._line.length - ahead + 0.3 * abs(turn) * (self.error < _SIDESTEP)
        if left < self._least_left - _PROGRESS:
            self._least_left, self._gained_at = left, self._time
        elif self._time - self._gained_at > _PATIENCE + _PROGRESS / self._speed:
            if ending and self._is_within_tolerance():
                return self._settle(period)
            self.block(obstruction or ("there is no way" if self._detour else "it gets no nearer"))
            return _STAND
        self.detail = "going round an obstacle" if self._detour else ""
        return self._steer(seen_from(pose, waypoint), turn, ending)

    def _is_within_tolerance(self) -> bool:
        return (self.error or 0) < TOLERANCE[0] and (self.angle or 0) < TOLERANCE[1]

    def _settle(self, period: float) -> Velocity:
        """Stand, and then judge the pose: the body sways while the robot walks."""
        self._stood += period
        if self._stood > _SETTLING_TIME:
            self._stood, self._attempts = 0.0, self._attempts + 1
            self._least_left, self._gained_at = math.inf, self._time
            if self._is_within_tolerance():
                self.phase, self.detail, self.route = "reached", "", NO_POINTS
                self._reached_at = self.end
            elif self._attempts >= _ATTEMPTS:
                self.block("it does not come to a stand within the tolerance")
        return _STAND

    def _target(self, here: np.ndarray, things: KDTree) -> tuple[np.ndarray, float]:
        """The next free point of the path, and its distance along the path."""
        marks = (self._done or 0.0) + np.arange(0, _MAX_LEAD, _STEP)
        points = self._line.at(marks)
        free = self._are_free(points, things)
        gaps = np.linalg.norm(points - here, axis=1)
        first = int(free.argmax())
        if self._done is None and gaps[first] > _LEAD:
            return points[first], min(marks[first], self._line.length)
        lead = round(_LEAD / _STEP)
        window = lead + 1 + int(free[lead:].argmax())
        nearest = int((gaps + 0.01 * marks)[:window].argmin())
        self._done = min(marks[nearest], self._line.length)
        row = min(nearest + lead, len(marks) - 1)
        row += int(free[row:].argmax())
        return points[row], min(marks[row], self._line.length)

    def _are_free(self, points: np.ndarray, things: KDTree) -> np.ndarray:
        standoff = self._surroundings.standoff
        near = things.query(points, distance_upper_bound=standoff)[0] < standoff
        return ~(near | self._surroundings.is_inside(points))

    def _waypoint(
        self, here: np.ndarray, target: np.ndarray, things: KDTree
    ) -> tuple[np.ndarray, float]:
        """The point to walk to now, and the length in metres of the way to `target`."""
        distance = math.dist(here, target)
        if self._time - self._planned_at >= _REPLANNING_TIME:
            edge = here + (target - here) / max(1.0, distance / _WINDOW)
            straight = np.linspace(here, edge, 2 + int(min(distance, _WINDOW) / _CELL))
            self._detour = not self._are_free(straight[1:], things).all()
            self._planned_at = self._time
            if self._detour:
                self.route = _plan(here, target, things.data, self._surroundings.standoff)
        if not self._detour:
            self.route = np.array([here, target])
            return target, distance
        rest = self.route[np.linalg.norm(self.route - here, axis=1).argmin() :]
        line = Polyline(rest)
        return line.at(_LEAD), line.length + math.dist(rest[-1], target)

    def _steer(self, offset: np.ndarray, turn: float, ending: bool) -> Velocity:
        """The velocity towards `offset`, in the robot's frame. `turn` is the final heading's."""
        error, bearing = self.error or 0.0, math.atan2(offset[1], offset[0])
        speed = min(max(_GAIN * error, _SPEEDS[0]), self._speed) if ending else self._speed
        arrived = math.hypot(*offset) < (_AIM[0] if ending and not self._detour else _CELL)
        parking = ending and error < _SIDESTEP and self._surroundings.is_watched(bearing)
        if not (parking or arrived):
            turn, speed = bearing, speed * max(0.0, math.cos(bearing)) ** 2
        wz = min(max(_TURN_GAIN * abs(turn), _TURN_SPEEDS[0]), _TURN_SPEEDS[1])
        speed *= not arrived
        return Velocity(
            speed * math.cos(bearing),
            speed * math.sin(bearing),
            math.copysign(wz, turn) if abs(turn) > _AIM[1] / 2 else 0.0,
        )


def _plan(here: np.ndarray, target: np.ndarray, things: np.ndarray, standoff: float) -> np.ndarray:
    """The cheapest route (n, 3) over a grid around the robot. The unseen counts as free."""
    half = round(_WINDOW / _CELL)
    size, centre = 2 * half + 1, np.round(here / _CELL) * _CELL
    cells = np.round((things - centre)[:, :2] / _CELL).astype(int) + half
    empty = np.ones((size, size), bool)
    empty[tuple(cells[((cells >= 0) & (cells < size)).all(1)].T)] = False
    room = np.full(empty.shape, math.inf)
    if not empty.all():
        room = _CELL * scipy.ndimage.distance_transform_edt(empty) - standoff
    costs = 1 + _CRAMPED * (1 - room / _COMFORT).clip(min=0) ** 2
    costs[room < min(0.0, room[half, half])] = np.inf
    costs = np.pad(costs[1:-1, 1:-1], 1, constant_values=np.inf)
    points = centre + _CELL * (np.indices((size, size, 1)).reshape(3, -1).T - [half, half, 0])
    return cheapest_route(points, costs, _CELL, half * size + half, target)
