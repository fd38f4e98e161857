"""The guide of a base's `assisted` mode."""

import numpy as np

from zs_robot.control.assistance.foresight import Foresight
from zs_robot.control.guide import Wish
from zs_robot.control.mobile.look_ahead import best_variation
from zs_robot.control.mobile.navigator import Navigator
from zs_robot.control.mobile.policy import CENTRE
from zs_robot.control.mobile.servos import Parking, steer
from zs_robot.control.settings import Settings
from zs_robot.robots.mobile.poses import heading_of, point_at, seen_from
from zs_robot.tasks.mobile.agenda import MobileAgenda
from zs_robot.tasks.objective import Aim

_THINKING_PERIOD = 0.1  # s
_PATIENCE = 3.0  # s


class MobileAssisted:
    """The look-ahead steers the policy, to the target or a detour's waypoint. Servos finish."""

    def __init__(
        self, foresight: Foresight, agenda: MobileAgenda, settings: Settings, detours: bool = True
    ) -> None:
        self._foresight, self._agenda, self._settings = foresight, agenda, settings
        self._vicinity, self._parking = agenda.terrain.vicinity, Parking()
        self.navigator = Navigator(agenda.terrain, agenda.window.horizon) if detours else None
        self._variation, self._since_thinking = np.zeros(2), _THINKING_PERIOD

    @property
    def activity(self) -> str:
        """What it is busy with."""
        return self.navigator.activity if self.navigator else ""

    def aim_at(self, aim: Aim, joints: np.ndarray) -> np.ndarray:
        """Take this tick's aim."""
        self._aim = aim
        return aim.points[0]

    def __call__(self, joints: np.ndarray) -> Wish:
        """What to do at the pose `joints`."""
        aim, window, period = self._aim, self._agenda.window, 1 / self._settings.rate
        waypoint = target = aim.points[0]
        if self.navigator:
            seconds = period * self._settings.speed_scale
            waypoint = self.navigator.waypoint(point_at(joints), target, seconds)
        if waypoint is target and aim.on_path:
            return Wish(steer(seen_from(joints, target)))
        if waypoint is target and not aim.activity:
            heading = None if aim.orientation is None else heading_of(aim.orientation)
            if (twist := self._parking.twist(joints, target, heading)) is not None:
                return Wish(twist)
        if self.navigator and self.navigator.still > _PATIENCE:  # the model shies at narrow places
            return Wish(steer(seen_from(joints, waypoint)))
        if waypoint is not target or aim.orientation is not None:
            aim = window.aim_at(waypoint)  # turning on the spot is left until the end
        self._foresight.focus(aim, joints)
        self._since_thinking += period
        if window.bare:
            self._variation = np.zeros(2)
        elif self._since_thinking > 0.99 * _THINKING_PERIOD:
            self._variation = best_variation(self._foresight, self._vicinity, aim, joints)
            self._since_thinking = 0.0
        action = self._foresight.act(CENTRE)[0] + self._variation
        return Wish(self._vicinity.base.speeds * action)
