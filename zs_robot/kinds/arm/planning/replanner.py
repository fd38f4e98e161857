"""Detours out of a dead end: inverse kinematics for the target, and a route by RRT-Connect."""

from typing import Any

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.ik import (
    Work,
    crowded_by_obstacle,
    find_postures,
    inverse_kinematics,
    nearest_postures,
)
from zs_robot.kinds.arm.planning.rrt import (
    LEVEL,
    UPRIGHT,
    UPRIGHT_ENOUGH,
    RouteFollower,
    RRTConnect,
)
from zs_robot.kinds.arm.planning.servo import holding_orientation
from zs_robot.kinds.arm.planning.straight import ALIKE, is_alike
from zs_robot.reaching.control.policy import InfeasibleError, VelocityCommand
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.poses import angles_between

_BUDGET = 20_000  # poses checked
_MAX_ENDS = 64
_FALLBACKS = 2  # tried in turn, before all the worse ones at once
_STANDOFF_SLACK = 5e-4  # m by which a posture may lack the standoff, and still hold its pose


class Replanner:
    """One detour, which is planned a piece in each tick while the arm waits, and then followed.

    If obstacles or keep-outs leave no way to a pose, or the constraint none to any target,
    `plan_piece` raises InfeasibleError.
    """

    def __init__(
        self,
        scene: Scene,
        joints: np.ndarray,
        setpoint: Setpoint,
        target: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.impossible = False
        """Whether no posture puts the tool at the target."""
        self.nearest_orientation: np.ndarray | None = None
        """The tool's axes at the end, if the setpoint's own cannot be reached."""
        self._scene, self._start, self._target, self._rng = scene, joints, target, rng
        self._orientation, self._keep_out = setpoint.orientation, setpoint.keep_out
        self._planning: Work[None] | None = self._plan()
        self._follower: RouteFollower | None = None
        self._level = False
        self._constrained = scene.constraint is not None and not setpoint.activity

    @property
    def arrived(self) -> bool:
        """Whether the arm has come to the end of the route."""
        return bool(self._follower and self._follower.arrived)

    @property
    def activity(self) -> str:
        """The current stage, for the status."""
        return "planning" if self._planning else "taking a detour"

    def plan_piece(self) -> None:
        """Do one piece of the planning, if any is left."""
        if self._planning and next(self._planning, "over"):
            self._planning = None

    def follow(self, joints: np.ndarray, period: float) -> VelocityCommand | None:
        """The joint velocities for this tick. None once the detour has ended or failed."""
        if self._planning:
            return VelocityCommand(np.zeros_like(joints))
        command = self._follower(joints, period) if self._follower else None
        if command and self._level:
            return holding_orientation(command, self._scene.bare.place(joints))
        return command

    def _plan(self) -> Work[None]:
        scene, orientation = self._scene, self._orientation
        query = (scene, self._start, self._target, orientation, self._rng)
        obstructed = orientation is not None and bool(scene.obstacles or self._keep_out)
        own = scene.bare.place(self._start).orientation()
        ends = yield from find_postures(*query, self._constrained or is_alike(own, orientation))
        if obstructed:  # the safety filter would push the arm away from the others
            least = scene.arm.description.limits.standoff - _STANDOFF_SLACK
            ends = ends[[scene.close.place(end).clearance() >= least for end in ends]]
        if len(ends):
            attempts: list[dict[str, Any]] = [{"upright": orientation}] * 2
            if not obstructed:
                upright = own if orientation is None else orientation
                attempts = [{"upright": upright, "tilt": UPRIGHT_ENOUGH, "budget": _BUDGET // 4}]
            if orientation is not None and is_alike(own, orientation):
                level = {"upright": orientation, "tilt": LEVEL}
                twist = angles_between(own, orientation) < ALIKE
                attempts = [level | {"twist": True}] * int(twist) + [level, *attempts[:1]]
            for attempt in [*attempts, {}]:
                if (yield from self._route(ends[:_MAX_ENDS], **attempt)):
                    return
        else:
            if obstructed:
                self._refuse_if_occupied((yield from inverse_kinematics(*query)))
            refused = self._constrained and orientation is not None
            groups = [] if refused else (yield from nearest_postures(*query))
            self.impossible = not groups
            if (yield from self._route_to_nearest(groups)):
                return
        if self._constrained:
            what = "no way to the target was found" if len(ends) else "no posture at the target"
            raise InfeasibleError(f"{what} that keeps the constraint")
        if obstructed:
            raise InfeasibleError("no way to the pose was found past the obstacles and keep-outs")

    def _refuse_if_occupied(self, postures: np.ndarray) -> None:
        """Refuse a pose that only an obstacle rules out, and do not approximate it."""
        for posture in postures:
            if crowded_by_obstacle(geometry := self._scene.close.place(posture)):
                raise InfeasibleError(f"at the pose, {geometry.closest_pair()} would be too close")

    def _route_to_nearest(self, groups: list[np.ndarray]) -> Work[bool]:
        if worse := groups[_FALLBACKS:]:
            groups = [*groups[:_FALLBACKS], np.vstack(worse)]
        for ends in groups:
            if waypoints := (yield from self._route(ends, _BUDGET // 4)):
                if self._orientation is not None:
                    self.nearest_orientation = self._scene.bare.place(waypoints[-1]).orientation()
                return True
        return False

    def _route(
        self,
        ends: np.ndarray,
        budget: int = _BUDGET,
        upright: np.ndarray | None = None,
        tilt: float = UPRIGHT,
        twist: bool = False,
    ) -> Work[list[np.ndarray]]:
        scene, keep_out = self._scene, self._keep_out
        planner = RRTConnect(scene, self._rng, budget, keep_out, upright, tilt, twist)
        waypoints = (yield from planner.route(self._start, ends)) or []
        self._follower = RouteFollower(waypoints, scene.arm, exact=keep_out is not None)
        self._level = tilt == LEVEL
        return waypoints
