"""The policy of an arm's `assisted` mode."""

import math

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.jerk_limiter import largest
from zs_robot.kinds.arm.planning.devices import CANDIDATES
from zs_robot.kinds.arm.planning.ik import is_obstructed
from zs_robot.kinds.arm.planning.keep_outs import KeepOut, heads_into
from zs_robot.kinds.arm.planning.mpc import PIECES, SamplingMPC
from zs_robot.kinds.arm.planning.path_follower import PathFollower
from zs_robot.kinds.arm.planning.replanner import Replanner
from zs_robot.kinds.arm.planning.route_policy import RoutePolicy, needs_route
from zs_robot.kinds.arm.planning.servo import GAIN, ToolError, holding_axis, holding_orientation
from zs_robot.kinds.arm.planning.straight import is_alike, is_straight_way_open
from zs_robot.reaching.control.goal_stream import MovingGoal
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.control.rollout_model import RolloutModel
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.poses import angles_between

_FAR, _NEAR = 0.12, 0.04  # m, for an arm of full size: the servo fades in between them
_ARRIVED = 0.001  # m
_AXIS_FREEDOMS = 5  # that a position and an axis take
_PIECES_A_SECOND = 100
_NEW_TARGET, _NEW_TURN = 0.02, 0.15  # m, rad
_PURSUIT_GAIN, _PURSUIT_ERROR = 10.0, 0.03  # 1/s, for up to so many metres of the error
_PROGRESS = 0.85  # the error must fall to this share of its least
_RESTING = 0.15  # rad moved, at most
_STALL_AT_REST, _STALL_MOVING = 0.6, 3.0  # s, at full speed


