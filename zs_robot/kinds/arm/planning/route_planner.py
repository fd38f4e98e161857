"""The look-ahead for rewards whose way matters: whole routes, chosen by their true return."""

import itertools

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.ik import (
    Work,
    damped_steps,
    find_postures,
    joint_bounds,
    precision_of,
)
from zs_robot.kinds.arm.planning.keep_outs import enters
from zs_robot.kinds.arm.planning.route_cost import RouteCost
from zs_robot.kinds.arm.planning.route_tracker import RouteTracker, resampled
from zs_robot.kinds.arm.planning.rrt import RRTConnect
from zs_robot.kinds.arm.tasks.best_postures import posture_search
from zs_robot.reaching.control.rollout_model import DECAY, RolloutModel
from zs_robot.reaching.tasks.named_reward import points_of
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.features import AXIS

_SEGMENTS, _FINER = 20, 3  # of a route that is compared; times as many for one that is checked
_BATCH = 8  # routes in one piece
_BENDS = np.sin(np.pi * np.outer(np.linspace(0, 1, _SEGMENTS + 1), [1, 2, 3])) / [1, 2, 4]
_SHARES = np.linspace(0, 1, _SEGMENTS + 1)[:, None]
_ROLLOUT_STEPS, _ROLLOUT_SPREAD = 7, 0.8
_DAMPINGS = np.geomspace(0.06, 0.003, 9)  # m, for each step of inverse kinematics
_TIE = 0.05  # of a task's sensitivity
_SAME = 0.01  # of a task's range
_SAME_START = 0.2  # rad
_GAIN = 0.98  # the share of the present route's cost that another may have, to replace it
_DIP = 1.0  # of the task's range: a route with more regret on the way is worth waiting to better
_PATIENCE, _IDLE = 30, 25  # rounds: of such waiting; without a gain, after which the search ends
_BEFORE_RRT = 8  # rounds without any free route
_GUESSES, _NEAR, _FAR = 24, 1.0, 2.5  # for inverse kinematics; rad of their widest spread
_FALLBACK_REACHES = (2.0, 1.0, 0.4)  # rad
_SHORT = 0.3  # rad: no better route is sought for so little
_RRT_BUDGET = 20_000  # poses checked
_CHECKS = 48  # poses of one route that are checked for collisions, at most
_CHECK_SPACING = 0.06  # rad


