"""Collision-free routes through joint space: straight if possible, else by RRT-Connect."""

import itertools
from collections.abc import Generator
from typing import TypeVar

import numpy as np

from zs_robot.robots.scene import Scene

T = TypeVar("T")
Work = Generator[None, None, T]
"""A computation that yields after each small piece, and returns a T."""

_RESOLUTION = 0.06  # rad of summed joint travel between the poses that are checked
_CHECKS_A_PIECE = 100
_STRAIGHT_TRIES = 24
_GROWTH = 0.7  # rad
_WANDER = 1.5  # rad beyond the box around the start and the nearest ends
_SHORTCUTS = 30


def finish(work: Work[T]) -> T:
    """Do all of the work at once."""
    while True:
        try:
            next(work)
        except StopIteration as stop:
            return stop.value


class Router:
    """It gives up after checking `budget` poses."""

    def __init__(self, scene: Scene, rng: np.random.Generator, budget: int) -> None:
        self._scene, self._rng, self._budget = scene, rng, budget
        self._checks = 0
        self._least = scene.arm.description.limits.standoff

    def route(self, start: np.ndarray, ends: np.ndarray) -> Work[list[np.ndarray] | None]:
        """Waypoints from `start` to one of `ends` (k, j), of which the first are preferred."""
        if len(ends) == 0:
            return None
        tight = [self._scene.close.place(joints).clearance() for joints in (start, ends[0])]
        self._least = 0.9 * min(self._least, *tight)
        quickest = np.abs(ends[0] - start).max()
        for end in ends[:_STRAIGHT_TRIES]:
            if np.abs(end - start).max() < quickest + np.pi and (yield from self._free(start, end)):
                return [start, end]
        waypoints = yield from self._connect(start, ends)
        return waypoints and (yield from self._shorten(waypoints))

    def _connect(self, start: np.ndarray, ends: np.ndarray) -> Work[list[np.ndarray] | None]:
        arm, trees = self._scene.arm, (_Tree(start[None]), _Tree(ends))
        for turn in itertools.count():
            if self._checks > self._budget:
                break
            span = np.vstack([start, ends[: 1 + turn // 8]])
            low, high = span.min(0) - _WANDER, span.max(0) + _WANDER
            sample = self._rng.uniform(np.maximum(low, arm.lower), np.minimum(high, arm.upper))
            grown, other = trees[turn % 2], trees[1 - turn % 2]
            if (yield from self._grow(grown, sample)):
                while (yield from self._grow(other, grown.newest)):
                    if np.array_equal(other.newest, grown.newest):
                        return trees[0].branch()[::-1] + trees[1].branch()[1:]
        return None

    def _grow(self, tree: "_Tree", towards: np.ndarray) -> Work[bool]:
        parent, near = tree.nearest(towards)
        distance = np.linalg.norm(towards - near)
        new = towards if distance <= _GROWTH else near + (towards - near) * _GROWTH / distance
        free = yield from self._free(near, new)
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

    def _free(self, start: np.ndarray, end: np.ndarray) -> Work[bool]:
        """Whether a straight move is clear. A collision shows soonest in a scattered order."""
        count = int(np.abs(end - start).sum() / _RESOLUTION) + 1
        for index in count - np.argsort(np.arange(count) * 0.618 % 1):
            self._checks += 1
            if self._checks % _CHECKS_A_PIECE == 0:
                yield
            joints = start + (end - start) * (index / count)
            if self._scene.close.place(joints).clearance() < self._least:
                return False
        return True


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
