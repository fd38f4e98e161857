"""A planned move of the whole arm: to its working posture, or round an obstacle."""

import itertools
from collections.abc import Iterable

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.ik import Work
from zs_robot.kinds.arm.planning.keep_outs import KeepOut
from zs_robot.kinds.arm.planning.rrt import RouteFollower, RRTConnect
from zs_robot.reaching.control.policy import VelocityCommand

_BUDGET = 20_000  # poses checked


class Transfer:
    """A move that is planned a piece in each tick, and then followed.

    It takes the first of `routes`, each a list of postures, whose straight legs are free. Failing
    that it searches for a way to the end of any of them, with the tool outside `keep_out` and
    nearly level with the axes `upright` (3, 3).
    """

    def __init__(
        self,
        scene: Scene,
        joints: np.ndarray,
        routes: Iterable[list[np.ndarray]],
        purpose: str,
        upright: np.ndarray | None = None,
        keep_out: KeepOut | None = None,
    ) -> None:
        self.purpose, self._scene = purpose, scene
        self._planning = self._plan(joints, routes, upright, keep_out)
        self._follower: RouteFollower | None = None

    def __call__(self, joints: np.ndarray, period: float) -> VelocityCommand | None:
        """The joint velocities for this tick. None once the move has ended or failed."""
        if self._follower is None:
            try:
                next(self._planning)
                return VelocityCommand(np.zeros_like(joints))
            except StopIteration as planned:
                self._follower = RouteFollower(planned.value, self._scene.arm, exact=True)
        return self._follower(joints, period)

    def _plan(
        self,
        start: np.ndarray,
        routes: Iterable[list[np.ndarray]],
        upright: np.ndarray | None,
        keep_out: KeepOut | None,
    ) -> Work[list[np.ndarray]]:
        scene, rng, ends = self._scene, np.random.default_rng(0), []
        for route in routes:
            if (
                route
                and scene.close.place(route[-1]).clearance()
                >= scene.arm.description.limits.clearance
            ):
                ends.append(route[-1])
                for first, second in itertools.pairwise([start, *route]):
                    if not (yield from RRTConnect(scene, rng, budget=0).route(first, second[None])):
                        break
                else:
                    return [start, *route]
            yield
        planner = RRTConnect(scene, rng, _BUDGET, keep_out, upright)
        return (ends and (yield from planner.route(start, np.array(ends)))) or []
