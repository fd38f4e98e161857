"""An arm's path task: a goal that moves along a polyline."""

import dataclasses
import math

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import Objective, PointEncoder, Setpoint, point_setpoint
from zs_robot.reaching.workspace import Workspace
from zs_robot.robots.poses import Polyline, angles_between
from zs_robot.robots.rotation_vector import turn_between
from zs_robot.tasks.types import Path

_SPACING, _MAX_CHECKS = 0.005, 200_000  # m between the points that must be in the workspace
_ARRIVED = 0.002  # m
_STALE = 0.02  # m that the goal may move before a z_R that is only shown is inferred again
_KEEPING_UP, _LEFT_BEHIND = 0.03, 0.05  # m of lag, between which the goal slows to a halt
_START_DELAY = 1.5  # s near the start, after which the tool is as near as it will get
_PREVIEW = 0.1  # s ahead, over which the velocity is averaged, so that the arm turns in time
_TURN_RADIUS = 0.2  # m of the path that a radian of the tool's turning counts for, at least
_CORNER_SPEED = 0.1  # m/s, at which the tool keeps to any corner
_ACCELERATION = 0.8  # m/s², along the path and in curves, above that speed
_OFF_PATH, _TILTED = 0.02, np.radians(5)  # m, rad from the path, beyond which it is not as given
_BEHIND = np.linspace(-0.12, 0, 49)  # m along the path from the goal, where a lagging tool may be
_CLOSE, _TRAILING = 0.004, 0.012  # m of lag, between which the goal slows to that speed


class PoseLine(Polyline):
    """A polyline with orientations, between which the tool turns evenly and the short way."""

    def __init__(self, points: np.ndarray, orientations: Rotation) -> None:
        following = orientations[np.arange(1, len(points) + 1).clip(max=len(points) - 1)]
        turns = (following * orientations.inv()).as_rotvec()
        self._angles, self._axes = np.linalg.norm(turns, axis=1), orientations.as_matrix()
        self._skews = np.cross(np.eye(3), (turns / (self._angles[:, None] + 1e-30))[:, None])
        self._rows = np.arange(len(points), dtype=float)
        super().__init__(points, _TURN_RADIUS * self._angles[:-1])

    def orientations_at(self, distances: np.ndarray) -> np.ndarray:
        """The tool's axes (n, 3, 3) at these distances along the line, by Rodrigues' formula."""
        places = np.interp(distances, self._distances, self._rows)
        rows = places.astype(int)
        angles, skews = ((places - rows) * self._angles[rows])[:, None, None], self._skews[rows]
        turns = np.eye(3) + np.sin(angles) * skews + (1 - np.cos(angles)) * skews @ skews
        return turns @ self._axes[rows]


def line_through(points: np.ndarray, orientations: Rotation | None) -> Polyline:
    """The line through points (n, 3), with the orientations if there are any."""
    return Polyline(points) if orientations is None else PoseLine(points, orientations)


def marks_along(line: Polyline) -> np.ndarray:
    """Distances from one end of the line to the other, about 5 mm apart."""
    return np.linspace(0, line.length, min(int(line.length / _SPACING) + 2, _MAX_CHECKS))


