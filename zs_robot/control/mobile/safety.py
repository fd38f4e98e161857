"""A base's safety filter: the one source of twists. It knows nothing of the learned model."""

import math

import numpy as np

from zs_robot.control.safeguard import FaultError
from zs_robot.control.settings import Settings
from zs_robot.robots.mobile.poses import point_at, seen_from
from zs_robot.robots.mobile.vicinity import Vicinity

_ZEROS_FOR = 0.5  # s, in case some are lost
_LAST_ZEROS = 3
_STIRRED, _UNANSWERED = 0.01, 0.3  # m, of the rim: odometry must show the one within the other
_DEAD_BAND = 0.02  # m/s of the rim, which a driver may take for zero


class MobileSafety:
    """The base is a circle, so it may always turn. It drives only as fast as it could stop."""

    def __init__(self, vicinity: Vicinity, settings: Settings) -> None:
        self._vicinity, self._base, self._settings = vicinity, vicinity.base, settings
        self._limits, self._period = vicinity.base.description.limits, 1 / settings.rate
        self._rim = np.array([1, vicinity.base.description.radius])
        self._twist = np.zeros(2)
        self._zeros_left = 0
        self._stirred_at, self._asked = np.zeros(3), 0.0

    @property
    def moving(self) -> bool:
        """Whether the last twist was not zero."""
        return bool(self._twist.any())

    def objection(self, pose: np.ndarray) -> str | None:
        """Why no motion may start from `pose`, if so."""
        enclosure = self._vicinity.enclosure(point_at(pose))
        return f"the base is inside {enclosure}" if enclosure else None

    def move(
        self, pose: np.ndarray, twist: np.ndarray, metric: np.ndarray | None = None
    ) -> np.ndarray:
        """The next twist, as near to `twist` as is safe."""
        if not np.isfinite(twist).all():
            raise FaultError("the policy's output is not finite")
        self._check_following(pose)
        limits = self._limits
        change = self._base.feasible(twist, self._settings.speed_scale) - self._twist
        most = self._period * np.array([limits.acceleration, limits.turn_acceleration])
        speed, turn = self._twist + change / max(1.0, (np.abs(change) / most).max())
        swerve = max(abs(turn), abs(self._twist[1])) * limits.reaction_time
        safe = math.copysign(min(abs(speed), self._stoppable(pose, bool(speed < 0), swerve)), speed)
        self._twist, self._zeros_left = np.array([safe, turn]), round(_ZEROS_FOR / self._period)
        return self._twist.copy()

    def hold(self, pose: np.ndarray) -> np.ndarray | None:
        """As `stop`."""
        return self.stop(pose)

    def stop(self, pose: np.ndarray | None) -> np.ndarray | None:
        """Zero at once, and after half a second None, so that others may drive."""
        self._twist, self._asked = np.zeros(2), 0.0
        if self._zeros_left == 0:
            return None
        self._zeros_left -= 1
        return np.zeros(2)

    def release(self) -> list[np.ndarray]:
        """A few zeros, unless it has been at rest for some time."""
        count = min(self._zeros_left, _LAST_ZEROS)
        self._zeros_left = 0
        self.stop(None)
        return [np.zeros(2) for _ in range(count)]

    def _stoppable(self, pose: np.ndarray, reversing: bool, swerve: float) -> float:
        """The greatest speed from which the base keeps its berth, if it turns by up to `swerve`.

        For a point at the gap g, which driving closes at the rate c·v, that is the v for which
        c·(v·reaction_time + v²/2a) = g.
        """
        if not self._vicinity.sightings.watched[reversing]:
            return 0.0
        limits, berth = self._limits, self._base.berth
        delay, braking = limits.reaction_time + self._period, limits.acceleration
        horizon = berth + limits.speed * delay + limits.speed**2 / (2 * braking)
        x, y, _ = seen_from(pose, self._vicinity.around(point_at(pose), horizon)).T
        rates = np.cos((np.abs(np.arctan2(y, -x if reversing else x)) - swerve).clip(min=0))
        gaps = (np.hypot(x, y) - berth).clip(min=0)
        room = (gaps[rates > 0] / rates[rates > 0]).min(initial=math.inf)
        return braking * (math.sqrt(delay**2 + 2 * room / braking) - delay)

    def _check_following(self, pose: np.ndarray) -> None:
        shift = pose - self._stirred_at
        if math.hypot(*shift[:2]) + self._rim[1] * abs(shift[2]) > _STIRRED:
            self._stirred_at, self._asked = pose, 0.0
        if (pace := np.abs(self._twist) @ self._rim) > _DEAD_BAND:
            self._asked += pace * self._period
        if self._asked > _UNANSWERED:
            raise FaultError("the robot is not following: odom shows no motion")
