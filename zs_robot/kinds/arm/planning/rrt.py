"""Collision-free routes through joint space: straight if possible, else by RRT-Connect."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.ik import Work, damped_steps
from zs_robot.kinds.arm.planning.keep_outs import KeepOut, enters, nearness
from zs_robot.kinds.arm.planning.servo import GAIN
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.control.policy import VelocityCommand

_RESOLUTION = 0.06  # rad of summed joint travel between the poses that are checked
_CHECKS_A_PIECE = 100
_STRAIGHT_TRIES = 24
_GROWTH = 0.7  # rad
_SAMPLING_MARGIN = 1.5  # rad beyond the box around the start and the nearest ends
_SHORTCUTS = 30
UPRIGHT, UPRIGHT_ENOUGH = np.radians(20), np.radians(45)
"""The extra tilt in radians on an upright route, and on one that only must not turn over."""
_BATCH, _PROJECTIONS, _DAMPING = 32, 8, 0.02  # samples, steps and metres, to turn samples upright
_CHECKS_A_BATCH = 12  # poses that could be checked in the time of one batch of kinematics
_CORNER, _TIGHT_CORNER, _ARRIVED = 0.12, 0.04, 0.01  # rad
_STUCK_TIME = 1.0  # s without getting nearer to a waypoint, after which the route is given up


class RRTConnect:
    """A bidirectional RRT in joint space, which gives up after checking `budget` poses.

    The tool stays out of `keep_out`. With `upright`, the tool's z axis gets no more than `tilt`
    radians farther from that of those axes (3, 3) than it is at the start.
    """

    def __init__(
        self,
        scene: Scene,
        rng: np.random.Generator,
        budget: int,
        keep_out: KeepOut | None = None,
        upright: np.ndarray | None = None,
        tilt: float = UPRIGHT,
    ) -> None:
        self._scene, self._rng, self._budget = scene, rng, budget
        self._keep_out, self._upright, self._most_tilt = keep_out, upright, tilt
        self._checks = self._next_pause = 0
        self._least = scene.arm.description.limits.standoff

    def route(self, start: np.ndarray, ends: np.ndarray) -> Work[list[np.ndarray] | None]:
        """Waypoints from `start` to one of `ends` (k, j), of which the first are preferred."""
        tilts = self._tilts(self._scene.observe(np.vstack([start, *ends])).orientation)
        self._most_tilt += tilts[0]
        if len(ends := ends[tilts[1:] <= self._most_tilt]) == 0:
            return None
        tight = [self._scene.close.place(joints).clearance() for joints in (start, ends[0])]
        self._least = 0.9 * min(self._least, *tight)
        quickest = np.abs(ends[0] - start).max()
        for end in ends[:_STRAIGHT_TRIES]:
            if np.abs(end - start).max() < quickest + np.pi and (yield from self._free(start, end)):
                return [start, end]
        waypoints = yield from self._connect(start, ends)
        if waypoints is None:
            return None
        corners = yield from self._shorten(waypoints)
        thirds = [np.linspace(*leg, 3, endpoint=False) for leg in itertools.pairwise(corners)]
        backwards = yield from self._shorten([*np.vstack(thirds), corners[-1]][::-1])
        return backwards[::-1]

    def _connect(self, start: np.ndarray, ends: np.ndarray) -> Work[list[np.ndarray] | None]:
        trees = (_Tree(start[None]), _Tree(ends))
        for turn, sample in enumerate(self._samples(start, ends)):
            if self._checks > self._budget:
                break
            grown, other = trees[turn % 2], trees[1 - turn % 2]
            if (yield from self._grow(grown, sample)):
                while (yield from self._grow(other, grown.newest)):
                    if np.array_equal(other.newest, grown.newest):
                        return trees[0].branch()[::-1] + trees[1].branch()[1:]
        return None

    def _samples(self, start: np.ndarray, ends: np.ndarray) -> Iterator[np.ndarray]:
        """Random postures to grow towards, in a box around ever more of the ends."""
        arm, observe = self._scene.arm, self._scene.observe
        count = 8 if self._upright is None else _BATCH
        for batch in itertools.count(1):
            span = np.vstack([start, ends[:batch]])
            low = np.maximum(span.min(0) - _SAMPLING_MARGIN, arm.lower)
            high = np.minimum(span.max(0) + _SAMPLING_MARGIN, arm.upper)
            samples = self._rng.uniform(low, high, (count, len(start)))
            if self._upright is not None:
                for _ in range(_PROJECTIONS):
                    tools = observe(samples).tool
                    samples += damped_steps(observe, samples, tools, self._upright, _DAMPING)
            yield from samples.clip(arm.lower, arm.upper)

    def _grow(self, tree: "_Tree", towards: np.ndarray) -> Work[bool]:
        parent, near = tree.nearest(towards)
        distance = np.linalg.norm(towards - near)
        new = towards if distance <= _GROWTH else near + (towards - near) * _GROWTH / distance
        free = yield from self._free(near, new, leaving_only=True)
        if free:
            tree.add(new, parent)
        return free

    def _shorten(self, waypoints: list[np.ndarray]) -> Work[list[np.ndarray]]:
        first = 0
        while first < len(waypoints) - 2:
            for last in range(len(waypoints) - 1, first + 1, -1)[:_SHORTCUTS]:
                if (yield from self._free(waypoints[first], waypoints[last])):
                    del waypoints[first + 1 : last]
                    break
            first += 1
        return waypoints

    def _free(self, start: np.ndarray, end: np.ndarray, leaving_only: bool = False) -> Work[bool]:
        """Whether a straight move is free. Poses are checked out of order, to fail early."""
        count = int(np.abs(end - start).sum() / _RESOLUTION) + 1
        poses = start + (end - start) * (np.arange(count + 1) / count)[:, None]
        if self._keep_out or self._upright is not None:
            yield from self._count(_CHECKS_A_BATCH + (count if self._keep_out else 0))
            state = self._scene.observe(poses)
            if self._tilts(state.orientation).max() > self._most_tilt:
                return False
            if self._keep_out:
                levels = nearness(self._scene.arm, self._keep_out, state.tool)
                if enters(levels, may_end_near=not leaving_only):
                    return False
        for index in count - np.argsort(np.arange(count) * 0.618 % 1):
            if self._checks >= self._next_pause:
                yield from self._count(0)
            self._checks += 1
            if self._scene.close.place(poses[index]).clearance() < self._least:
                return False
        return True

    def _count(self, checks: int) -> Work[None]:
        """Count work against the budget, and pause once a piece is done."""
        if self._checks >= self._next_pause:
            self._next_pause = self._checks + _CHECKS_A_PIECE
            yield
        self._checks += checks

    def _tilts(self, orientations: np.ndarray) -> np.ndarray:
        if self._upright is None:
            return np.zeros(len(orientations))
        return np.arccos((orientations[:, :, 2] @ self._upright[:, 2]).clip(-1, 1))


class RouteFollower:
    """A waypoint tracker in joint space. With `exact`, it slows down and cuts no corners."""

    def __init__(self, waypoints: list[np.ndarray], arm: Arm, exact: bool) -> None:
        self.arrived = False
        self._waypoints, self._scales = list(waypoints), arm.scales
        legs = [np.abs((b - a) / arm.scales).max() for a, b in itertools.pairwise(waypoints)]
        self._beyond = np.cumsum([0.0, *legs[::-1]])  # by the number of waypoints left, less one
        self._braking = arm.description.limits.joint_acceleration
        self._corner, self._gain = (_TIGHT_CORNER, GAIN) if exact else (_CORNER, 2 * GAIN)
        self._nearest, self._time_stuck = np.inf, 0.0

    def __call__(self, joints: np.ndarray, period: float) -> VelocityCommand | None:
        """The joint velocities for this tick. None once the arm has arrived, or is stuck."""
        while self._waypoints:
            offset, last = self._waypoints[0] - joints, len(self._waypoints) == 1
            distance = np.abs(offset / self._scales).max()
            self._time_stuck = 0.0 if distance < self._nearest else self._time_stuck + period
            self._nearest = min(self._nearest, distance - 1e-4)
            if distance > (_ARRIVED if last else self._corner):
                left = distance + self._beyond[len(self._waypoints) - 1]
                stoppable = min(GAIN * left, math.sqrt(self._braking * left))
                gain = min(self._gain, stoppable / distance)
                return VelocityCommand(gain * offset) if self._time_stuck < _STUCK_TIME else None
            self._waypoints.pop(0)
            self._nearest, self.arrived = np.inf, last
        return None


class _Tree:
    def __init__(self, roots: np.ndarray) -> None:
        self._nodes = roots
        self._parents = [-1] * len(roots)

    @property
    def newest(self) -> np.ndarray:
        return self._nodes[-1]

    def nearest(self, joints: np.ndarray) -> tuple[int, np.ndarray]:
        index = int(((self._nodes - joints) ** 2).sum(1).argmin())
        return index, self._nodes[index]

    def add(self, joints: np.ndarray, parent: int) -> None:
        self._nodes = np.vstack([self._nodes, joints])
        self._parents.append(parent)

    def branch(self) -> list[np.ndarray]:
        """From the newest node to its root."""
        indices = [len(self._parents) - 1]
        while self._parents[indices[-1]] >= 0:
            indices.append(self._parents[indices[-1]])
        return list(self._nodes[indices])
