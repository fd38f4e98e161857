"""Collision-free routes through joint space: straight if possible, else by RRT-Connect."""

import itertools
import math

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.ik import Work, bounded_steps, turn_variants, turning_rows
from zs_robot.kinds.arm.planning.keep_outs import KeepOut, enters, nearness
from zs_robot.kinds.arm.planning.servo import GAIN
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.robots.poses import angles_between

_RESOLUTION = 0.06  # rad of summed joint travel between the poses that are checked
_CHECKS_A_PIECE = 100
_STRAIGHT_TRIES = 24
_GROWTH, _NARROW_GROWTH = 0.7, 0.45  # rad
_SAMPLING_MARGIN = 1.5  # rad beyond the box around the start and the nearest ends
_SHORTCUTS = 30
LEVEL, UPRIGHT, UPRIGHT_ENOUGH = np.radians([3, 20, 45])
"""The extra tilt in radians on a level route, an upright one, and one that must not turn over."""
_BATCH, _DAMPING = 32, 0.05  # samples that are projected at once; the damping of their steps
_DEPTHS = (0.04, 0.04, 0.04, 0.04, 0.04, 0.02, 0.01, 0.005)  # rad inside a constraint, by step
_GRADE, _KEPT_ENDS = 0.8, 12  # rad of straying on the straight move that rank alike; ends kept
_CHECKS_A_BATCH = 12  # poses that could be checked in the time of one batch of kinematics
_CHECKS_A_PROJECTION = 25  # and in that of one step of `_BATCH` samples
_CORNER, _TIGHT_CORNER, _ARRIVED = 0.12, 0.04, 0.01  # rad
_STUCK_TIME = 1.0  # s without getting nearer to a waypoint, after which the route is given up


