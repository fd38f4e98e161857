"""A path, as a goal that moves along it."""

import dataclasses

import numpy as np

from zs_robot.robots.workspace import Workspace
from zs_robot.tasks.aims import aim_at_point
from zs_robot.tasks.inference import Inference
from zs_robot.tasks.kinds import Path
from zs_robot.tasks.objective import Aim, Objective

_SPACING, _MAX_CHECKS = 0.005, 200_000  # m between the points that must be in the workspace
_ARRIVED = 0.002  # m
_KEEPING_UP, _LEFT_BEHIND = 0.03, 0.05  # m of lag, between which the goal slows to a halt
_START_DELAY = 1.5  # s near the start, after which the tool is as near as it will get


class Polyline:
    """Straight lines through points (n, 3), measured by the distance along them."""

    def __init__(self, points: np.ndarray) -> None:
        self._points = points
        steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
        self._distances = np.concatenate([[0], steps.cumsum()])
        self.length = float(self._distances[-1])

    def at(self, distances: np.ndarray | float) -> np.ndarray:
        """The points (..., 3) that far along. Beyond an end, that end."""
        return np.stack(
            [np.interp(distances, self._distances, axis) for axis in self._points.T], -1
        )


class PathObjective(Objective):
    """The goal waits at the start for the tool, and again whenever the tool falls behind."""

    def __init__(self, path: Path, inference: Inference, workspace: Workspace) -> None:
        workspace.require(path.positions, "a point of the path")
        self._path, self._line, self._inference = path, Polyline(path.positions), inference
        count = min(int(self._line.length / _SPACING) + 2, _MAX_CHECKS)
        dense = self._line.at(np.linspace(0, self._line.length, count))
        workspace.require(dense, "a place between the points of the path")
        self._distance = self._time_near_start = 0.0
        start = aim_at_point(path.positions[0], inference)
        super().__init__(dataclasses.replace(start, ahead=dense, activity="going to the path"))

    def advance(self, tool: np.ndarray, lag: float, period: float) -> None:
        """Move the goal on."""
        if not self.aim.on_path:
            self._time_near_start = self._time_near_start + period if lag < _LEFT_BEHIND else 0.0
            if lag > _ARRIVED and self._time_near_start < _START_DELAY:
                return
        elif not self.aim.activity:
            return
        pace = np.clip((_LEFT_BEHIND - lag) / (_LEFT_BEHIND - _KEEPING_UP), 0, 1)
        stride = pace * self._path.speed * period
        here, next_ = self._line.at(self._distance + np.array([0, stride]))
        self.aim = self._aim_here(velocity=(next_ - here) / period)
        self._distance += stride

    def carry_on(self, earlier: Objective) -> None:
        """Go on from as far along as `earlier` had come."""
        if isinstance(earlier, PathObjective) and earlier.aim.on_path:
            self._distance = earlier._distance
            self.aim = self._aim_here(velocity=earlier.aim.velocity)

    def _aim_here(self, velocity: np.ndarray) -> Aim:
        return dataclasses.replace(
            aim_at_point(self._line.at(self._distance), self._inference),
            velocity=velocity,
            on_path=True,
            activity="following the path" if self._distance < self._line.length else "",
        )

    def same_as(self, other: Objective) -> bool:
        """Whether both are the same path, however far along."""
        return (
            isinstance(other, PathObjective)
            and self._path.speed == other._path.speed
            and np.array_equal(self._path.positions, other._path.positions)
        )
