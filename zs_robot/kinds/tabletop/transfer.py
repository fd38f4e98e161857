"""A planned move of the whole arm: to its working posture, or round an obstacle."""

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.keep_outs import KeepOut
from zs_robot.kinds.arm.planning.rrt import RouteFollower, RRTConnect
from zs_robot.reaching.control.policy import VelocityCommand

_BUDGET = 20_000  # poses checked


class Transfer:
    """A route to one of `ends` (k, j), which is planned a piece in each tick and then followed.

    With `upright` axes (3, 3), the tool stays nearly level with those.
    """

    def __init__(
        self,
        scene: Scene,
        joints: np.ndarray,
        ends: np.ndarray,
        purpose: str,
        upright: np.ndarray | None = None,
        keep_out: KeepOut | None = None,
    ) -> None:
        self.purpose, self._arm = purpose, scene.arm
        self._planning = RRTConnect(
            scene, np.random.default_rng(0), _BUDGET, keep_out, upright
        ).route(joints, ends)
        self._follower: RouteFollower | None = None

    @property
    def arrived(self) -> bool:
        """Whether the arm has come to the end of the route."""
        return bool(self._follower and self._follower.arrived)

    def __call__(self, joints: np.ndarray, period: float) -> VelocityCommand | None:
        """The joint velocities for this tick. None once the move has ended or failed."""
        if self._follower is None:
            try:
                next(self._planning)
                return VelocityCommand(np.zeros_like(joints))
            except StopIteration as planned:
                self._follower = RouteFollower(planned.value or [], self._arm, exact=True)
        return self._follower(joints, period)