class RRTConnect:
    """A bidirectional RRT in joint space, which gives up after checking `budget` poses.

    The route keeps the scene's constraint, and the tool stays out of `keep_out`. With `upright`,
    the tool's z axis gets no more than `tilt` radians farther from that of those axes (3, 3) than
    it is at the start. With `twist`, a turn about that axis counts too.
    """

    def __init__(
        self,
        scene: Scene,
        rng: np.random.Generator,
        budget: int,
        keep_out: KeepOut | None = None,
        upright: np.ndarray | None = None,
        tilt: float = UPRIGHT,
        twist: bool = False,
    ) -> None:
        self._twist, self._narrow = twist, bool(scene.constraint) or tilt < UPRIGHT
        self._scene, self._rng, self._budget = scene, rng, budget
        self._keep_out, self._upright, self._most_tilt = keep_out, upright, tilt
        self._checks, self._unpaused = 0, _CHECKS_A_PIECE
        self._least, self._depth = scene.arm.description.limits.standoff, 0.0

    def route(self, start: np.ndarray, ends: np.ndarray) -> Work[list[np.ndarray] | None]:
        """Waypoints from `start` to one of `ends` (k, j), of which the first are preferred."""
        tilts = self._tilts(self._scene.observe(np.vstack([start, *ends])).orientation)
        self._most_tilt += tilts[0]
        if len(ends := ends[tilts[1:] <= self._most_tilt]) == 0:
            return None
        if constraint := self._scene.constraint:
            self._depth = min(constraint.least, 0.9 * constraint.distances(start[None])[0])
        if self._narrow and len(ends) > 1:
            ends = yield from self._likeliest(start, ends)
        tight = [self._scene.close.place(joints).clearance() for joints in (start, ends[0])]
        self._least = 0.9 * min(self._least, *tight)
        farthest = np.abs(ends[0] - start).max() + (_NARROW_GROWTH if self._narrow else np.pi)
        for end in ends[:_STRAIGHT_TRIES]:
            if np.abs(end - start).max() < farthest and (yield from self._free(start, end)):
                return [start, end]
        waypoints = yield from self._connect(start, ends)
        if waypoints is None:
            return None
        corners = yield from self._shorten(waypoints)
        thirds = [np.linspace(*leg, 3, endpoint=False) for leg in itertools.pairwise(corners)]
        backwards = yield from self._shorten([*np.vstack(thirds), corners[-1]][::-1])
        return backwards[::-1]

    def _likeliest(self, start: np.ndarray, ends: np.ndarray) -> Work[np.ndarray]:
        """The ends, with other counts of turns, to which the straight move strays least.

        An end with a joint that is wound the wrong way cannot be reached without turning over.
        """
        ends = turn_variants(ends, start, self._scene.arm)
        ends = ends[np.unique(ends.round(1), axis=0, return_index=True)[1]]
        strays = []
        for batch in np.array_split(ends, 1 + len(ends) // _BATCH):
            yield
            poses = np.linspace(start, batch, 8)[1:].reshape(-1, len(start))
            strays.append(self._strays(poses).reshape(7, -1))
        straying = np.concatenate(strays, 1)
        grades = np.where(straying[-1] > 0, np.inf, straying.max(0).clip(0) // _GRADE)
        order = np.lexsort((np.abs(ends - start).max(1), grades))
        return ends[order[: np.clip(np.sum(grades <= grades.min() + 1), 1, _KEPT_ENDS)]]

    def _connect(self, start: np.ndarray, ends: np.ndarray) -> Work[list[np.ndarray] | None]:
        trees = (_Tree(start[None]), _Tree(ends))
        for batch in itertools.count(1):
            for turn, sample in enumerate((yield from self._samples(start, ends[:batch]))):
                if self._checks > self._budget:
                    return None
                grown, other = trees[turn % 2], trees[1 - turn % 2]
                if (yield from self._grow(grown, sample)):
                    while (yield from self._grow(other, grown.newest)):
                        if np.array_equal(other.newest, grown.newest):
                            return trees[0].branch()[::-1] + trees[1].branch()[1:]
        return None

    def _samples(self, start: np.ndarray, ends: np.ndarray) -> Work[np.ndarray]:
        """An even number of random postures to grow towards, in a box around these ends."""
        arm, span = self._scene.arm, np.vstack([start, ends])
        low = np.maximum(span.min(0) - _SAMPLING_MARGIN, arm.lower)
        high = np.minimum(span.max(0) + _SAMPLING_MARGIN, arm.upper)
        samples = self._rng.uniform(low, high, (_BATCH if self._is_bounded else 8, len(start)))
        for depth in _DEPTHS if self._is_bounded else ():
            yield from self._pace(_CHECKS_A_PROJECTION)
            samples = self._projected(samples, depth)
        return samples.clip(arm.lower, arm.upper)

    def _projected(self, joints: np.ndarray, depth: float) -> np.ndarray:
        """Joints (n, j), moved by one step upright, and towards that depth in the constraint."""
        scene = self._scene
        rows = [scene.constraint.shortfalls(joints, depth)] if scene.constraint else []
        if self._upright is not None:
            rows.append(turning_rows(scene.observe, joints, self._upright, self._twist))
        errors, jacobians = (np.concatenate(part, 1) for part in zip(*rows, strict=True))
        return joints + bounded_steps(errors, jacobians, _DAMPING)

    def _grow(self, tree: "_Tree", towards: np.ndarray) -> Work[bool]:
        parent, near = tree.nearest(towards)
        distance = np.linalg.norm(towards - near)
        growth = _NARROW_GROWTH if self._narrow else _GROWTH
        new = towards if distance <= growth else near + (towards - near) * growth / distance
        if self._narrow and distance > growth:
            yield from self._count(_CHECKS_A_BATCH)
            arm = self._scene.arm
            new = self._projected(new[None], _DEPTHS[-3])[0].clip(arm.lower, arm.upper)
            if np.linalg.norm(towards - new) > distance - growth / 4:
                return False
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
        if self._is_bounded:
            yield from self._count(_CHECKS_A_BATCH)
            if self._strays(poses).max() > 0:
                return False
        if self._keep_out:
            yield from self._count(_CHECKS_A_BATCH + count)
            levels = nearness(self._scene.arm, self._keep_out, self._scene.observe(poses).tool)
            if enters(levels, may_end_near=not leaving_only):
                return False
        for index in count - np.argsort(np.arange(count) * 0.618 % 1):
            if self._unpaused >= _CHECKS_A_PIECE:
                yield from self._pace(0)
            self._checks, self._unpaused = self._checks + 1, self._unpaused + 1
            if self._scene.close.place(poses[index]).clearance() < self._least:
                return False
        return True

    def _count(self, checks: int) -> Work[None]:
        """Count work against the budget, and pause first if a piece is done."""
        yield from self._pace(checks)
        self._checks += checks

    def _pace(self, checks: int) -> Work[None]:
        """Pause if a piece is done, before work that takes as long as so many checks."""
        if self._unpaused >= _CHECKS_A_PIECE:
            self._unpaused = 0
            yield
        self._unpaused += checks

    @property
    def _is_bounded(self) -> bool:
        return self._upright is not None or self._scene.constraint is not None

    def _strays(self, poses: np.ndarray) -> np.ndarray:
        """The radians (n,) by which poses break the constraint or the bound on the tilt."""
        scene, strays = self._scene, np.full(len(poses), -np.inf)
        if self._upright is not None:
            strays = self._tilts(scene.observe(poses).orientation) - self._most_tilt
        if scene.constraint:
            strays = np.maximum(strays, self._depth - scene.constraint.distances(poses))
        return strays

    def _tilts(self, orientations: np.ndarray) -> np.ndarray:
        if self._upright is None:
            return np.zeros(len(orientations))
        if self._twist:
            return angles_between(orientations, self._upright)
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
