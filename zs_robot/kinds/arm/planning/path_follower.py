"""Path following: simulate the whole path at rest, go to its start, and track it."""

import math
from collections import deque

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.kinds.arm.constraint_projection import ConstraintProjection
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.ik import Work, find_postures, nearest_postures
from zs_robot.kinds.arm.planning.keep_outs import enters, nearness
from zs_robot.kinds.arm.planning.path_check import (
    LEAD,
    STRIDE,
    FailedStarts,
    OrientationMode,
    PathCheck,
    lagging,
    simulate_path,
)
from zs_robot.kinds.arm.planning.rrt import UPRIGHT, UPRIGHT_ENOUGH, RouteFollower, RRTConnect
from zs_robot.kinds.arm.planning.servo import GAIN, ToolError
from zs_robot.kinds.arm.tasks.encoder import swerves_across
from zs_robot.kinds.arm.tasks.paths import (
    PathStart,
    line_through,
    marks_along,
    point_text,
    poses_at,
)
from zs_robot.reaching.control.policy import InfeasibleError, VelocityCommand
from zs_robot.reaching.tasks.objective import Setpoint

_ON_PATH = 0.02  # m, for an arm of full size, within which the tool is on the path
_NEAREST, _OTHERS = 8, 16  # postures that are simulated: the nearest, and a spread of the rest
_BUDGET, _ROUTES = 10_000, 4  # poses checked for a route; postures that are tried one by one
_ENOUGH = 12  # postures that can follow the path, among which a route is sought
# Radians within which starts are taken to fail alike: for a preference, and before a refusal.
_ALIKE, _SAME = 0.25, 0.02
_TRAIL_SPACING = 0.001  # m between the servo's targets
_POINTS_A_PIECE = 200
_SLOWINGS = (1.0, 0.5, 0.25, 0.1)  # shares of its speed that are tried near a new obstacle
_DEFLECTION = 0.05  # the share of the tool's velocity that sliding may change


