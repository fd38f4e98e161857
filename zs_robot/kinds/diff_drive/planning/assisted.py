"""The policy of a base's `assisted` mode."""

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.kinds.diff_drive.planning.mpc import best_perturbation
from zs_robot.kinds.diff_drive.planning.navigator import Navigator
from zs_robot.kinds.diff_drive.planning.servos import Parking, steer
from zs_robot.kinds.diff_drive.policy import CENTRE
from zs_robot.kinds.diff_drive.tasks.window import RollingWindow
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.control.rollout_model import RolloutModel
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.poses import heading_of, point_at, seen_from

_MPC_PERIOD = 0.1  # s
_PATIENCE = 3.0  # s


class MobileAssisted:
    """The actor under sampling MPC, towards the target or a waypoint. Servos park the base."""

    def __init__(
        self,
        rollout_model: RolloutModel,
        rolling_window: RollingWindow,
        settings: Settings,
        detours: bool = True,
    ) -> None:
        self._rollout_model = rollout_model
        self._rolling_window = rolling_window
        self._settings = settings
        self._obstacle_map, self._parking = rolling_window.reward_map.obstacle_map, Parking()
        self.navigator = (
            Navigator(rolling_window.reward_map, rolling_window.window.horizon) if detours else None
        )
        self._perturbation, self._since_mpc = np.zeros(2), _MPC_PERIOD

    @property
    def activity(self) -> str:
        """The current manoeuvre, such as a detour, or ""."""
        return self.navigator.activity if self.navigator else ""

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take this tick's setpoint."""
        self._setpoint = setpoint
        return setpoint.points[0]

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """The twist for this tick, at the pose `joints`."""
        setpoint = self._setpoint
        window = self._rolling_window.window
        period = 1 / self._settings.rate
        waypoint = target = setpoint.points[0]
        if self.navigator:
            seconds = period * self._settings.speed_scale
            waypoint = self.navigator.waypoint(point_at(joints), target, seconds)
        if waypoint is target and setpoint.on_path:
            return VelocityCommand(steer(seen_from(joints, target)))
        if waypoint is target and not setpoint.activity:
            heading = None if setpoint.orientation is None else heading_of(setpoint.orientation)
            if (twist := self._parking.twist(joints, target, heading)) is not None:
                return VelocityCommand(twist)
        if self.navigator and self.navigator.still > _PATIENCE:  # the actor stalls in narrow gaps
            return VelocityCommand(steer(seen_from(joints, waypoint)))
        if waypoint is not target or setpoint.orientation is not None:
            setpoint = window.track(waypoint)  # turning on the spot is left until the end
        self._rollout_model.track(setpoint, joints)
        self._since_mpc += period
        if window.is_open_floor:
            self._perturbation = np.zeros(2)
        elif self._since_mpc > 0.99 * _MPC_PERIOD:
            self._perturbation = best_perturbation(
                self._rollout_model, self._obstacle_map, setpoint, joints
            )
            self._since_mpc = 0.0
        action = self._rollout_model.act(CENTRE)[0] + self._perturbation
        return VelocityCommand(self._obstacle_map.base.speeds * action)
