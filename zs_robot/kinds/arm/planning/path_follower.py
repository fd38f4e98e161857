"""Plans the whole of a path while the arm stands still, goes to its start, and follows it."""

import math
from collections import deque

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.kinds.arm.constraint_projection import ConstraintProjection
from zs_robot.kinds.arm.planning.ik import find_postures
from zs_robot.kinds.arm.planning.keep_outs import enters, nearness
from zs_robot.kinds.arm.planning.nearest_pose_ik import nearest_postures
from zs_robot.kinds.arm.planning.path_check import Grip, PathCheck, point_text, rehearse
from zs_robot.kinds.arm.planning.rrt import RouteFollower, RRTConnect, Work
from zs_robot.kinds.arm.planning.servo import GAIN, ToolError
from zs_robot.kinds.arm.scene import Scene
from zs_robot.kinds.arm.tasks.overlay import swerves_across
from zs_robot.reaching.control.policy import InfeasibleError, VelocityCommand
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.reaching.tasks.paths import line_through, marks_along, poses_at

_ON_PATH = 0.02  # m, for an arm of full size, within which the tool is on the path
_NEAREST, _OTHERS = 8, 16  # postures that are rehearsed: the nearest, and a spread of the rest
_BUDGET, _ROUTES = 10_000, 4  # poses checked for a route, and the most postures that it may end in
_LEAD, _TRAIL_SPACING = 0.007, 0.001  # m: of the servo's target over the tool, and between targets
_POINTS_A_PIECE = 200
_SLOWINGS = (1.0, 0.5, 0.25, 0.1)  # shares of its speed that are tried near a new obstacle
_DEFLECTION = 0.05  # the share of the tool's velocity that sliding may change


