"""The way out of a dead end: find another posture for the target, and a route to it."""

import numpy as np

from zs_robot.control.assistance.compromise import nearest_postures
from zs_robot.control.assistance.postures import find_postures
from zs_robot.control.assistance.routes import Router, Work
from zs_robot.control.assistance.servo import GAIN, ToolError
from zs_robot.control.guide import Wish
from zs_robot.control.sliding import Slider
from zs_robot.robots.scene import Scene
from zs_robot.tasks.objective import Aim

_BUDGET = 20_000  # poses checked
_MAX_ENDS = 64
_COMPROMISES = 2  # tried in turn, before all the worse ones at once
_CORNER, _ARRIVED = 0.12, 0.01  # rad
_CREEPING = 1.0  # s without getting nearer to a waypoint, after which the route is given up
_REHEARSALS, _REHEARSAL_STEPS, _STEPS_A_PIECE = 40, 400, 6
_REHEARSAL_PERIOD = 0.1  # s
_ON_TRACK = 0.002  # m


class Detour:
    """Plans a piece in each tick while the arm waits, and then follows the route.

    Before a path, it takes only a posture from which the servo can follow all of it. If the
    present one will do, the arm does not move.
    """

    def __init__(
        self,
        scene: Scene,
        joints: np.ndarray,
        aim: Aim,
        target: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.arrived = False
        self.impossible = False
        """Whether no posture puts the tool at the target."""
        self.compromise: np.ndarray | None = None
        """The tool's axes at the end, if they can be no nearer to the aim's than these."""
        self._scene, self._rng = scene, rng
        self._planning: Work[None] | None = self._plan(joints, aim, target)
        self._waypoints: list[np.ndarray] = []
        self._nearest, self._time_stuck = np.inf, 0.0

    @property
    def activity(self) -> str:
        """For the status."""
        return "planning" if self._planning else "taking a detour"

    def think(self) -> None:
        """Do a piece of the planning, if any is left."""
        if self._planning and next(self._planning, "over"):
            self._planning = None

    def follow(self, joints: np.ndarray, period: float) -> Wish | None:
        """What to do at `joints`. None once the detour is over, for better or worse."""
        if self._planning:
            return Wish(np.zeros_like(joints))
        while self._waypoints:
            offset, last = self._waypoints[0] - joints, len(self._waypoints) == 1
            distance = np.abs(offset / self._scene.arm.scales).max()
            self._time_stuck = 0.0 if distance < self._nearest else self._time_stuck + period
            self._nearest = min(self._nearest, distance - 1e-4)
            if distance > (_ARRIVED if last else _CORNER):
                speed = GAIN if last else 2 * GAIN
                return Wish(speed * offset) if self._time_stuck < _CREEPING else None
            self._waypoints.pop(0)
            self._nearest, self.arrived = np.inf, last
        return None

    def _plan(self, joints: np.ndarray, aim: Aim, target: np.ndarray) -> Work[None]:
        if aim.ahead is not None and (yield from self._can_follow(joints, aim.ahead)):
            self._waypoints = [joints]
            return
        ends = yield from find_postures(self._scene, joints, target, aim.orientation, self._rng)
        if len(ends) == 0:
            yield from self._settle_for_less(joints, target, aim.orientation)
            return
        if aim.ahead is not None:
            for end in ends[:: 1 + len(ends) // _REHEARSALS]:
                if (yield from self._can_follow(end, aim.ahead)):
                    self._waypoints = yield from self._route(joints, end[None], _BUDGET // 20)
                    if self._waypoints:
                        return
        self._waypoints = yield from self._route(joints, ends[:_MAX_ENDS], _BUDGET)

    def _settle_for_less(
        self, joints: np.ndarray, target: np.ndarray, orientation: np.ndarray | None
    ) -> Work[None]:
        scene = self._scene
        groups = yield from nearest_postures(scene, joints, target, orientation, self._rng)
        self.impossible = not groups
        if worse := groups[_COMPROMISES:]:
            groups = [*groups[:_COMPROMISES], np.vstack(worse)]
        for ends in groups:
            self._waypoints = yield from self._route(joints, ends, _BUDGET // 4)
            if self._waypoints:
                if orientation is not None:
                    self.compromise = scene.bare.place(self._waypoints[-1]).orientation()
                return

    def _route(self, joints: np.ndarray, ends: np.ndarray, budget: int) -> Work[list[np.ndarray]]:
        return (yield from Router(self._scene, self._rng, budget).route(joints, ends)) or []

    def _can_follow(self, joints: np.ndarray, path: np.ndarray) -> Work[bool]:
        """Rehearse the servo and the safety filter's sliding along `path`."""
        arm, slide = self._scene.arm, Slider(self._scene.arm)
        longest = arm.speeds * _REHEARSAL_PERIOD
        for index, point in enumerate(path[:: 2 + len(path) // _REHEARSAL_STEPS]):
            posed = self._scene.wide.place(joints)
            error = ToolError.of(posed, point, None)
            wish = error.steer(0 * joints, error.vector / _REHEARSAL_PERIOD)
            step = _REHEARSAL_PERIOD * slide(posed, joints, *wish)
            joints = joints + step
            missed = np.linalg.norm(error.vector - error.jacobian @ step)
            if missed > _ON_TRACK or (np.abs(step) > longest).any():
                return False
            if index % _STEPS_A_PIECE == 0:
                yield
        return True
