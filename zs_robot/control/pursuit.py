"""One task under way: how near it is to done, and whether there is any point in going on."""

import math
from typing import Protocol

import numpy as np

from zs_robot.control.guide import Guide
from zs_robot.control.motion import largest
from zs_robot.control.settings import Settings
from zs_robot.control.status import Phase
from zs_robot.robots.rotations import turn_between
from zs_robot.tasks.objective import Aim

_DWELL = 0.3  # s within the tolerance before `reached`
_PROGRESS = 0.02  # of the error, or of the tolerance within that
_FAR = 500  # tolerances, beyond which no more progress is asked for
_PATIENCE_THERE, _PATIENCE_AWAY = 1.0, 10.0  # s without progress; the way round can be long
_STILLNESS, _STILL_TIME = 0.005, 1.5  # rad, s; the times away and still are those at full speed


class Kinematics(Protocol):
    """Where a robot's tool is. A base is its own."""

    def place(self, joints: np.ndarray) -> "Kinematics":
        """Pose the robot for the queries that follow."""

    def tool(self) -> np.ndarray:
        """The tool's position."""

    def orientation(self) -> np.ndarray:
        """The tool's axes, as columns."""


class Pursuit:
    """Once the error stops falling the pursuit has settled, and the robot should hold still.

    `tolerance` is in metres and radians.
    """

    def __init__(self, guide: Guide, settings: Settings, tolerance: tuple[float, float]) -> None:
        self.guide, self._settings, self._tolerance = guide, settings, tolerance
        self.aim: Aim | None = None
        self.phase: Phase = "running"
        self.detail = ""
        self.lag = self.error = math.inf
        """In metres: from the tool to its target, and to the goal that the user named."""
        self.angle: float | None = None
        self._now = 0.0
        self._target = self._anchor = np.full(3, np.inf)
        self._start_over()

    def update(self, aim: Aim, joints: np.ndarray, kinematics: Kinematics, led: str = "") -> None:
        """Take in the aim and the state of one more tick. `led` says who else leads, if any."""
        self._now += 1 / self._settings.rate
        reach, turn = self._tolerance
        if aim is not self.aim:
            self.aim, self._target = aim, self.guide.aim_at(aim, joints)
            if np.linalg.norm(self._target - self._anchor) > reach / 2:
                self._anchor = self._target
                self._start_over()
        tool = kinematics.place(joints).tool().tolist()
        self.lag = math.dist(tool, self._target.tolist())
        self.error = self.lag if aim.goal is None else math.dist(tool, aim.goal.tolist())
        if aim.orientation is not None:
            self.angle = math.hypot(*turn_between(kinematics.orientation(), aim.orientation))
        miss = max(self.lag / reach, (self.angle or 0) / turn)

        pushed_away = self.settled and miss > max(1, self._least_miss + 0.5)
        keeping_up = (
            aim.activity and aim.goal is not None and miss <= 1
        )  # with a path, however slow
        if led or self.guide.activity or pushed_away or keeping_up or aim.max_speed == 0:
            self._start_over()
        if not self.settled:
            self._watch(miss, joints)
        there = self.error <= reach and miss <= 1 and (self.settled or self._dwelt())
        rewarded = self.settled and aim.reward(np.array([tool]))[0] >= aim.good_reward
        self.phase, self.detail = "running", led or self.guide.activity or aim.activity
        if (there or rewarded) and not self.detail and aim.max_speed > 0:
            self.phase, self.detail = "blocked" if aim.shortfall else "reached", aim.shortfall
        elif self.settled:
            self.phase, self.detail = "blocked", self._obstruction(aim)

    def _start_over(self) -> None:
        self.settled = False
        self._least_miss = math.inf
        self._rest: np.ndarray | float = math.inf
        self._progressed = self._moved = self._away = self._now

    def _watch(self, miss: float, joints: np.ndarray) -> None:
        scale = self._settings.speed_scale
        if miss + _PROGRESS * min(max(1, miss), _FAR) < self._least_miss:
            self._least_miss, self._progressed = miss, self._now
        if largest(joints - self._rest) > _STILLNESS * scale:
            self._rest, self._moved = joints, self._now
        if miss > 1:
            self._away = self._now
        if miss <= 1:
            self.settled = self._now > self._progressed + _PATIENCE_THERE
        else:
            ends = (self._progressed + _PATIENCE_AWAY / scale, self._moved + _STILL_TIME / scale)
            self.settled = self._now > min(ends)
        if self.settled:
            self._least_miss = miss

    def _dwelt(self) -> bool:
        return self._now - self._away >= _DWELL

    def _obstruction(self, aim: Aim) -> str:
        reach, turn = self._tolerance
        if self.lag > reach:
            return "it gets no nearer"
        if self.angle and self.angle > turn:
            return (
                "the position is reached, but not the orientation: this is the nearest found, "
                f"{math.degrees(self.angle):.1f} degrees off"
            )
        if aim.goal is None:
            return "no more feedback has come"
        return "under the overlay, another place is better than the goal"