class RoutePlanner:
    """An anytime search for the route of least regret, which the arm follows meanwhile.

    The first candidates are straight lines to the best postures, and the rollouts of the model's
    policy that its value ranks highest. The best is then bent at random, a batch in each piece of
    work. If none of those is free, RRT-Connect supplies a route to improve on.
    """

    def __init__(
        self,
        model: RolloutModel,
        scene: Scene,
        setpoint: Setpoint,
        joints: np.ndarray,
        target: np.ndarray,
        rollouts: int,
    ) -> None:
        self.target = target
        """The tool's position at the end of the route."""
        self.failed = False
        """Whether no route has been found, or the arm is stuck on it."""
        self._model, self._scene, self._setpoint, self._count = model, scene, setpoint, rollouts
        self._search, self._rng = posture_search(scene.arm), np.random.default_rng(0)
        self._cost = RouteCost(scene, setpoint, self._search.features)
        self._joints, self._velocity = joints, 0 * joints
        self._bounds, self._scales = joint_bounds(scene.arm), scene.arm.scales
        self._tracker: RouteTracker | None = None
        self._going = False
        self._work = self._plan()

    @property
    def activity(self) -> str:
        """The current stage, for the status. It is "" at the end of the route."""
        if not (self._tracker and self._going):
            return "planning"
        return "" if self._tracker.arrived else "on the way to the best pose"

    @property
    def has_route(self) -> bool:
        """Whether any free route has been found."""
        return self._tracker is not None

    def go_on_with(self, setpoint: Setpoint) -> bool:
        """Take the same task's setpoint under another overlay, unless that spoils the plan."""
        ours, theirs = self._setpoint.posture, setpoint.posture
        if ours and theirs:
            best = ours.postures[0]
            alike = (
                ours.postures is theirs.postures
                and abs(ours.regret(best) - theirs.regret(best)) < _SAME
            )
        else:
            alike = ours is theirs and np.allclose(
                setpoint.nearest(self.target), self.target, atol=1e-4
            )
        self._setpoint, self._cost = (
            setpoint,
            RouteCost(self._scene, setpoint, self._search.features),
        )
        rest = self._fine(self._tracker.rest(self._joints))[0] if self._tracker else None
        return bool(alike and not self.failed and (rest is None or self._is_free(rest)))

    def plan_piece(self) -> None:
        """Do one piece of the search, if any is left."""
        next(self._work, None)

    def follow(self, joints: np.ndarray, period: float) -> np.ndarray | None:
        """The joint velocities for this tick, or None while there is no route to follow."""
        self._velocity += ((joints - self._joints) / period - self._velocity) / 2
        self._joints = joints
        if not (self._tracker and self._going):
            return None
        self.failed = self._tracker.stuck
        return self._tracker(joints, period)

    def _plan(self) -> Work[None]:
        """Search for routes to the best postures, or if those are cut off, to the best nearby."""
        self._ends = yield from self._first_ends()
        yield from self._improve()
        task, scene = self._setpoint.posture, self._scene
        for reach in _FALLBACK_REACHES if task else ():
            query = (task.reward, self._joints, scene.wide, scene.constraint, None, reach)
            if not self._tracker and (optimum := (yield from self._search.run(*query))):
                self._ends = optimum.postures
                yield from self._improve()
        self.failed |= not self._tracker

    def _improve(self) -> Work[None]:
        """Find ever better routes to `_ends`, until that gains no more or there is none."""
        if not len(self._ends):
            return
        best = yield from self._consider(self._lines(self._ends))
        if not (self._tracker and self._tracker.left < _SHORT):
            best = yield from self._consider(np.vstack([best[None], (yield from self._rollouts())]))
            others = yield from self._solved(self._guesses(_FAR))
            self._ends = np.vstack([self._ends, others])
            best = yield from self._consider(np.vstack([best[None], self._lines(others)]))
        idle = 0
        for number in itertools.count():
            waited = number >= (_PATIENCE if self._tracker else _BEFORE_RRT)
            if waited and not (self._going or (yield from self._set_off())):
                return
            tracker = self._tracker
            if tracker and self._going and (idle > _IDLE or tracker.left < _SHORT):
                return
            best = yield from self._consider(self._variants(best))
            idle = idle + 1 if self._tracker is tracker else 0

    def _lines(self, ends: np.ndarray) -> np.ndarray:
        """Straight routes to the nearest of `ends` (k, j)."""
        offsets = ends - self._joints
        nearest = np.abs(offsets / self._scales).max(1).argsort(kind="stable")[: _BATCH - 1]
        return self._joints + _SHARES * offsets[nearest, None]

    def _guesses(self, spread: float) -> np.ndarray:
        return self._rng.normal(
            self._joints, np.linspace(0, spread, _GUESSES)[:, None] * self._scales
        )

    def _first_ends(self) -> Work[np.ndarray]:
        """Best postures (k, j). A task's own are sought again if the situation has changed."""
        task, scene, joints = self._setpoint.posture, self._scene, self._joints
        if not task:
            ends = yield from self._solved(self._guesses(_NEAR))
            if not len(ends):
                ends = yield from find_postures(scene, joints, self.target, None, self._rng)
            return ends
        moved = (
            task.start is None or np.abs((task.start - joints) / self._scales).max() > _SAME_START
        )
        ends = self._allowed(task.postures)
        if moved or not len(ends):
            query = (task.reward, joints, scene.wide, scene.constraint, task.postures)
            optimum = yield from self._search.run(*query)
            ends = optimum.postures if optimum else ends
        return ends

    def _solved(self, guesses: np.ndarray) -> Work[np.ndarray]:
        """The allowed postures that IK finds from `guesses` (n, j), and that are as good as any."""
        scene, task, axes = self._scene, self._setpoint.posture, None
        guesses = np.where(self._search.moves_tool, guesses, self._joints)
        if task and task.reward.names & {*AXIS, "tilt"}:  # the tool may still roll about its axis
            axes = scene.bare.place(self._ends[0]).orientation() * [0, 0, 2]
        target = scene.bare.place(self._ends[0]).tool() if task else self.target
        for number, damping in enumerate(scene.arm.description.workspace.scale * _DAMPINGS, 1):
            steps = damped_steps(scene.observe, guesses, target, axes, damping)
            guesses = (guesses + steps).clip(*self._bounds)
            if number % 3 == 0:
                yield
        guesses = np.where(self._search.moves_tool, guesses, self._joints)
        guesses = self._search.nearest_turns(guesses, self._joints)
        values = self._search.features(guesses)
        solved = np.linalg.norm(points_of(values) - target, axis=1) < precision_of(scene.arm)
        if task:
            solved &= -task.reward(values) <= task.regret(self._ends[0]) + _TIE * task.sensitivity
        return self._allowed(guesses[solved])

    def _allowed(self, postures: np.ndarray) -> np.ndarray:
        least = 0.9 * self._scene.arm.description.limits.standoff
        clear = [self._scene.close.place(posture).clearance() >= least for posture in postures]
        postures = postures[np.array(clear, bool)]
        return postures[self._scene.allows(postures)] if len(postures) else postures

    def _rollouts(self) -> Work[np.ndarray]:
        """The best rollouts of the perturbed policy, each drawn to the nearest best posture."""
        model, count = self._model, self._count
        spreads = np.linspace(0, _ROLLOUT_SPREAD, count)[:, None]
        perturbations = spreads * self._rng.normal(size=(count, len(self._joints)))
        states = [self._joints[None].repeat(count, 0)]
        for time in range(_ROLLOUT_STEPS):
            actions = (model.act(states[-1]) + perturbations * DECAY**time).clip(-1, 1)
            states.append(model.step(states[-1], actions))
            if time == 2:
                values = np.append(np.inf, model.value(states[-1])[1:])
            yield
        routes = np.stack(states, 1)[(-values).argsort()[: _BATCH - 1]].astype(float)
        found = yield from self._solved(routes[:, -1])
        ends = self._ends = np.vstack([self._ends, found])
        routes = resampled(routes, _SEGMENTS, self._scales)
        nearest = np.linalg.norm(routes[:, -1:] - ends, axis=2).argmin(1)
        return routes + _SHARES * (ends[nearest, None] - routes[:, -1:])

    def _variants(self, route: np.ndarray) -> np.ndarray:
        """The route from here on, and random bends of it. Some are straighter, or end elsewhere."""
        rng, ends, tracker = self._rng, self._ends, self._tracker if self._going else None
        if tracker:
            route = resampled(tracker.rest(self._joints)[None], _SEGMENTS, self._scales)[0]
        length = np.linalg.norm((route[-1] - route[0]) / self._scales)
        widest = 0.15 * length if tracker else max(0.5, 0.3 * length)
        spreads = widest * np.geomspace(0.1, 1, _BATCH)[:, None, None] * self._scales
        routes = route + _BENDS @ (spreads * rng.normal(size=(_BATCH, 3, len(self._scales))))
        line = route[0] + _SHARES * (route[-1] - route[0])
        routes[0], routes[1] = route, route + rng.uniform(0, 0.6) * (line - route)
        routes[2] += _SHARES * (ends[rng.integers(len(ends))] - route[-1])
        if not self._tracker:  # the cheapest route collides, so start afresh too
            others = ends[rng.integers(len(ends), size=_BATCH // 2), None]
            routes[-len(others) :] += line - route + _SHARES * (others - route[-1])
        return routes

    def _consider(self, routes: np.ndarray) -> Work[np.ndarray]:
        """Take the cheapest of routes (c, n, j) that is free and a gain. Return the cheapest."""
        routes = routes + (1 - _SHARES) * (self._joints - routes[:, :1])
        lines = self._joints + _SHARES * (routes[:, -1:] - self._joints)
        routes = np.where(self._search.moves_tool, routes, lines)
        routes[:, 1:-1] = routes[:, 1:-1].clip(*self._bounds)
        costs = self._cost(routes, self._velocity).costs
        order = costs.argsort()
        yield
        promising = order[costs[order] < _GAIN * costs[0]][:2] if self._tracker else order
        for count, row in enumerate(promising, 1):
            route = np.vstack([self._joints, routes[row, 1:]])
            if self._is_free(self._fine(route)[0]):
                yield
                adopted = self._adopt(route, _FINER)
                yield
                if adopted:
                    return route
            elif count % 3 == 0 or self._tracker:
                yield
        return routes[0 if self._tracker else order[0]]

    def _fine(self, route: np.ndarray) -> np.ndarray:
        return resampled(route[None], _SEGMENTS * _FINER, self._scales)

    def _adopt(self, route: np.ndarray, stride: int) -> bool:
        """Follow every `stride`th point of a free route, if a closer look shows it to be a gain."""
        rivals = [self._tracker.rest(self._joints)] if self._tracker else []
        fine = np.vstack([self._fine(one) for one in (route, *rivals)])
        costs, dips, *_ = self._cost(fine, self._velocity)
        if costs[0] > costs.min():
            return False
        followed = fine[:1, ::stride]
        self._tracker = RouteTracker(self._scene, followed[0], self._cost(followed, self._velocity))
        self._going |= bool(dips[0] < _DIP)
        if self._setpoint.posture:
            self.target = self._scene.bare.place(route[-1]).tool()
        return True

    def _is_free(self, route: np.ndarray) -> bool:
        """Whether a route (n, j) avoids collisions and keep-outs, and keeps the constraint."""
        scene, keep_out = self._scene, self._setpoint.keep_out
        if keep_out and enters(keep_out(points_of(self._search.features(route))).astype(int)):
            return False
        allowed = scene.allows(route)
        if not allowed[allowed.argmax() :].all():  # the start may be nearer to the boundary
            return False
        least = min(scene.arm.description.limits.standoff, scene.close.place(route[0]).clearance())
        count = min(_CHECKS, 2 + int(np.abs(np.diff(route, axis=0)).sum() / _CHECK_SPACING))
        rows = (np.arange(count) * 0.618 % 1 * len(route)).astype(
            int
        )  # out of order, to fail early
        return scene.close.is_clear(0.85 * least, route[rows])

    def _set_off(self) -> Work[bool]:
        """Stop waiting for a better route, and return whether there is one at all."""
        if not self._tracker:
            planner = RRTConnect(self._scene, self._rng, _RRT_BUDGET, self._setpoint.keep_out)
            ends = self._lines(self._ends)[:, -1]
            if waypoints := (yield from planner.route(self._joints, ends)):
                self._adopt(np.array(waypoints), 1)
        self._going = self._tracker is not None
        return self._going