class PathFollower:
    """A path tracker that moves the arm only after simulating the approach and the whole path.

    Otherwise `plan_piece` raises InfeasibleError. Where the path gives no orientations, the
    tool keeps its own if it can, and else stays as near to it as the positions allow.
    """

    def __init__(
        self, scene: Scene, joints: np.ndarray, setpoint: Setpoint, rng: np.random.Generator
    ) -> None:
        self._scene, self._start, self._setpoint, self._rng = scene, joints, setpoint, rng
        geometry = scene.bare.place(joints)
        self._tool, self._own = geometry.tool(), geometry.orientation()
        self._mode = OrientationMode(self._own, setpoint.orientation is not None)
        self._project = ConstraintProjection(scene.arm)
        self._approach: RouteFollower | None = None
        self._planning = None if setpoint.ahead is None else self._plan(setpoint.ahead)
        self._checked_obstacles = None if setpoint.ahead is None else scene.obstacles
        self._furthest = PathCheck([])
        self._failed = FailedStarts(scene.arm, _SAME)
        self._trail: deque[Setpoint] = deque()

    @property
    def activity(self) -> str:
        """The current stage, until the tool is at the path's start."""
        return "planning" if self._planning else "going to the path" if self._approach else ""

    def plan_piece(self) -> None:
        """Do one piece of the planning, if any is left."""
        if self._planning and next(self._planning, "over"):
            self._planning = None

    def follow(self, joints: np.ndarray, setpoint: Setpoint, period: float) -> VelocityCommand:
        """The joint velocities for this tick."""
        if self._planning or (setpoint.keep_out and setpoint.keep_out(setpoint.points)[0]):
            return VelocityCommand(0 * joints)
        if self._approach:
            if desired := self._approach(joints, period):
                return desired
            if not self._approach.arrived:
                raise InfeasibleError("the way to the start of the path is no longer free")
            self._approach = None
        geometry, exact = self._scene.bare.place(joints), self._mode.exact
        setpoint = self._next_setpoint(setpoint, geometry.tool())
        orientation = (
            self._mode.orientation if setpoint.orientation is None else setpoint.orientation
        )
        error = ToolError.of(geometry, setpoint.points[0], orientation)
        twist = np.concatenate([setpoint.velocity, error.lever * setpoint.angular_velocity])
        desired = error.track(twist[: len(error.vector)], GAIN, position_first=not exact)
        if self._scene.obstacles and self._scene.obstacles is not self._checked_obstacles:
            return self._undeflected(joints, desired, error.jacobian[: 6 if exact else 3])
        return desired

    def _next_setpoint(self, newest: Setpoint, tool: np.ndarray) -> Setpoint:
        """The first setpoint that the tool has yet to pass, so that it cuts no corner."""
        trail = self._trail
        if not trail or math.dist(trail[-1].points[0], newest.points[0]) > _TRAIL_SPACING:
            trail.append(newest)
        while trail:
            offset = trail[0].points[0] - tool
            if offset @ offset > LEAD**2 and offset @ trail[0].velocity >= 0:
                return trail[0]
            trail.popleft()
        return newest

    def _undeflected(
        self, joints: np.ndarray, desired: VelocityCommand, jacobian: np.ndarray
    ) -> VelocityCommand:
        """`desired`, slowed until the safety filter would not slide the tool off the path."""
        geometry = self._scene.wide.place(joints)
        for share in _SLOWINGS:
            velocity = share * desired.velocity
            change = jacobian @ (
                self._project(geometry, joints, velocity, desired.metric) - velocity
            )
            if np.linalg.norm(change) <= _DEFLECTION * np.linalg.norm(jacobian @ velocity):
                return VelocityCommand(velocity, desired.metric)
        return VelocityCommand(0 * joints)

    def _plan(self, points: np.ndarray) -> Work[None]:
        yield from self._check_keep_outs(points)
        scale = self._scene.arm.description.workspace.scale
        beside = np.flatnonzero(np.linalg.norm(points - self._tool, axis=1) < scale * _ON_PATH)
        on_path = len(beside) > 0
        modes = [OrientationMode(self._setpoint.orientation, exact=True, may_slow=True)]
        if self._setpoint.orientation is None:
            modes = [
                OrientationMode(self._own, exact=True),
                OrientationMode(self._own),
                OrientationMode(may_slow=True),
            ]
        for self._mode in modes:
            tolerance = _SAME if self._mode is modes[-1] else _ALIKE
            self._failed = FailedStarts(self._scene.arm, tolerance)
            waypoints = yield from self._by_way_of(0, points)
            if not (waypoints or on_path):
                if self._mode.orientation is None:
                    waypoints = yield from self._past_hardest_place(points)
                waypoints = waypoints or (yield from self._in_another_posture(points))
            elif not waypoints and beside[0] > 0:
                waypoints = yield from self._by_way_of(beside[0], points)
            if waypoints:
                exact = on_path or self._setpoint.keep_out is not None
                self._approach = RouteFollower(waypoints, self._scene.arm, exact)
                return
        reason = self._furthest.failure or "no way to its start was found"
        if on_path:
            reason += "; the tool is on the path, and will not leave it to change posture"
        raise InfeasibleError(f"the path cannot be followed: {reason}")

    def _check_keep_outs(self, points: np.ndarray) -> Work[None]:
        """Refuse a path that begins or ends in a keep-out, or that no swerve takes round one."""
        keep_out, workspace = self._setpoint.keep_out, self._scene.arm.description.workspace
        for first in range(0, len(points), _POINTS_A_PIECE):
            if keep_out is None:
                return
            for row in first + np.flatnonzero(keep_out(points[first : first + _POINTS_A_PIECE])):
                at_an_end = row in (0, len(points) - 1)
                beside = points[row] + swerves_across(points[row] - points[row - 1])
                if at_an_end or (keep_out(beside) | ~workspace.contains(beside)).all():
                    place = point_text(points[row])
                    raise InfeasibleError(f"the path cannot be followed: {place} is in a keep-out")
                yield
            yield

    def _by_way_of(self, row: int, points: np.ndarray) -> Work[list[np.ndarray]]:
        """Postures straight to that point and back along the path to its start.

        There are none unless the path can be followed after them.
        """
        scene = self._scene
        keep_out = self._setpoint.keep_out
        given = self._setpoint.ahead_orientations
        rotations = None if given is None else Rotation.from_matrix([self._own, *given[row::-1]])
        line = line_through(np.vstack([self._tool, points[row::-1]]), rotations)
        way, turns = poses_at(line, marks_along(line))
        if keep_out and enters(nearness(scene.arm, keep_out, way), may_end_near=True):
            return []
        mode = self._mode._replace(may_slow=True)
        postures, failure = yield from simulate_path(scene, self._start, way, turns, mode)
        if failure and not self._furthest.postures:
            self._furthest = PathCheck([], failure)
        return (
            [] if failure or not (yield from self._can_follow(postures[-1], points)) else postures
        )

    def _in_another_posture(self, points: np.ndarray) -> Work[list[np.ndarray]]:
        """A route to a posture at the start from which the path can be followed."""
        scene, mode = self._scene, self._mode
        orientation = mode.orientation if mode.exact else None
        query = (scene, self._start, points[0], orientation, self._rng)
        ends = yield from find_postures(*query)
        if len(ends) == 0 and self._setpoint.orientation is not None:  # one may be within tolerance
            ends = np.vstack([ends, *(yield from nearest_postures(*query))[:1]])
        upright, tilt = (
            (self._own, UPRIGHT_ENOUGH) if orientation is None else (orientation, UPRIGHT)
        )
        tilted = np.zeros(len(ends), bool)
        if orientation is None and len(ends):
            tilted = scene.observe(ends).orientation[:, :, 2] @ upright[:, 2] < np.cos(tilt)
        rows = np.argsort(tilted, kind="stable")
        rows = np.concatenate([rows[:_NEAREST], _spread(rows[_NEAREST:])])
        fit: list[np.ndarray] = []
        for end in ends[rows[~tilted[rows]]]:
            if (yield from self._can_follow(end, points)):
                fit.append(end)
                if len(fit) <= _ROUTES and (
                    waypoints := (yield from self._route([end], _BUDGET // _ROUTES, upright, tilt))
                ):
                    return waypoints
                if len(fit) == _ENOUGH:
                    break
        for axes in (upright, upright, None) if fit else ():
            if waypoints := (yield from self._route(fit, 2 * _BUDGET, axes)):
                return waypoints
        # No route to these keeps the tool upright, so they come last, and the first fit will do.
        for end in ends[rows[tilted[rows]]]:
            if (yield from self._can_follow(end, points)) and (
                waypoints := (yield from self._route([end], _BUDGET // _ROUTES, None))
            ):
                return waypoints
        return []

    def _past_hardest_place(self, points: np.ndarray) -> Work[list[np.ndarray]]:
        """A route to a start that is found by going back from where the simulations have failed.

        The servo may get past that place from very few of the postures at the start.
        """
        scene, row = self._scene, STRIDE * len(self._furthest.postures)
        if not 0 < row < len(points):
            return []
        ends = yield from find_postures(scene, self._start, points[row], None, self._rng)
        for end in _spread(ends):
            way, failure = yield from simulate_path(scene, end, points[row::-1], None, self._mode)
            if not failure and (yield from self._can_follow(way[-1], points)):
                for axes in (self._own, None):
                    if waypoints := (yield from self._route(way[-1:], _BUDGET, axes)):
                        return waypoints
        return []

    def _route(
        self,
        ends: list[np.ndarray],
        budget: int,
        upright: np.ndarray | None,
        tilt: float = UPRIGHT_ENOUGH,
    ) -> Work[list[np.ndarray] | None]:
        planner = RRTConnect(self._scene, self._rng, budget, self._setpoint.keep_out, upright, tilt)
        return (yield from planner.route(self._start, np.array(ends)))

    def _can_follow(self, joints: np.ndarray, points: np.ndarray) -> Work[bool]:
        if joints in self._failed:
            return False
        turns = self._setpoint.ahead_orientations
        outcome = yield from simulate_path(self._scene, joints, points, turns, self._mode)
        if turns is None and not outcome.failure and isinstance(self._setpoint, PathStart):
            failure = lagging(self._scene, np.array(outcome.postures), self._setpoint.pace)
            outcome = outcome._replace(failure=failure)
        if len(outcome.postures) >= len(self._furthest.postures):
            self._furthest = outcome
        if outcome.failure:
            self._failed.add(joints, outcome)
        return not outcome.failure


def _spread(rows: np.ndarray) -> np.ndarray:
    """Up to `_OTHERS` of the rows, evenly spaced."""
    return rows[:: 1 + len(rows) // _OTHERS]
