"""Giving way to moving obstacles: step aside to a posture that they will miss, and come back."""

import math

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.moving_obstacles import MovingObstacles
from zs_robot.kinds.arm.planning.ik import Work, damped_steps, finish, joint_bounds
from zs_robot.kinds.arm.planning.keep_outs import KeepOut
from zs_robot.kinds.arm.planning.rrt import RouteFollower, RRTConnect
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.robots.poses import angles_between

# Metres from a moving obstacle, for an arm of full size.
_THREAT, _SAFE, _FAR = 0.04, 0.07, 0.3
_SLOWEST = 0.25  # of the speed limits, next to a moving obstacle
_HORIZON, _LONGEST_HORIZON = 2.0, 5.0  # s at full speed, and at any
_REVIEW = 0.05  # s between forecasts
_INTENT = 0.35  # s for which the task is taken to keep the arm's present velocity
_REACTION, _SPEED_SHARE, _SAMPLE_TIME = 0.15, 0.8, 0.07  # s, of the speed limits, s: of a move
_SPREADS = np.geomspace(0.12, 1.5, 224)[:, None]  # rad, of the candidate postures
_PROJECTIONS, _DAMPING = 3, 0.03  # steps and metres, to keep the tool's pose
_TURN_COST, _SHIFT_COST = 1.5, 2.0  # rad of joint motion that a radian and a metre of the tool cost
_GAPS_A_SECOND = 5000