class PathFollower:
    """The arm moves only once the way to the path, and all of the path, have been rehearsed.

    If they cannot be, `think` raises InfeasibleError. Where the path gives no orientations, the
    tool keeps its own if it can, and else stays as near to it as the positions allow.
    """

    def __init__(
        self, scene: Scene, joints: np.ndarray, setpoint: Setpoint, rng: np.random.Generator
    ) -> None:
        self._scene, self._start, self._setpoint, self._rng = scene, joints, setpoint, rng
        posed = scene.bare.place(joints)
        self._tool, self._own = posed.tool(), posed.orientation()
        self._grip, self._slide = (
            Grip(self._own, setpoint.orientation is not None),
            ConstraintProjection(scene.arm),
        )
        self._approach: RouteFollower | None = None
        self._planning = None if setpoint.ahead is None else self._plan(setpoint.ahead)
        self._rehearsed_among = None if setpoint.ahead is None else scene.obstacles
        self._furthest = PathCheck([])
        self._trail: deque[Setpoint] = deque()

    @property
    def activity(self) -> str:
        """For the status, until the tool is at the start."""
        return "planning" if self._planning else "going to the path" if self._approach else ""

    def think(self) -> None:
        """Do a piece of the planning, if any is left."""
        if self._planning and next(self._planning, "over"):
            self._planning = None

    def follow(self, joints: np.ndarray, setpoint: Setpoint, period: float) -> VelocityCommand:
        """What to do at `joints`."""
        if self._planning or (setpoint.keep_out and setpoint.keep_out(setpoint.points)[0]):
            return VelocityCommand(0 * joints)
        if self._approach:
            if desired := self._approach(joints, period):
                return desired
            if not self._approach.arrived:
                raise InfeasibleError("the way to the start of the path is no longer free")
            self._approach = None
        posed, exact = self._scene.bare.place(joints), self._grip.exact
        setpoint = self._next_setpoint(setpoint, posed.tool())
        orientation = (
            self._grip.orientation if setpoint.orientation is None else setpoint.orientation
        )
        error = ToolError.of(posed, setpoint.points[0], orientation)
        twist = np.concatenate([setpoint.velocity, error.lever * setpoint.angular_velocity])
        desired = error.track(twist[: len(error.vector)], GAIN, position_first=not exact)
        if self._scene.obstacles and self._scene.obstacles is not self._rehearsed_among:
            return self._undeflected(joints, desired, error.jacobian[: 6 if exact else 3])
        return desired

    def _next_setpoint(self, newest: Setpoint, tool: np.ndarray) -> Setpoint:
        """The first aim that the tool has yet to pass, so that a lagging tool cuts no corner."""
        trail = self._trail
        if not trail or math.dist(trail[-1].points[0], newest.points[0]) > _TRAIL_SPACING:
            trail.append(newest)
        while trail:
            offset = trail[0].points[0] - tool
            if offset @ offset > _LEAD**2 and offset @ trail[0].velocity >= 0:
                return trail[0]
            trail.popleft()
        return newest

    def _undeflected(
        self, joints: np.ndarray, desired: VelocityCommand, jacobian: np.ndarray
    ) -> VelocityCommand:
        """`desired`, slowed until the safety filter would not slide the tool off the path."""
        posed = self._scene.wide.place(joints)
        for share in _SLOWINGS:
            velocity = share * desired.velocity
            change = jacobian @ (self._slide(posed, joints, velocity, desired.metric) - velocity)
            if np.linalg.norm(change) <= _DEFLECTION * np.linalg.norm(jacobian @ velocity):
                return VelocityCommand(velocity, desired.metric)
        return VelocityCommand(0 * joints)

    def _plan(self, points: np.ndarray) -> Work[None]:
        yield from self._check_keep_outs(points)
        scale = self._scene.arm.description.workspace.scale
        beside = np.flatnonzero(np.linalg.norm(points - self._tool, axis=1) < scale * _ON_PATH)
        on_path = len(beside) > 0
        grips = [Grip(self._setpoint.orientation, exact=True, may_slow=True)]
        if self._setpoint.orientation is None:
            grips = [Grip(self._own, exact=True), Grip(self._own), Grip(), Grip(may_slow=True)]
        for self._grip in grips:
            waypoints = yield from self._by_way_of(0, points)
            if not (waypoints or on_path):
                waypoints = yield from self._in_another_posture(points)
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
        scene, keep_out, given = (
            self._scene,
            self._setpoint.keep_out,
            self._setpoint.ahead_orientations,
        )
        rotations = None if given is None else Rotation.from_matrix([self._own, *given[row::-1]])
        line = line_through(np.vstack([self._tool, points[row::-1]]), rotations)
        way, turns = poses_at(line, marks_along(line))
        if keep_out and enters(nearness(scene.arm, keep_out, way), may_end_near=True):
            return []
        grip = self._grip._replace(may_slow=True)
        postures, failure = yield from rehearse(scene, self._start, way, turns, grip)
        if failure and not self._furthest.postures:
            self._furthest = PathCheck([], failure)
        return (
            [] if failure or not (yield from self._can_follow(postures[-1], points)) else postures
        )

    def _in_another_posture(self, points: np.ndarray) -> Work[list[np.ndarray]]:
        """A route to a posture at the start from which the path can be followed."""
        scene, grip = self._scene, self._grip
        orientation = grip.orientation if grip.exact else None
        question = (scene, self._start, points[0], orientation, self._rng)
        ends = yield from find_postures(*question)
        if len(ends) == 0 and self._setpoint.orientation is not None:  # one may be within tolerance
            ends = np.vstack([ends, *(yield from nearest_postures(*question))[:1]])
        others, keep_out = ends[_NEAREST:], self._setpoint.keep_out
        fit: list[np.ndarray] = []
        for end in [*ends[:_NEAREST], *others[:: 1 + len(others) // _OTHERS]]:
            if len(fit) < _ROUTES and (yield from self._can_follow(end, points)):
                fit.append(end)
                router = RRTConnect(scene, self._rng, _BUDGET // _ROUTES, keep_out, orientation)
                if waypoints := (yield from router.route(self._start, end[None])):
                    return waypoints
        router = RRTConnect(scene, self._rng, _BUDGET, keep_out)
        return (yield from router.route(self._start, np.array(fit))) or []

    def _can_follow(self, joints: np.ndarray, points: np.ndarray) -> Work[bool]:
        turns = self._setpoint.ahead_orientations
        outcome = yield from rehearse(self._scene, joints, points, turns, self._grip)
        if len(outcome.postures) >= len(self._furthest.postures):
            self._furthest = outcome
        return not outcome.failure
