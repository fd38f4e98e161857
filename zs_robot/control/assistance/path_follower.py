"""Plans the whole of a path while the arm stands still, goes to its start, and follows it."""

import math
from collections import deque

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.control.assistance.compromise import nearest_postures
from zs_robot.control.assistance.keep_outs import enters, nearness
from zs_robot.control.assistance.postures import find_postures
from zs_robot.control.assistance.rehearsal import Grip, Rehearsal, point_text, rehearse
from zs_robot.control.assistance.routes import RouteFollower, Router, Work
from zs_robot.control.assistance.servo import GAIN, ToolError
from zs_robot.control.guide import InfeasibleError, Wish
from zs_robot.control.sliding import Slider
from zs_robot.robots.scene import Scene
from zs_robot.tasks.objective import Aim
from zs_robot.tasks.overlay import swerves_across
from zs_robot.tasks.paths import line_through, marks_along, poses_at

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
        self, scene: Scene, joints: np.ndarray, aim: Aim, rng: np.random.Generator
    ) -> None:
        self._scene, self._start, self._aim, self._rng = scene, joints, aim, rng
        posed = scene.bare.place(joints)
        self._tool, self._own = posed.tool(), posed.orientation()
        self._grip, self._slide = Grip(self._own, aim.orientation is not None), Slider(scene.arm)
        self._approach: RouteFollower | None = None
        self._planning = None if aim.ahead is None else self._plan(aim.ahead)
        self._rehearsed_among = None if aim.ahead is None else scene.obstacles
        self._furthest = Rehearsal([])
        self._trail: deque[Aim] = deque()

    @property
    def activity(self) -> str:
        """For the status, until the tool is at the start."""
        return "planning" if self._planning else "going to the path" if self._approach else ""

    def think(self) -> None:
        """Do a piece of the planning, if any is left."""
        if self._planning and next(self._planning, "over"):
            self._planning = None

    def follow(self, joints: np.ndarray, aim: Aim, period: float) -> Wish:
        """What to do at `joints`."""
        if self._planning or (aim.keep_out and aim.keep_out(aim.points)[0]):
            return Wish(0 * joints)
        if self._approach:
            if wish := self._approach(joints, period):
                return wish
            if not self._approach.arrived:
                raise InfeasibleError("the way to the start of the path is no longer free")
            self._approach = None
        posed, exact = self._scene.bare.place(joints), self._grip.exact
        aim = self._next_aim(aim, posed.tool())
        orientation = self._grip.orientation if aim.orientation is None else aim.orientation
        error = ToolError.of(posed, aim.points[0], orientation)
        twist = np.concatenate([aim.velocity, error.lever * aim.angular_velocity])
        wish = error.track(twist[: len(error.vector)], GAIN, position_first=not exact)
        if self._scene.obstacles and self._scene.obstacles is not self._rehearsed_among:
            return self._undeflected(joints, wish, error.jacobian[: 6 if exact else 3])
        return wish

    def _next_aim(self, newest: Aim, tool: np.ndarray) -> Aim:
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

    def _undeflected(self, joints: np.ndarray, wish: Wish, jacobian: np.ndarray) -> Wish:
        """`wish`, slowed until the safety filter would not slide the tool off the path."""
        posed = self._scene.wide.place(joints)
        for share in _SLOWINGS:
            velocity = share * wish.velocity
            change = jacobian @ (self._slide(posed, joints, velocity, wish.metric) - velocity)
            if np.linalg.norm(change) <= _DEFLECTION * np.linalg.norm(jacobian @ velocity):
                return Wish(velocity, wish.metric)
        return Wish(0 * joints)

    def _plan(self, points: np.ndarray) -> Work[None]:
        yield from self._check_keep_outs(points)
        scale = self._scene.arm.description.workspace.scale
        beside = np.flatnonzero(np.linalg.norm(points - self._tool, axis=1) < scale * _ON_PATH)
        on_path = len(beside) > 0
        grips = [Grip(self._aim.orientation, exact=True, may_slow=True)]
        if self._aim.orientation is None:
            grips = [Grip(self._own, exact=True), Grip(self._own), Grip(), Grip(may_slow=True)]
        for self._grip in grips:
            waypoints = yield from self._by_way_of(0, points)
            if not (waypoints or on_path):
                waypoints = yield from self._in_another_posture(points)
            elif not waypoints and beside[0] > 0:
                waypoints = yield from self._by_way_of(beside[0], points)
            if waypoints:
                exact = on_path or self._aim.keep_out is not None
                self._approach = RouteFollower(waypoints, self._scene.arm, exact)
                return
        reason = self._furthest.failure or "no way to its start was found"
        if on_path:
            reason += "; the tool is on the path, and will not leave it to change posture"
        raise InfeasibleError(f"the path cannot be followed: {reason}")

    def _check_keep_outs(self, points: np.ndarray) -> Work[None]:
        """Refuse a path that begins or ends in a keep-out, or that no swerve takes round one."""
        keep_out, workspace = self._aim.keep_out, self._scene.arm.description.workspace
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
        scene, keep_out, given = self._scene, self._aim.keep_out, self._aim.ahead_orientations
        rotations = None if given is None else Rotation.from_matrix([self._own, *given[row::-1]])
        line = line_through(np.vstack([self._tool, points[row::-1]]), rotations)
        way, turns = poses_at(line, marks_along(line))
        if keep_out and enters(nearness(scene.arm, keep_out, way), may_end_near=True):
            return []
        grip = self._grip._replace(may_slow=True)
        postures, failure = yield from rehearse(scene, self._start, way, turns, grip)
        if failure and not self._furthest.postures:
            self._furthest = Rehearsal([], failure)
        return (
            [] if failure or not (yield from self._can_follow(postures[-1], points)) else postures
        )

    def _in_another_posture(self, points: np.ndarray) -> Work[list[np.ndarray]]:
        """A route to a posture at the start from which the path can be followed."""
        scene, grip = self._scene, self._grip
        orientation = grip.orientation if grip.exact else None
        question = (scene, self._start, points[0], orientation, self._rng)
        ends = yield from find_postures(*question)
        if len(ends) == 0 and self._aim.orientation is not None:  # one may be within tolerance
            ends = np.vstack([ends, *(yield from nearest_postures(*question))[:1]])
        others, keep_out = ends[_NEAREST:], self._aim.keep_out
        fit: list[np.ndarray] = []
        for end in [*ends[:_NEAREST], *others[:: 1 + len(others) // _OTHERS]]:
            if len(fit) < _ROUTES and (yield from self._can_follow(end, points)):
                fit.append(end)
                router = Router(scene, self._rng, _BUDGET // _ROUTES, keep_out, orientation)
                if waypoints := (yield from router.route(self._start, end[None])):
                    return waypoints
        router = Router(scene, self._rng, _BUDGET, keep_out)
        return (yield from router.route(self._start, np.array(fit))) or []

    def _can_follow(self, joints: np.ndarray, points: np.ndarray) -> Work[bool]:
        turns = self._aim.ahead_orientations
        outcome = yield from rehearse(self._scene, joints, points, turns, self._grip)
        if len(outcome.postures) >= len(self._furthest.postures):
            self._furthest = outcome
        return not outcome.failure
