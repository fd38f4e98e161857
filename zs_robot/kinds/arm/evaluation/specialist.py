"""The reference for returns: a planner that has the true reward, the whole episode and MuJoCo.

The planner does not use the learned model. It optimises routes through joint space by the
cross-entropy method, under the speed limits, and the best few are then simulated.
"""

import itertools
from collections.abc import Callable

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.ik import find_postures, finish
from zs_robot.kinds.arm.planning.rrt import RRTConnect
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.robot import Observation
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.reaching.tasks.search import Reward, ascend, suppress_nearby

_SAMPLES, _PEAKS = 30_000, 12
_POSTURES_PER_PEAK, _ROUTES = 16, 3
_KNOTS, _STEPS_PER_SEGMENT = 3, 12
_POPULATION, _ELITE, _ROUNDS = 160, 12, 24
_CORNER, _GAIN = 0.15, 10.0  # rad, 1/s
_AROUND = 0.004 * np.vstack([np.eye(3), -np.eye(3)])  # m


class RoutePolicy:
    """A policy that passes waypoints as fast as the safety filter allows, and stays at the last."""

    activity = "following a route"

    def __init__(self, route: np.ndarray) -> None:
        self._waypoints = list(route)

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """The route is fixed, whatever the setpoint."""
        return setpoint.points[0]

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """Head for the next waypoint."""
        while len(self._waypoints) > 1 and np.abs(self._waypoints[0] - joints).max() < _CORNER:
            self._waypoints.pop(0)
        return VelocityCommand(_GAIN * (self._waypoints[0] - joints))


class Specialist:
    """The planner for one start and one reward, which maps a batch of states to rewards (n,)."""

    def __init__(
        self,
        scene: Scene,
        reward: Callable[[Observation], np.ndarray],
        start: np.ndarray,
        seconds: float,
    ) -> None:
        self._scene, self._reward, self._start, self._seconds = scene, reward, start, seconds
        self._observe, self._rng = scene.observe, np.random.default_rng(0)
        self._description = scene.arm.description

    def ends_for(self, reward: Reward) -> np.ndarray:
        """Postures (k, j) at the peaks of a reward of the position."""
        return np.vstack([self._postures(peak) for peak in self._peaks(reward)])

    def routes(self, ends: np.ndarray) -> list[np.ndarray]:
        """A few candidate routes, each of waypoints (k, j), that begin as moves to `ends`."""
        ends = np.vstack([self._start, ends])
        shares = np.linspace(0, 1, _KNOTS + 1)[1:, None]
        straight = self._start + shares * (ends - self._start)[:, None]
        straight = straight[np.argsort(-self._returns(straight))]
        free = itertools.islice(filter(self._is_free, straight), _ROUTES)
        routes = [self._improve(route) for route in free]
        best = straight[: len(straight) // 2 + 1, -1]
        planned = finish(RRTConnect(self._scene, self._rng, 20_000).route(self._start, best))
        return [*routes, np.array(planned or [self._start])]

    def _peaks(self, reward: Reward) -> list[np.ndarray]:
        """The reward's highest peak, and the nearest of the peaks that are nearly as high."""
        workspace = self._description.workspace
        points = workspace.sample(_SAMPLES, self._rng)
        rewards, tool = reward(points), self._observe(self._start[None]).tool
        gains = (rewards - rewards.mean()) / (rewards.max() - rewards.mean())
        nearness = gains - 0.1 * np.linalg.norm(points - tool, axis=1)
        rows = [
            gains.argmax(),
            *suppress_nearby(points, np.argsort(-nearness)[:1000], 0.15, _PEAKS),
        ]
        return [ascend(reward, points[row], workspace)[0] for row in rows]

    def _postures(self, peak: np.ndarray) -> np.ndarray:
        postures = finish(find_postures(self._scene, self._start, peak, None, self._rng))
        return postures[:_POSTURES_PER_PEAK]

    def _improve(self, best: np.ndarray) -> np.ndarray:
        mean, spread = best, np.full(best.shape, 0.25) * self._scene.arm.scales
        for _ in range(_ROUNDS):
            sizes = self._rng.choice([0.2, 1.0], (_POPULATION, _KNOTS, 1))
            routes = mean + sizes * spread * self._rng.normal(size=(_POPULATION, *best.shape))
            routes = np.concatenate([[best], routes])
            order = np.argsort(-self._returns(routes), kind="stable")
            better = order[: np.flatnonzero(order == 0)[0]][:_ELITE]
            best = next((route for route in routes[better] if self._is_free(route)), best)
            elite = routes[order[:_ELITE]]
            mean, spread = (elite.mean(0) + best) / 2, 0.7 * spread + 0.3 * elite.std(0)
        return best

    def _poses(self, routes: np.ndarray) -> np.ndarray:
        """Points (n, steps, j) along routes (n, knots, j)."""
        knots = np.insert(routes, 0, self._start, axis=1)
        shares = np.linspace(0, 1, _STEPS_PER_SEGMENT + 1)[1:, None]
        segments = knots[:, :-1, None] + shares * np.diff(knots, axis=1)[:, :, None]
        return np.insert(
            segments.reshape(len(routes), -1, len(self._start)), 0, self._start, axis=1
        )

    def _returns(self, routes: np.ndarray) -> np.ndarray:
        """The estimated return of each route, taken at full speed and held at its end."""
        limits, poses = self._description.limits, self._poses(routes)
        flat = poses.reshape(-1, len(self._start)).astype(np.float32)
        states = self._observe(flat)
        tools = states.tool.reshape(len(routes), -1, 3)
        durations = np.maximum(
            np.abs(np.diff(poses, axis=1) / self._scene.arm.speeds).max(-1),
            np.linalg.norm(np.diff(tools, axis=1), axis=-1) / limits.tool_speed,
        )
        rewards = self._reward(states).reshape(len(routes), -1)
        on_the_way = (durations * (rewards[:, 1:] + rewards[:, :-1]) / 2).sum(1)
        # The arm stops near a point and not at it, so the end is judged by its surroundings.
        ends = self._observe(routes[:, -1].repeat(len(_AROUND), 0))
        around = self._reward(ends._replace(tool=(tools[:, -1:] + _AROUND).reshape(-1, 3)))
        at_end = around.reshape(len(routes), -1).mean(1)
        returns = on_the_way + (self._seconds - durations.sum(1)) * at_end
        return np.where(self._description.workspace.contains(tools[:, -1]), returns, -np.inf)

    def _is_free(self, route: np.ndarray) -> bool:
        arm, poses = self._scene.arm, self._poses(route[None])[0]
        if (np.minimum(route - arm.lower, arm.upper - route) < 0.02 * arm.scales).any():
            return False
        least = min(self._description.limits.standoff, self._clearance(self._start))
        return all(self._clearance(pose) >= least for pose in poses[::-1])

    def _clearance(self, joints: np.ndarray) -> float:
        return self._scene.close.place(joints).clearance()
