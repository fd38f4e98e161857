"""The limit on the force of a position-controlled arm, from its targets and joint states alone."""

import math

import numpy as np

from zs_robot.kinds.tabletop.config import Handling

_TAKING, _RETURNING = 40.0, 25.0  # 1/s, at which spare lead is used, and an excess taken back
_SIDEWAYS = 4.0  # times `press`, so that a push or a carry can gather speed
_LAG_MARGIN = 1.5  # times the mean lag, for jitter and for joints that are slower than the rest
_FIRST_LAG, _MOST_LAG = 0.04, 0.2  # s
_PRIOR, _MEMORY = 1e-5, 0.02  # m²/s of ∫speed² dt: the weight of the first guess, and of the past
_SMOOTHING = 0.02  # s, of the measured velocity
_LANDING = 0.002  # m over the table
_STILL, _STOPPED = 0.001, 0.3  # m/s, and s for which a tool that is led down is slower than that
_DOWN = np.array([0.0, 0.0, -1.0])


class LeadLimit:
    """Bounds how far the tool's target may lead the tool, downwards and sideways.

    In free motion the lead is the speed times the servo's lag, which is measured as the arm moves.
    Any more lead is a force, in proportion to the servo's stiffness.
    """

    def __init__(self, handling: Handling) -> None:
        self._handling = handling
        self.lag = _FIRST_LAG
        """The time by which the tool follows its target, in seconds."""
        self._tool: np.ndarray | None = None
        self._lead, self._velocity, self._weight = np.zeros(3), np.zeros(3), _PRIOR
        self._stopped_for = 0.0

    @property
    def stopped(self) -> bool:
        """Whether something under the tool keeps it from following its target down."""
        return self._stopped_for > _STOPPED

    def observe(self, tool: np.ndarray, target: np.ndarray, period: float) -> None:
        """Take one tick's positions (3,) of the tool and of its target."""
        if self._tool is not None:
            change = (tool - self._tool) / period - self._velocity
            self._velocity += min(1.0, period / _SMOOTHING) * change
        self._tool, self._lead = tool, target - tool
        pressing = -self._lead[2] > 0.8 * self._handling.press and abs(self._velocity[2]) < _STILL
        self._stopped_for = self._stopped_for + period if pressing else 0.0
        if self._lead.any():  # recursive least squares, while targets are being sent
            squared = float(self._velocity @ self._velocity)
            self._weight = min(self._weight, _MEMORY) + squared * period
            error = float(self._lead @ self._velocity) - self.lag * squared
            self.lag = min(max(self.lag + error * period / self._weight, 0.0), _MOST_LAG)

    def limits(self, lift: float | None) -> list[tuple[np.ndarray, float]]:
        """Directions (3,), and the target's greatest speed in each. A negative one is a retreat.

        `lift` is the height of a held object in metres. Once that is down, it is not pressed. In
        the air it is not given way to sideways, or a soft servo would drift under its load.
        """
        press, retreat, limits = self._handling.press, self._handling.contact_speed, []
        in_air = lift is not None and lift > _LANDING
        share = 1.0 if lift is None or in_air else max(lift, 0.0) / _LANDING
        ways = [(_DOWN, share * press, retreat)]
        if length := math.hypot(*self._lead[:2].tolist()):
            way = self._lead * [1, 1, 0] / length
            ways.append((way, _SIDEWAYS * press, 0.0 if in_air else retreat))
        for way, spare, most in ways:
            speed = max(float(way @ self._velocity), 0.0)
            room = spare + _LAG_MARGIN * self.lag * speed - float(way @ self._lead)
            rate = _TAKING if room > 0 else _RETURNING
            limits.append((way, max(speed + rate * room, -most)))
        return limits
