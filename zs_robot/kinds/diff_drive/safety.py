"""A base's safety filter: the only source of twists. It does not use the model."""

import math

import numpy as np

from zs_robot.control.constraint import WAY_OUT
from zs_robot.control.pipeline import FaultError
from zs_robot.control.settings import Settings
from zs_robot.kinds.diff_drive.constraint import BaseConstraint, features_of
from zs_robot.kinds.diff_drive.mapping import OWN_BODY
from zs_robot.kinds.diff_drive.tasks.reward_map import RewardMap
from zs_robot.robots.poses import placed_by, point_at, seen_from

_ZEROS_FOR = 0.5  # s, in case some are lost
_LAST_ZEROS = 3
_MOVED, _UNFOLLOWED = 0.01, 0.3  # m of the rim: the least odometry, for so much commanded
_DEAD_BAND = 0.02  # m/s of the rim, which a driver may take for zero
_HELD = 0.01  # m/s, below which a base that wants to go faster counts as held
_STEP, _EDGE, _FAN = 0.01, 0.02, 0.5  # m between probes for keep-outs; m kept from them; rad aside
_IN_FRONT = 0.15  # m beyond the standoff, straight ahead, in which a return may be the robot's own

KEEP_OUT = "a keep-out is in the way"


class MobileSafety:
    """A filter that limits the speed to what can be braked. The circular base may always turn."""

    def __init__(self, reward_map: RewardMap, settings: Settings) -> None:
        self.max_speed = math.inf
        self.constraint: BaseConstraint | None = None
        self.obstruction = ""
        """The cause that stopped the base in the last `move`, or ""."""
        self._reward_map, obstacle_map = reward_map, reward_map.obstacle_map
        self._obstacle_map, self._base, self._settings = obstacle_map, obstacle_map.base, settings
        self._limits, self._period = obstacle_map.base.description.limits, 1 / settings.rate
        self._rim = np.array([1, obstacle_map.base.description.radius])
        self._twist = np.zeros(2)
        self._zeros_left = 0
        self._moved_at, self._commanded = np.zeros(3), 0.0
        self._escape_distance = 0.0
        """Metres driven without getting clear of a near return."""

    @property
    def moving(self) -> bool:
        """Whether the last twist was not zero."""
        return bool(self._twist.any())

    def objection(self, pose: np.ndarray) -> str | None:
        """The reason why no motion may start from `pose`, if any."""
        enclosure = self._obstacle_map.enclosure(point_at(pose))
        if broken := self.violation(pose):
            return f"{broken}: {WAY_OUT}"
        return f"the base is inside {enclosure}" if enclosure else None

    def violation(self, pose: np.ndarray) -> str:
        """Text that names a clause of the constraint that is broken now, or else ""."""
        if self.constraint is None:
            return ""
        return self.constraint.violation(features_of(pose[None], self._twist[None]))

    def move(
        self, pose: np.ndarray, twist: np.ndarray, metric: np.ndarray | None = None
    ) -> np.ndarray:
        """The next twist, as near to `twist` as is safe."""
        if not np.isfinite(twist).all():
            raise FaultError("the policy's output is not finite")
        self._check_following(pose)
        self._check_own_body(pose)
        if blind := self._obstacle_map.scan_buffer.blind:
            self._twist, self.obstruction = np.zeros(2), blind
            self._zeros_left = round(_ZEROS_FOR / self._period)
            return np.zeros(2)
        limits, twist = self._limits, twist / max(1.0, abs(twist[0]) / self.max_speed)
        twist = self._base.feasible(twist, self._settings.speed_scale)
        change = self._constrained(pose, twist) - self._twist
        most = self._period * np.array([limits.acceleration, limits.turn_acceleration])
        speed, turn = self._twist + change / max(1.0, (np.abs(change) / most).max())
        swerve = max(abs(turn), abs(self._twist[1])) * limits.reaction_time
        stoppable, cause = self._stoppable(pose, bool(speed < 0), swerve)
        self.obstruction = cause if abs(speed) > stoppable else ""
        safe = math.copysign(min(abs(speed), stoppable), speed)
        self._twist = self._constrained(pose, np.array([safe, turn]))
        self._zeros_left = round(_ZEROS_FOR / self._period)
        return self._twist.copy()

    def hold(self, pose: np.ndarray) -> np.ndarray | None:
        """The same as `stop`: a base needs no command to stay."""
        return self.stop(pose)

    def stop(self, pose: np.ndarray | None) -> np.ndarray | None:
        """Zero at once, and after half a second None, so that others may drive."""
        self._twist, self._commanded, self._escape_distance = np.zeros(2), 0.0, 0.0
        if self._zeros_left == 0:
            return None
        self._zeros_left -= 1
        return np.zeros(2)

    def release(self) -> list[np.ndarray]:
        """The last few zero twists, or none if the base has been at rest for some time."""
        count = min(self._zeros_left, _LAST_ZEROS)
        self._zeros_left = 0
        self.stop(None)
        return [np.zeros(2) for _ in range(count)]

    def _constrained(self, pose: np.ndarray, twist: np.ndarray) -> np.ndarray:
        return self.constraint.limited(pose, twist, self._period) if self.constraint else twist

    def _stoppable(self, pose: np.ndarray, reversing: bool, swerve: float) -> tuple[float, str]:
        """The greatest speed from which the base keeps its standoff, turning by up to `swerve`.

        For a point at the gap g, which driving closes at the rate c·v, that is the v for which
        c·(v·reaction_time + v²/2a) = g. The text names the cause, if that holds the base.
        """
        if not self._obstacle_map.scan_buffer.covered[reversing]:
            side = "behind" if reversing else "ahead of"
            why = "masked, NaN, or hidden by the robot's own body"
            return 0.0, f"the lidar's scan leaves out a sector {side} the base ({why})"
        limits, standoff = self._limits, self._base.standoff
        delay, braking = limits.reaction_time + self._period, limits.acceleration
        horizon = standoff + limits.speed * delay + limits.speed**2 / (2 * braking)
        near = self._obstacle_map.around(point_at(pose), horizon)
        x, y, _ = seen_from(pose, near).T
        rates = np.cos((np.abs(np.arctan2(y, -x if reversing else x)) - swerve).clip(min=0))
        rooms = (np.hypot(x, y) - standoff).clip(min=0)[rates > 0] / rates[rates > 0]
        allowed = self._room_to_keep_out(pose, reversing, swerve, horizon - standoff)
        room = rooms.min(initial=allowed)
        speed = braking * (math.sqrt(delay**2 + 2 * room / braking) - delay)
        if speed >= _HELD:
            return speed, ""
        if room == allowed:
            return speed, KEEP_OUT
        return speed, self._obstacle_map.describe(near[rates > 0][rooms.argmin()], pose)

    def _room_to_keep_out(
        self, pose: np.ndarray, reversing: bool, swerve: float, horizon: float
    ) -> float:
        """Metres that the base may drive before a keep-out. From inside one, it may drive out."""
        if self._reward_map.overlay is None:
            return math.inf
        distances = np.arange(0, horizon + _EDGE + _STEP, _STEP)
        bearings = math.pi * reversing + (swerve + _FAN) * np.linspace(-1, 1, 5)
        probes = np.outer(distances, np.exp(1j * bearings)).ravel()
        points = placed_by(pose, np.column_stack([probes.real, probes.imag, 0 * probes.real]))
        forbidden = self._reward_map.is_forbidden(points).reshape(len(distances), -1)
        rows = np.flatnonzero(forbidden.any(1))
        if len(rows) == 0 or rows[0] == 0:
            return math.inf
        return max(0.0, float(distances[rows[0]]) - _EDGE)

    def _check_own_body(self, pose: np.ndarray) -> None:
        """Fault on a return that moves with the base, which would back away from it for ever."""
        if (speed := self._twist[0]) == 0:
            return
        standoff, scan_buffer = self._base.standoff, self._obstacle_map.scan_buffer
        x, y, _ = seen_from(pose, scan_buffer.points).T
        backing_from = (speed < 0) & (x > 0) & (np.abs(y) < self._rim[1])
        near = (np.hypot(x, y) < standoff + np.where(backing_from, _IN_FRONT, -_STEP)).any()
        self._escape_distance = self._escape_distance + abs(speed) * self._period if near else 0.0
        if self._escape_distance > 2 * _IN_FRONT:
            raise FaultError(f"the lidar sees something that moves with the base: {OWN_BODY}")

    def _check_following(self, pose: np.ndarray) -> None:
        """Fault if the odometry shows no motion while 30 cm of it are commanded."""
        shift = pose - self._moved_at
        if math.hypot(*shift[:2]) + self._rim[1] * abs(shift[2]) > _MOVED:
            self._moved_at, self._commanded = pose, 0.0
        if (rim_speed := np.abs(self._twist) @ self._rim) > _DEAD_BAND:
            self._commanded += rim_speed * self._period
        if self._commanded > _UNFOLLOWED:
            raise FaultError("the robot is not following: odom shows no motion")
