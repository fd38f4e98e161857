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

_SEGMENTS, _FINER = 20, 3  # of a route that is compared; times as many for one that is checked
_BATCH = 10  # routes in one piece
_BENDS = np.sin(np.pi * np.outer(np.linspace(0, 1, _SEGMENTS + 1), [1, 2, 3])) / [1, 2, 4]
_SHARES = np.linspace(0, 1, _SEGMENTS + 1)[:, None]
_ROLLOUT_STEPS, _ROLLOUT_SPREAD = 8, 0.8
_DAMPINGS = np.geomspace(0.06, 0.003, 9)  # m, for each step of inverse kinematics
_SAME_START = 0.2  # rad
_GAIN = 0.98  # the share of the present route's cost that another may have, to replace it
_DIP = 1.0  # of the task's range: a route with more regret on the way is worth waiting to better
_PATIENCE, _IDLE = 40, 25  # rounds: of such waiting; without a gain, after which the search ends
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
        self._model, self._scene, self._setpoint, self._rollouts = model, scene, setpoint, rollouts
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
        ends = yield from (
            self._best_postures() if self._setpoint.posture else self._postures_at_target()
        )
        if not len(ends):
            self.failed = True
            return
        best = yield from self._consider(
            self._joints + _SHARES * (ends[:_BATCH, None] - self._joints)
        )
        if not (self._tracker and self._tracker.left < _SHORT):
            proposals = yield from self._proposals(ends)
            best = yield from self._consider(np.concatenate([best[None], proposals]))
        idle = 0
        for number in itertools.count():
            if number == _PATIENCE and not (yield from self._set_off(ends)):
                self.failed = True
                return
            tracker = self._tracker
            if tracker and self._going and (idle > _IDLE or tracker.left < _SHORT):
                return
            best = yield from self._consider(self._variants(best, ends))
            idle = idle + 1 if self._tracker is tracker else 0

    def _best_postures(self) -> Work[np.ndarray]:
        """The task's best postures, searched for again if the situation has changed."""
        task, scene = self._setpoint.posture, self._scene
        moved = (
            task.start is None
            or np.abs((task.start - self._joints) / self._scales).max() > _SAME_START
        )
        ends = self._allowed(task.postures)
        if moved or not len(ends):
            query = (task.reward, self._joints, scene.wide, scene.constraint, task.postures)
            optimum = yield from self._search.run(*query)
            ends = optimum.postures if optimum else ends
        return ends

    def _postures_at_target(self) -> Work[np.ndarray]:
        """Postures with the tool at the target, the nearest first."""
        spreads = np.linspace(0, 1, 2 * _BATCH)[:, None] * self._scales
        ends = self._allowed((yield from self._solved(self._rng.normal(self._joints, spreads))))
        if not len(ends):
            return (
                yield from find_postures(self._scene, self._joints, self.target, None, self._rng)
            )
        return ends[np.abs((ends - self._joints) / self._scales).max(1).argsort()]

    def _solved(self, guesses: np.ndarray) -> Work[np.ndarray]:
        """The postures with the tool at the target that are found from `guesses` (n, j)."""
        scene, guesses = self._scene, np.where(self._search.moves_tool, guesses, self._joints)
        for number, damping in enumerate(scene.arm.description.workspace.scale * _DAMPINGS, 1):
            steps = damped_steps(scene.observe, guesses, self.target, None, damping)
            guesses = (guesses + steps).clip(*self._bounds)
            if number % 5 == 0:
                yield
        misses = np.linalg.norm(scene.observe(guesses).tool - self.target, axis=1)
        return guesses[misses < precision_of(scene.arm)]

    def _allowed(self, postures: np.ndarray) -> np.ndarray:
        least = 0.9 * self._scene.arm.description.limits.standoff
        clear = [self._scene.close.place(posture).clearance() >= least for posture in postures]
        postures = postures[np.array(clear, bool)]
        return postures[self._scene.allows(postures)] if len(postures) else postures

    def _proposals(self, ends: np.ndarray) -> Work[np.ndarray]:
        """The best rollouts of the perturbed policy, each drawn to the nearest best posture."""
        model, count = self._model, self._rollouts
        spreads = np.linspace(0, _ROLLOUT_SPREAD, count)[:, None]
        perturbations = spreads * self._rng.normal(size=(count, len(self._joints)))
        states = [self._joints[None].repeat(count, 0)]
        for time in range(_ROLLOUT_STEPS):
            actions = (model.act(states[-1]) + perturbations * DECAY**time).clip(-1, 1)
            states.append(model.step(states[-1], actions))
            if time == 2:
                values = np.append(np.inf, model.value(states[-1])[1:])
            if time % 2:
                yield
        routes = np.stack(states, 1)[(-values).argsort()[: _BATCH - 1]].astype(float)
        if not self._setpoint.posture:
            ends = np.vstack([ends, self._allowed((yield from self._solved(routes[:, -1])))])
        routes = resampled(routes, _SEGMENTS, self._scales)
        nearest = np.linalg.norm(routes[:, -1:] - ends, axis=2).argmin(1)
        return routes + _SHARES * (ends[nearest, None] - routes[:, -1:])

    def _variants(self, route: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The route from here on, and random bends of it. Some are straighter, or end elsewhere."""
        rng, tracker = self._rng, self._tracker if self._going else None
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
        promising = order[costs[order] < _GAIN * costs[0]] if self._tracker else order
        for row in promising[:2]:
            if (yield from self._adopt(routes[row])):
                return routes[row]
        return routes[0 if self._tracker else order[0]]

    def _adopt(self, route: np.ndarray, checked: bool = False) -> Work[bool]:
        """Follow `route` from now on, if a closer look shows it to be free and a gain."""
        routes = [np.vstack([self._joints, route[1:]])]
        routes += [self._tracker.rest(self._joints)] if self._tracker else []
        fine = np.concatenate(
            [resampled(one[None], _SEGMENTS * _FINER, self._scales) for one in routes]
        )
        costs, dips, *_ = self._cost(fine, self._velocity)
        gains = len(costs) == 1 or costs[0] < costs[1]
        if gains and not checked:
            yield
        if free := gains and (checked or self._is_free(fine[0])):
            route = fine[:1, ::_FINER] if not checked else fine[:1]
            self._tracker = RouteTracker(self._scene, route[0], self._cost(route, self._velocity))
            self._going |= bool(dips[0] < _DIP)
            if self._setpoint.posture:
                self.target = self._scene.bare.place(route[0, -1]).tool()
        yield
        return free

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

    def _set_off(self, ends: np.ndarray) -> Work[bool]:
        """Stop waiting for a better route, and return whether there is one at all."""
        if not self._tracker:
            planner = RRTConnect(self._scene, self._rng, _RRT_BUDGET, self._setpoint.keep_out)
            if waypoints := (yield from planner.route(self._joints, ends)):
                yield from self._adopt(np.array(waypoints), checked=True)
        self._going = self._tracker is not None
        return self._going
