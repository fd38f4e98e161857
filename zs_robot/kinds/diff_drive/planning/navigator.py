"""Detours for a base, by Dijkstra's algorithm on a grid. Unseen floor counts as free."""

import math

import numpy as np
import scipy.ndimage

from zs_robot.kinds.diff_drive.tasks.reward_map import RewardMap
from zs_robot.robots.grid_search import cheapest_route

CELL = 0.05  # m, at least
_MAX_CELLS = 100_000
_FARTHEST = 25.0  # m; a farther target is drawn in
_TIGHTEST, _INFLATION = 0.01, 0.15  # m beyond the standoff: passable; no costlier than open floor
_NARROW_COST, _AVOIDED = 4.0, 40.0  # metres of detour for one at the tightest; at a reward of −1
_ESCAPE = 0.15  # m around the start, where the base may be too near to things already

WAITING = "waiting for the way to clear"
_SIGHT = 3.0  # m of the straight way that must be clear
_SPARE = 0.05  # m beyond the standoff that a straight way should keep
_MARGINS = (3.0, 10.0)  # m around the start and the target; the second, if the first has no way
_REPLANNING, _SOONEST = 4.0, 0.4  # s
_NEW_TARGET, _ARRIVED = 0.3, 0.15  # m
_PATIENCE, _STUCK, _LOST = 5.0, 10.0, 150.0  # s: at a dead end; without moving; without progress
_MOVED = 0.1  # m
_AROUND = 0.1 * np.array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])  # m
_SHARES = np.linspace(0, 1, 25)[1:, None]


def plan_route(
    reward_map: RewardMap, start: np.ndarray, target: np.ndarray, margin: float
) -> np.ndarray:
    """The cheapest route (n, 3) to the reachable cell that is nearest to `target`.

    The grid covers the box around `start` and `target`, and `margin` metres more.
    """
    target = start + (target - start) / max(1.0, float(np.linalg.norm(target - start)) / _FARTHEST)
    lower, upper = np.minimum(start, target)[:2] - margin, np.maximum(start, target)[:2] + margin
    cell = max(CELL, float(np.sqrt((upper - lower).prod() / _MAX_CELLS)))
    axes = [np.arange(low, high, cell) for low, high in zip(lower, upper, strict=True)]
    grid = np.stack(np.meshgrid(*axes, [0.0], indexing="ij"), -1)[:, :, 0]
    points, from_start = grid.reshape(-1, 3), np.linalg.norm(grid - start, axis=-1)
    costs = _costs(reward_map, grid, from_start < _ESCAPE)
    forbidden = reward_map.is_forbidden(points).reshape(costs.shape)
    way_out = from_start[~forbidden].min(initial=np.inf)  # of a keep-out that holds the start
    barred = scipy.ndimage.binary_dilation(forbidden) & (from_start > way_out + _ESCAPE)
    costs[barred if reward_map.is_forbidden(start[None])[0] else barred | forbidden] = np.inf
    first = int(from_start.argmin())
    return cheapest_route(points, costs, cell, first, target)


def _costs(reward_map: RewardMap, grid: np.ndarray, at_start: np.ndarray) -> np.ndarray:
    """The cost of a metre through each cell: infinite near obstacles, and at the grid's border."""
    points = grid.reshape(-1, 3)
    shape = grid.shape[:2]
    standoff = reward_map.obstacle_map.base.standoff
    room = (
        reward_map.obstacle_map.distances(points, standoff + _INFLATION).reshape(shape) - standoff
    )
    penalties = -reward_map.floor_rewards(points).clip(-2, 0).reshape(shape)
    # The rim of a keep-out costs too, and its inside more, so that routes do not graze it.
    penalties = (penalties + scipy.ndimage.maximum_filter(penalties, 7)) / 2
    costs = 1 + _NARROW_COST * (1 - room / _INFLATION) ** 2 + _AVOIDED * penalties
    costs[room < np.where(at_start, -standoff / 2, _TIGHTEST)] = np.inf
    return np.pad(costs[1:-1, 1:-1], 1, constant_values=np.inf)