class Evasion:
    """A supervisor that takes over from the task's policy while an obstacle is predicted to hit.

    It samples postures near the present one, and goes to the cheapest that keeps the whole arm
    clear, within the constraint and the keep-outs. Once the danger has passed it returns to where
    it took over, so that the task goes on from there.
    """

    def __init__(self, scene: Scene, settings: Settings) -> None:
        self.obstacles = MovingObstacles(scene)
        self.speed_share = 1.0
        """The share of its speed that the arm may use, which falls near a moving obstacle."""
        self._scene, self._settings, self._period = scene, settings, 1 / settings.rate
        self._scale, self._rng = scene.arm.description.workspace.scale, np.random.default_rng(0)
        self._called_at = self._reviewed_at = -math.inf
        self._gaps_taken = 0
        self._home: np.ndarray | None = None
        self._refuge: np.ndarray | None = None
        self._follower: RouteFollower | None = None
        self._search: Work[None] | None = None

    @property
    def active(self) -> bool:
        """Whether the arm has left its task."""
        return self._home is not None

    def __call__(
        self,
        now: float,
        joints: np.ndarray,
        velocity: np.ndarray,
        max_speed: float,
        keep_out: KeepOut | None,
    ) -> VelocityCommand | None:
        """The joint velocities for this tick of a live task, or None if its policy may act.

        `velocity` is the arm's present one, and `max_speed` the limit on its tool in m/s.
        """
        if now - self._called_at > 1.5 * self._period:  # the task before this one has ended
            self._reset()
        self._called_at = now
        if now - self._reviewed_at >= _REVIEW and not self._search:
            self._reviewed_at, self._max_speed, self._keep_out = now, max_speed, keep_out
            self.speed_share = 1.0
            if self.obstacles.predict(now) or self.active:
                self._review(joints, velocity)
        if self._home is None:
            return None
        if self._search:
            self.obstacles.predict(now)
            if next(self._search, "over"):
                self._search = None
        if self._follower and (command := self._follower(joints, self._period)):
            return command
        if self._refuge is self._home:
            self._reset()
        return VelocityCommand(0 * joints)

    def _reset(self) -> None:
        self._home = self._refuge = self._follower = self._search = None

    def _review(self, joints: np.ndarray, velocity: np.ndarray) -> None:
        """Decide whether to go on, to look for a refuge, or to return."""
        gap = self.obstacles.gap(joints, 0.0)
        threat, safe = (min(self._scale * each, 0.95 * gap) for each in (_THREAT, _SAFE))
        if self._home is None:
            self._intent = joints + _INTENT * velocity
            if self._least_gap(joints, self._intent, threat) < threat:
                self._home, self._refuge = joints + _REACTION / 2 * velocity, joints
                self._search = self._find_refuge(joints)
        elif self._refuge is not self._home and all(
            self._least_gap(joints, end, safe) >= safe for end in (self._home, self._intent)
        ):
            if finish(self._is_free(joints, self._home)):
                self._go(joints, self._home)
            elif gap > self._scale * _FAR / 2:  # what is in the way has stopped, and is not passing
                self._reset()
        else:
            assert self._refuge is not None
            if self._least_gap(joints, self._refuge, threat) < threat:
                if self._refuge is self._home:
                    self._go(joints, joints)
                self._search = self._find_refuge(joints)
        if self._refuge is self._home:
            gaps = self._scale * _THREAT, self._scale * _FAR
            self.speed_share = float(np.interp(gap, gaps, (_SLOWEST, 1)))

    def _go(self, joints: np.ndarray, refuge: np.ndarray) -> None:
        self._refuge = refuge
        self._follower = RouteFollower([joints, refuge], self._scene.arm, exact=False)

    def _find_refuge(self, joints: np.ndarray) -> Work[None]:
        """Head for the cheapest safe posture, or else for the one that is missed most widely."""
        best, safe = self._refuge, self._scale * _SAFE
        assert best is not None
        widest = self._least_gap(joints, best, -math.inf)
        for candidate in (yield from self._candidates(joints, best)):
            if self._gaps_taken > _GAPS_A_SECOND * self._period:
                self._gaps_taken = 0
                yield
            gap = self._least_gap(joints, candidate, widest, longer=1.5)
            if gap > widest and (yield from self._is_free(joints, candidate)):
                best, widest = candidate, gap
                if gap >= safe:
                    break
        self._go(joints, best)

    def _candidates(self, joints: np.ndarray, refuge: np.ndarray) -> Work[np.ndarray]:
        """Postures (n, j), cheapest first. Some keep the tool's pose, or its position or axes."""
        scene, arm = self._scene, self._scene.arm
        own, postures = scene.observe(joints[None]), self._rng.normal(joints, _SPREADS * arm.scales)
        postures[3::4] += refuge - joints  # so that a search that is repeated gets further
        tool, axes, damping = own.tool[0], own.orientation[0], self._scale * _DAMPING
        for _ in range(_PROJECTIONS):
            tools = scene.observe(postures[::2]).tool
            tools[::4] = tool
            postures[::2] += damped_steps(scene.observe, postures[::2], tools, axes, damping)
            postures[1::8] += damped_steps(scene.observe, postures[1::8], tool, None, damping)
            yield
        postures = postures.clip(*joint_bounds(arm))
        postures = np.vstack([joints, postures[scene.allows(postures)]])
        state = scene.observe(postures)
        costs = (
            np.abs((postures - joints) / arm.scales).max(1)
            + _SHIFT_COST * np.linalg.norm(state.tool - tool, axis=1) / self._scale
            + _TURN_COST * angles_between(state.orientation, axes)
        )
        return postures[costs.argsort()]

    def _is_free(self, start: np.ndarray, end: np.ndarray) -> Work[bool]:
        planner = RRTConnect(self._scene, self._rng, budget=0, keep_out=self._keep_out)
        limits = self._scene.arm.description.limits
        if self._scene.close.place(end).clearance() < limits.clearance:
            return False
        return bool((yield from planner.route(start, end[None])))

    def _least_gap(
        self, start: np.ndarray, end: np.ndarray, enough: float, longer: float = 1.0
    ) -> float:
        """The least predicted gap in metres, on a straight move and then at rest.

        It returns early with any gap that is less than `enough`.
        """
        obstacles, scale = self.obstacles, self._settings.speed_scale
        if not obstacles.speed:
            return math.inf
        time = duration = self._duration(start, end)
        least, safe = math.inf, self._scale * _SAFE
        while time <= duration + longer * min(_HORIZON / scale, _LONGEST_HORIZON):
            gap = obstacles.gap(end, time)
            self._gaps_taken, least = self._gaps_taken + 1, min(least, gap)
            if least < enough:
                return least
            time += max(gap - safe, safe / 2) / obstacles.speed  # it cannot close any faster
        count = math.ceil((duration - _REACTION) * scale / _SAMPLE_TIME)
        for share in np.arange(1, count) / max(1, count):
            time = _REACTION + share * (duration - _REACTION)
            gap = obstacles.gap(start + share * (end - start), time)
            self._gaps_taken, least = self._gaps_taken + 1, min(least, gap)
            if least < enough:
                break
        return least

    def _duration(self, start: np.ndarray, end: np.ndarray) -> float:
        """The seconds that a straight move takes, about."""
        scene, scale = self._scene, self._settings.speed_scale
        speed = min(scale * scene.arm.description.limits.tool_speed, self._max_speed)
        if scene.constraint:
            speed = min(speed, scene.constraint.speed_limit(start[None]))
        way = math.dist(scene.bare.place(start).tool(), scene.bare.place(end).tool())
        turning = np.abs((end - start) / scene.arm.speeds).max() / scale
        return _REACTION + min(max(way / speed, turning) / _SPEED_SHARE, _LONGEST_HORIZON / scale)
