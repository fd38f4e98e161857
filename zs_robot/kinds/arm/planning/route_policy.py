"""The part of `assisted` mode that pursues rewards whose way matters."""

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.keep_outs import heads_into
from zs_robot.kinds.arm.planning.route_planner import RoutePlanner
from zs_robot.reaching.control.policy import InfeasibleError, VelocityCommand
from zs_robot.reaching.control.rollout_model import RolloutModel
from zs_robot.reaching.tasks.objective import Setpoint

_ATTEMPTS = 3  # routes on which the arm may get stuck
_HEAD_START = 0.12  # s for which the model's policy drives while the first route is planned
_FORESIGHT = np.linspace(0, 0.25, 6)[:, None]  # s of that, which must stay away from zones


def needs_route(setpoint: Setpoint) -> bool:
    """Whether a setpoint is a reward of more than the position, or one with penalised zones."""
    is_reward = setpoint.goal is None and setpoint.max_speed == np.inf  # and no search by feedback
    return is_reward and bool(setpoint.posture or setpoint.zones)


class RoutePolicy:
    """Follows a `RoutePlanner`, and starts another if the arm gets stuck."""

    def __init__(
        self,
        model: RolloutModel,
        scene: Scene,
        settings: Settings,
        rollouts: int,
        setpoint: Setpoint,
        joints: np.ndarray,
        target: np.ndarray,
    ) -> None:
        self.setpoint, self._model, self._scene, self._settings = setpoint, model, scene, settings
        self._rollouts, self._attempts = rollouts, _ATTEMPTS
        self._head_start = 0.0 if setpoint.posture else _HEAD_START
        self.planner = RoutePlanner(model, scene, setpoint, joints, target, rollouts)

    @property
    def activity(self) -> str:
        """The current stage, for the status. It is "" at the end, and after giving up."""
        return "" if self.planner.failed else self.planner.activity

    def holds_for(self, setpoint: Setpoint) -> bool:
        """Whether the plan serves `setpoint`, which it then takes as its own."""
        holds = setpoint is self.setpoint or (
            needs_route(setpoint) and self.planner.go_on_with(setpoint)
        )
        self.setpoint = setpoint
        return holds

    def __call__(self, joints: np.ndarray, pieces: int) -> VelocityCommand | None:
        """This tick's velocities, after `pieces` of planning.

        None means that a reward of position has no route, and is left to the model's policy.
        """
        planner, scene, setpoint = self.planner, self._scene, self.setpoint
        if planner.failed:
            return self._after_failure(joints)
        for _ in range(pieces):
            planner.plan_piece()
        velocity = planner.follow(joints, 1 / self._settings.rate)
        self._head_start -= 1 / self._settings.rate
        if velocity is None and self._head_start > 0:
            velocity = scene.arm.speeds * self._model.act(joints[None])[0]
            if self._nears_zone(joints, velocity):
                velocity, self._head_start = None, 0.0
        if velocity is None or (
            setpoint.keep_out
            and heads_into(scene, setpoint.keep_out, joints, velocity, self._settings.speed_scale)
        ):
            velocity = 0 * joints
        return VelocityCommand(velocity)

    def _nears_zone(self, joints: np.ndarray, velocity: np.ndarray) -> bool:
        tools = self._scene.observe(joints + _FORESIGHT * velocity).tool
        return any(zones.hazard(tools).any() for zones in self.setpoint.zones)

    def _after_failure(self, joints: np.ndarray) -> VelocityCommand | None:
        planner, scene = self.planner, self._scene
        if planner.has_route and self._attempts > 1:
            self._attempts -= 1
            self.planner = RoutePlanner(
                self._model, scene, self.setpoint, joints, planner.target, self._rollouts
            )
        elif not self.setpoint.posture:
            return None
        elif not (planner.has_route or scene.obstacles):  # which might go away
            kept = " that keeps the constraint" if scene.constraint else ""
            raise InfeasibleError(f"no way to the best posture was found{kept}")
        return VelocityCommand(0 * joints)