class Navigator:
    """A source of waypoints round obstacles. It replans when its route is blocked or old."""

    def __init__(self, reward_map: RewardMap, horizon: float) -> None:
        self.route = np.empty((0, 3))
        """The points (n, 3) still ahead. It is empty while the straight way is clear."""
        self._reward_map, self._horizon = reward_map, horizon
        self._standoff = reward_map.obstacle_map.base.standoff
        self._now = self._planned_at = self._moved_at = self._nearer_at = 0.0
        self._target = self._rest = np.full(3, np.inf)
        self._least, self._dead_end = math.inf, False

    @property
    def still(self) -> float:
        """The seconds since the base last moved by 10 cm."""
        return self._now - self._moved_at

    @property
    def at_dead_end(self) -> bool:
        """Whether the base is at the end of a route that falls short of the target."""
        return self._dead_end and len(self.route) > 0

    @property
    def activity(self) -> str:
        """The current stage, for the status. It is "" after giving up, so that the task blocks."""
        if len(self.route) == 0 or self._now - self._nearer_at > _LOST:
            return ""
        if self._dead_end:
            return WAITING if self.still < _PATIENCE else ""
        return "taking a detour" if self.still < _STUCK else ""

    def waypoint(self, here: np.ndarray, target: np.ndarray, seconds: float) -> np.ndarray:
        """The point to head for now: `target` itself, if nothing is in the way."""
        self._note_progress(here, target, seconds)
        if self._is_direct(here, target):
            self.route = self.route[:0]
            return target
        if len(self.route):
            self.route = self.route[np.linalg.norm(self.route[:40] - here, axis=1).argmin() :]
        if self._is_due(here):
            self._plan(here, target)
        waypoint = self._farthest_in_sight(here)
        at_end = math.dist(waypoint, self.route[-1]) < CELL
        complete = math.dist(self.route[-1], target) < 1.5 * CELL
        self._dead_end = not complete and math.dist(here, self.route[-1]) < _ARRIVED
        return target if at_end and complete else waypoint

    def _note_progress(self, here: np.ndarray, target: np.ndarray, seconds: float) -> None:
        self._now += seconds
        if math.dist(target, self._target) > _NEW_TARGET:
            self._target, self._least, self.route = target, math.inf, self.route[:0]
        if math.dist(here, self._rest) > _MOVED:
            self._rest, self._moved_at = here, self._now
            left = math.dist(here, target)
            if len(self.route):
                left = CELL * len(self.route) + math.dist(self.route[-1], target)
            if left < self._least:
                self._least, self._nearer_at = left, self._now

    def _is_direct(self, here: np.ndarray, target: np.ndarray) -> bool:
        """Whether the straight way is free. To leave a route, all of it must be in sight."""
        distance = math.dist(here, target)
        if len(self.route) and distance > _SIGHT:
            return False
        end = here + (target - here) / max(1.0, distance / _SIGHT)
        room, rewards = self._probe(np.linspace(here, end, 2 + int(math.dist(here, end) / CELL)))
        # The way need be no better than the target itself.
        last = distance <= _SIGHT
        tightest = max(self._standoff, room[-1] - 0.01) if last else self._standoff + _SPARE
        return bool(
            room.min() >= tightest and rewards.min() >= (rewards[-1] if distance < _ARRIVED else 0)
        )

    def _is_due(self, here: np.ndarray) -> bool:
        age = self._now - self._planned_at
        if len(self.route) == 0 or age > (1.0 if self._dead_end else _REPLANNING):
            return True
        ahead = self.route[np.linalg.norm(self.route - here, axis=1) > _ARRIVED]
        obstructed = (
            self._reward_map.obstacle_map.distances(ahead, self._standoff) < self._standoff
        ).any()
        return age > _SOONEST and bool(obstructed)

    def _plan(self, here: np.ndarray, target: np.ndarray) -> None:
        self._planned_at = self._now
        for margin in _MARGINS:
            self.route = plan_route(self._reward_map, here, target, margin)
            # A target that is merely too near to something is no reason to look farther.
            if math.dist(self.route[-1], target) < 2 * self._standoff:
                break

    def _farthest_in_sight(self, here: np.ndarray) -> np.ndarray:
        """The last point of the route to which the straight way is as good as the route's own."""
        beyond = np.linalg.norm(self.route - here, axis=1) > self._horizon - CELL
        stretch = self.route[: max(1, beyond.argmax()) if beyond.any() else None]
        room, rewards = (np.minimum.accumulate(one) for one in self._probe(stretch))
        lines = here + _SHARES * (stretch - here)[:, None]
        line_room, line_rewards = (
            one.reshape(len(stretch), -1).min(1) for one in self._probe(lines.reshape(-1, 3))
        )
        in_sight = (line_room >= room - 0.01) & (line_rewards >= rewards - 0.02)
        return stretch[np.flatnonzero(in_sight).max(initial=min(3, len(stretch) - 1))]

    def _probe(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance to the nearest thing, and the worst reward just around each point."""
        room = self._reward_map.obstacle_map.distances(points, self._standoff + _SPARE)
        around = (points[:, None] + _AROUND).reshape(-1, 3)
        rewards = self._reward_map.floor_rewards(around).reshape(len(points), -1)
        return room, rewards.min(1).clip(max=0)