def poses_at(line: Polyline, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The points (n, 3) at these distances, and the tool's axes (n, 3, 3) if the line has any."""
    turns = line.orientations_at(distances) if isinstance(line, PoseLine) else None
    return line.at(distances), turns


@dataclasses.dataclass(frozen=True, eq=False)
class PathStart(Setpoint):
    """The setpoint of a path that has yet to be followed."""

    pace: float = _CORNER_SPEED
    """The speed in m/s that the tool must keep up all along it, corners included."""


class PathObjective(Objective):
    """A goal that moves along a path, and waits for the tool at the start or when it lags.

    On a fast path the goal slows for curves and corners, which the tool would otherwise cut.
    """

    def __init__(self, path: Path, inference: Inference, workspace: Workspace) -> None:
        workspace.require(path.positions, "a point of the path")
        rotations = None if path.orientations is None else Rotation.from_quat(path.orientations)
        self._path, self._inference = path, inference
        self._line = line_through(path.positions, rotations)
        self._marks = marks_along(self._line)
        dense, turns = poses_at(self._line, self._marks)
        workspace.require(dense, "a place between the points of the path")
        self._speeds = _speed_limits(dense, self._marks)
        self._distance = self._time_near_start = 0.0
        self._worst_gap, self._shortfall, self._remark = _OFF_PATH, "", ""
        self._end, self._swerved = self._line.length, False
        start = point_setpoint(path.positions[0], inference, None if turns is None else turns[0])
        ahead = {"ahead": dense, "ahead_orientations": turns, "activity": "going to the path"}
        fields = {**vars(start), **ahead}
        super().__init__(PathStart(**fields, pace=min(path.speed, _CORNER_SPEED)))
        self._encoded = start
        self.steers_by_z = True
        """Whether z_R must be exact in each tick. A servo does not read it, which saves time."""
        self.encoder: PointEncoder | None = None
        """A quicker way to each tick's z_R, which the pipeline lends."""

    def advance(self, tool: np.ndarray, lag: float, period: float) -> None:
        """Move the goal along the path by one tick."""
        if not self.setpoint.on_path:
            self._time_near_start = self._time_near_start + period if lag < _LEFT_BEHIND else 0.0
            if lag > _ARRIVED and self._time_near_start < _START_DELAY:
                return
        elif not self.setpoint.activity:
            return
        speed = self._path.speed
        if speed > _CORNER_SPEED:
            fastest = min(speed, np.interp(self._distance, self._marks, self._speeds))
            speed = np.interp(lag, (_CLOSE, _TRAILING), (fastest, _CORNER_SPEED))
        speed = float(np.interp(lag, (_KEEPING_UP, _LEFT_BEHIND), (speed, 0)))
        self.setpoint = self._setpoint_here(speed)
        self._distance += speed * period

    def remaining(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The points (n, 3) from the goal to the end, and the tool's axes there if given."""
        return poses_at(
            self._line, self._marks[self._marks >= min(self._distance, self._marks[-1])]
        )

    def check_pose(self, tool: np.ndarray, axes: np.ndarray, swerving: bool) -> None:
        """Record how far the tool is from the path, so that the task's final status is true.

        A tool that tilts away from the given orientations ends the path where it is. `swerving`
        says that the tool is led round a keep-out on purpose.
        """
        setpoint = self.setpoint
        if not (setpoint.on_path and setpoint.activity):
            return
        if (
            setpoint.orientation is not None
            and angles_between(setpoint.orientation, axes) > _TILTED
        ):
            turns = poses_at(self._line, self._distance + _BEHIND)[1]
            if turns is not None and angles_between(turns, axes).min() > _TILTED:
                self._end = self._distance
                self._shortfall = (
                    f"stopped at {point_text(tool)}: the tool is over "
                    f"{np.degrees(_TILTED):g} degrees from the path's orientation"
                )
                return
        if math.dist(tool, setpoint.points[0]) > self._worst_gap:
            gap = np.linalg.norm(self._line.at(self._distance + _BEHIND) - tool, axis=1).min()
            self._swerved |= swerving
            if gap > self._worst_gap:
                self._worst_gap = gap
                text = f"the tool left the path by up to {1000 * gap:.0f} mm, at {point_text(tool)}"
                if self._swerved:
                    self._remark = f"{text}, to go round a keep-out"
                else:
                    self._shortfall = text

    def continue_from(self, earlier: Objective) -> None:
        """Continue from the distance along the path that `earlier` had reached."""
        if isinstance(earlier, PathObjective) and earlier.setpoint.on_path:
            self._distance = earlier._distance
            if earlier._end < earlier._line.length:
                self._end = earlier._end
            self._swerved = earlier._swerved
            self._worst_gap = earlier._worst_gap
            self._shortfall, self._remark = earlier._shortfall, earlier._remark
            self.setpoint = dataclasses.replace(
                self._setpoint_here(speed=0.0),
                velocity=earlier.setpoint.velocity,
                angular_velocity=earlier.setpoint.angular_velocity,
            )

    def _setpoint_here(self, speed: float) -> Setpoint:
        distances = (self._distance + np.array([0, speed * _PREVIEW])).clip(max=self._end)
        ended = self._distance >= self._end
        (here, next_), turns = poses_at(self._line, distances)
        turn = None if turns is None else turns[0]
        if self.steers_by_z or ended or math.dist(here, self._encoded.points[0]) > _STALE:
            encode = self.encoder
            self._encoded = (
                encode(here, turn) if encode else point_setpoint(here, self._inference, turn)
            )
        reward, shift = self._encoded.reward, self._encoded.points[0] - here
        return dataclasses.replace(
            self._encoded,
            reward=lambda points: reward(points + shift),
            points=here[None],
            goal=here,
            orientation=turn,
            velocity=(next_ - here) / _PREVIEW,
            angular_velocity=np.zeros(3) if turns is None else turn_between(*turns) / _PREVIEW,
            on_path=True,
            activity="" if ended else "following the path",
            shortfall=self._shortfall if ended else "",
            remark=self._remark,
        )

    def same_as(self, other: Objective) -> bool:
        """Whether both are the same path, however far along."""
        return isinstance(other, PathObjective) and self._path.same_as(other._path)


def point_text(point: np.ndarray) -> str:
    """A position, for a message."""
    return "({:.3f}, {:.3f}, {:.3f})".format(*point)


def _speed_limits(points: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The greatest speed (n,) at evenly spaced points, with room to brake and to speed up."""
    squares = np.zeros(len(marks))
    bends = np.linalg.norm(np.diff(points, 2, axis=0), axis=1)
    squares[1:-1] = _ACCELERATION * marks[1] ** 2 / bends.clip(min=1e-12)
    squares, ramp = squares.clip(min=_CORNER_SPEED**2), 2 * _ACCELERATION * marks
    speeding_up = np.minimum.accumulate(squares - ramp) + ramp
    braking = np.minimum.accumulate((squares + ramp)[::-1])[::-1] - ramp
    return np.sqrt(np.minimum(speeding_up, braking))