class Assisted:
    """The actor under sampling MPC, a servo near the target, and a replanner for dead ends.

    The way is planned before the arm moves if it leads to a pose behind an obstacle, is under a
    constraint, or should keep the tool's orientation. Paths are left to a `PathFollower`, and
    rewards whose way matters to a `RoutePolicy`.
    """

    def __init__(
        self,
        rollout_model: RolloutModel,
        scene: Scene,
        settings: Settings,
        detours: int = 4,
        candidates: int = CANDIDATES["cpu"],
    ) -> None:
        self._rollout_model, self._scene, self._detours = rollout_model, scene, detours
        self._period, self._settings = 1 / settings.rate, settings
        self._pieces = max(1, round(_PIECES_A_SECOND / settings.rate))
        self._small_pieces = max(1, round(PIECES * _PIECES_A_SECOND / settings.rate))
        self._speeds, scale = scene.arm.speeds, scene.arm.description.workspace.scale
        self._far, self._near = scale * _FAR, scale * _NEAR
        self._mpc = SamplingMPC(rollout_model, scene, candidates)
        self._rng = np.random.default_rng(0)
        self._anchor = np.full(3, np.inf)
        self._detour: Replanner | None = None
        self._keep_out: KeepOut | None = None
        self._path: PathFollower | None = None
        self._route: RoutePolicy | None = None
        self._candidates = candidates
        self._anchor_axes: np.ndarray | None = None
        self._nearest_orientation: np.ndarray | None = None
        self.moving_goal: MovingGoal | None = None
        """The goal's motion, which the pipeline sets in each tick while a stream moves it."""

    @property
    def activity(self) -> str:
        """The current manoeuvre, such as a detour, or ""."""
        if manoeuvre := self._route or self._detour:
            return manoeuvre.activity
        return self._path.activity if self._path else ""

    @property
    def is_servoing_to_pose(self) -> bool:
        """Whether the target is a full pose at rest, and no manoeuvre is under way."""
        busy = self._path or self.moving_goal or self.activity
        return self._setpoint.orientation is not None and not busy

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take a new setpoint. A plan stands unless the target or the keep-outs have changed."""
        if self._route and self._route.holds_for(setpoint):
            self._setpoint = setpoint
            return self._route.planner.target
        self._setpoint, self._target = setpoint, self._rollout_model.track(setpoint, joints)
        moved = math.dist(self._target, self._anchor) > _NEW_TARGET
        if setpoint.orientation is not None and self._anchor_axes is not None:
            moved |= float(angles_between(setpoint.orientation, self._anchor_axes)) > _NEW_TURN
        if moved and self.moving_goal:  # the plan goes on, with a new chance of a detour
            self._anchor, self._anchor_axes, moved = self._target, setpoint.orientation, False
            self._detours_left, self._position_only = self._detours, False
            self._nearest_orientation = None
        outdated, self._keep_out = moved or setpoint.keep_out != self._keep_out, setpoint.keep_out
        if setpoint.on_path or (setpoint.ahead is not None and self._detours):
            if self._path is None or (outdated and not setpoint.on_path):
                self._path = PathFollower(self._scene, joints, setpoint, self._rng)
                self._anchor, self._detour = self._target, None
        elif outdated or self._route:
            self._anchor, self._detour = self._target, None
            self._anchor_axes = setpoint.orientation
            self._servo_only = self._position_only = False
            self._held_axes: np.ndarray | None = None
            self._held_axis: np.ndarray | None = None
            self._nearest_orientation = None
            self._detours_left = self._detours
            self._stall = _Stall()
            self._route = None
            if needs_route(setpoint) and (self._detours or setpoint.posture):
                parts = self._rollout_model, self._scene, self._settings, self._candidates
                self._route = RoutePolicy(*parts, setpoint, joints, self._target)
            elif self._detours:
                self._choose_way(joints)
        return self._target

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """The joint velocities for this tick."""
        if self._route and (command := self._route(joints, self._pieces)):
            return command
        self._route = None
        if self._path:
            for _ in range(self._pieces):
                self._path.plan_piece()
            return self._path.follow(joints, self._setpoint, self._period)
        if self._detour:
            for _ in range(self._pieces):
                self._detour.plan_piece()
            if desired := self._detour.follow(joints, self._period):
                return desired
            self._end_detour(self._detour)
        setpoint = self._setpoint
        orientation = (
            setpoint.orientation if self._nearest_orientation is None else self._nearest_orientation
        )
        orientation = self._held_axes if orientation is None else orientation
        orientation = None if self._position_only else orientation
        error = ToolError.of(self._scene.bare.place(joints), self._target, orientation)
        seconds = self._period * self._settings.speed_scale
        stalled = self._stall.update(error.size, joints / self._scene.arm.scales, seconds)
        keep_out, goal = setpoint.keep_out, self.moving_goal
        given = setpoint.goal
        if goal and given is not None and error.size < self._far and (self._target == given).all():
            desired, stalled, self._stall = self._pursue(goal, orientation), False, _Stall()
        else:
            desired = self._approach(joints, error)
        forbidden = keep_out is not None and heads_into(
            self._scene, keep_out, joints, desired.velocity, self._settings.speed_scale
        )
        if (forbidden or (stalled and error.size >= _ARRIVED)) and self._detours_left:
            self._begin_detour(joints)
        return VelocityCommand(0 * joints) if forbidden else desired

    def _choose_way(self, joints: np.ndarray) -> None:
        """Leave the way to the actor, go straight with the orientation held, or plan a detour."""
        scene, setpoint = self._scene, self._setpoint
        own = scene.bare.place(joints).orientation()
        if (scene.constraint and not setpoint.activity) or is_alike(own, setpoint.orientation):
            axes = own if setpoint.orientation is None else setpoint.orientation
            if is_straight_way_open(scene, joints, self._target, axes, setpoint.keep_out):
                self._servo_only, self._held_axes = True, axes
            else:
                self._begin_detour(joints)
        elif is_obstructed(scene, joints, self._target, setpoint):
            self._begin_detour(joints)
        elif setpoint.orientation is None and setpoint.goal is not None:
            # Among obstacles, or with no joint to spare, holding the axis leads into dead ends.
            spare = len(joints) > _AXIS_FREEDOMS and not scene.obstacles
            self._held_axis = own[:, 2] if spare else None

    def _pursue(self, goal: MovingGoal, orientation: np.ndarray | None) -> VelocityCommand:
        """The servo's velocities for a goal that moves, with that motion fed forward."""
        if orientation is self._setpoint.orientation:
            orientation = goal.orientation
        error = ToolError.of(self._scene.bare, goal.position, orientation)
        twist = np.pad(goal.twist, (0, 6 - len(goal.twist))) * np.repeat([1, error.lever], 3)
        extra = (_PURSUIT_GAIN - GAIN) * error.bounded(_PURSUIT_ERROR)
        return error.track(
            twist[: len(extra)] + extra, GAIN, position_first=goal.orientation is None
        )

    def _approach(self, joints: np.ndarray, error: ToolError) -> VelocityCommand:
        """The actor's velocities far from the target, blended into the servo's near it."""
        if self._held_axes is not None:
            command = error.steer(0 * joints, GAIN * error.bounded(2 * self._far))
            return holding_orientation(command, self._scene.bare)
        desired = GAIN * error.vector
        if self._servo_only or error.size < _ARRIVED:
            return error.steer(0 * joints, desired)
        velocity = (
            self._speeds * min(1.0, error.size / self._near) * self._action(joints, error.size)
        )
        if self._held_axis is not None:
            velocity = holding_axis(velocity, self._scene.bare.place(joints), self._held_axis)
        if error.size >= self._far:
            return VelocityCommand(velocity)
        return error.steer(velocity, desired, 1 - self._actor_share(error.size))

    def _begin_detour(self, joints: np.ndarray) -> None:
        self._detour = Replanner(self._scene, joints, self._setpoint, self._target, self._rng)
        self._detours_left -= 1
        self._held_axes = self._held_axis = None

    def _end_detour(self, detour: Replanner) -> None:
        """Hand over to the servo. If no detour is left, it stops as near as it can get."""
        exhausted = detour.impossible or not (detour.arrived or self._detours_left)
        self._servo_only = detour.arrived or exhausted
        self._nearest_orientation = detour.nearest_orientation if detour.arrived else None
        self._position_only = detour.impossible
        self._detours_left = 0 if exhausted else self._detours_left
        self._detour, self._stall = None, _Stall()

    def _action(self, joints: np.ndarray, distance: float) -> np.ndarray:
        action = self._rollout_model.act(joints[None])[0].astype(float)
        if distance > self._near:
            for _ in range(self._small_pieces):
                self._mpc.plan_piece(joints, self._setpoint)
            action += self._mpc.perturbation * self._actor_share(distance)
        return action.clip(-1, 1)

    def _actor_share(self, distance: float) -> float:
        """The actor's share of the control: 0 near the target, and 1 beyond the servo's range."""
        return min(1.0, max(0.0, (distance - self._near) / (self._far - self._near)))


class _Stall:
    """Stall detector: the error has stopped falling, briefly at rest or for longer in motion."""

    def __init__(self) -> None:
        self._least_error = np.inf
        self._rest: np.ndarray | float = np.inf
        self._since_progress = self._since_motion = 0.0

    def update(self, error: float, joints: np.ndarray, seconds: float) -> bool:
        self._since_progress += seconds
        self._since_motion += seconds
        if error < _PROGRESS * self._least_error:
            self._least_error, self._since_progress, self._since_motion = error, 0.0, 0.0
        if largest(joints - self._rest) > _RESTING:
            self._rest, self._since_motion = joints, 0.0
        return self._since_motion > _STALL_AT_REST or self._since_progress > _STALL_MOVING
