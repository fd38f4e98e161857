"""The check that a task can keep the constraint, for a policy that does no planning."""

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.path_follower import PathFollower
from zs_robot.kinds.arm.planning.replanner import Replanner
from zs_robot.kinds.arm.planning.straight import is_straight_way_open
from zs_robot.reaching.control.policy import Policy, VelocityCommand
from zs_robot.reaching.tasks.objective import Setpoint


class Vetted:
    """A policy that starts only once a planner has found that the task can keep the constraint.

    Otherwise the planner raises InfeasibleError. Its route is thrown away: `policy` alone steers.
    """

    def __init__(self, policy: Policy, scene: Scene) -> None:
        self._policy, self._scene = policy, scene
        self._planner: Replanner | PathFollower | None = None
        self._begun = False

    @property
    def activity(self) -> str:
        """The check while it lasts, and then the policy's own manoeuvre."""
        return "checking the constraint" if self._planner else self._policy.activity

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Pass the setpoint on. The first one of a task is checked."""
        scene, target = self._scene, self._policy.track(setpoint, joints)
        first, self._begun, rng = not self._begun, True, np.random.default_rng(0)
        if first and setpoint.ahead is not None:
            self._planner = PathFollower(scene, joints, setpoint, rng)
        elif first and not setpoint.activity:
            own = scene.bare.place(joints).orientation()
            axes = own if setpoint.orientation is None else setpoint.orientation
            if not is_straight_way_open(scene, joints, target, axes, None):
                self._planner = Replanner(scene, joints, setpoint, target, rng)
        return target

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """No motion during the check, and then the policy's velocities."""
        if self._planner and self._planner.activity == "planning":
            self._planner.plan_piece()
            return VelocityCommand(0 * joints)
        self._planner = None
        return self._policy(joints)
