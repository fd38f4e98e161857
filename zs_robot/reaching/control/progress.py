"""Progress monitor of one task: its error, its phase, and whether it has ended."""

import math
from typing import Protocol

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.control.status import Phase
from zs_robot.reaching.control.policy import Policy
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.rotation_vector import turn_between

_DWELL = 0.3  # s within the tolerance before `reached`
_PROGRESS = 0.02  # the least fall that counts, as a share of the error or of the tolerance
_MAX_RATIO = 500  # tolerances of error, beyond which that least fall stops growing
_STALL_INSIDE, _STALL_OUTSIDE = 1.0, 10.0  # s without progress, inside and outside the tolerance
_STILLNESS, _STILL_TIME = 0.005, 1.5  # rad, s at full speed: a robot that moves less has stalled
_REGRETS = {"assisted": 0.02, "policy": 0.1}  # of a reward's range, which a posture may forgo
_SLACK_RADIUS = 0.05  # m from a reward's best point, within which `policy_slack` applies
_CLEARING_TIME = 5.0  # s from the first dead end, during which the way may still clear


class Kinematics(Protocol):
    """The forward kinematics of a tool. A base counts as its own tool."""

    def place(self, joints: np.ndarray) -> "Kinematics":
        """Pose the robot for the queries that follow."""

    def tool(self) -> np.ndarray:
        """The tool's position."""

    def orientation(self) -> np.ndarray:
        """The tool's axes, as columns."""


class ProgressMonitor:
    """Decides when a task is `reached` or `blocked`, and holds the task's policy.

    Once the error stops falling the task has `settled`, and the robot should hold still. A task
    that has `ended`, as a blocked one has, never asks for motion again.
    `tolerance` is in metres and radians.
    """

    def __init__(self, policy: Policy, settings: Settings, tolerance: tuple[float, float]) -> None:
        self._settings, self._tolerance = settings, tolerance
        self.phase: Phase = "running"
        self.detail = ""
        self.lag = self.error = math.inf
        """The tool's distances in metres: `lag` from its target, `error` from the user's goal."""
        self.angle: float | None = None
        self.ended = False
        self.may_wait = False
        """Whether a dead end may be due to something that can go away, such as an obstacle."""
        self._now, self._wait_ends = 0.0, math.inf
        self.target = np.full(3, np.inf)
        self.retry(policy)

    def retry(self, policy: Policy) -> None:
        """Try again with a new policy. This does not extend the wait for the way to clear."""
        self.policy, self._anchor = policy, np.full(3, np.inf)
        self.setpoint: Setpoint | None = None
        self.waiting = False
        """Whether the robot stands at a dead end, and waits for the way to clear."""
        self._reset()

    def update(
        self, setpoint: Setpoint, joints: np.ndarray, kinematics: Kinematics, gpi_detail: str = ""
    ) -> None:
        """Take this tick's setpoint and state. `gpi_detail` is set while demonstrators act."""
        self._now += 1 / self._settings.rate
        max_error, max_angle = self._tolerance
        if setpoint is not self.setpoint and not self.ended:
            self.setpoint, self.target = setpoint, self.policy.track(setpoint, joints)
            # Far from its target, noise in a streamed goal must not put off the end for ever.
            slight = max(max_error / 2, _PROGRESS * min(self.lag, _MAX_RATIO * max_error))
            if math.dist(self.target.tolist(), self._anchor.tolist()) > slight:
                self._anchor = self.target
                self._reset()
        elif setpoint.posture and self._settings.mode == "assisted" and not self.ended:
            self.target = self.policy.track(setpoint, joints)  # a route may end at another tie
        tool = kinematics.place(joints).tool().tolist()
        self.lag = math.dist(tool, self.target.tolist())
        self.error = self.lag if setpoint.goal is None else math.dist(tool, setpoint.goal.tolist())
        if setpoint.orientation is not None:
            self.angle = math.hypot(*turn_between(kinematics.orientation(), setpoint.orientation))
        ratio = max(self.lag / max_error, (self.angle or 0) / max_angle)  # in tolerances
        if setpoint.posture:
            ratio = self._regret_ratio(setpoint, joints)
        if self.ended:
            self._check_displacement(ratio)
            return

        # A robot that had arrived tries again as soon as it is outside, even if only by noise.
        pushed_away = self.settled and ratio > (
            self._best_ratio + 0.5 if self._best_ratio > 1 else 1
        )
        on_slow_path = setpoint.activity and setpoint.goal is not None and ratio <= 1
        activity = gpi_detail or self.policy.activity
        if activity or pushed_away or on_slow_path or setpoint.max_speed == 0 or setpoint.endless:
            self._reset()
        if not self.settled:
            self._check_stall(ratio, joints)
        near = self.error <= max_error or setpoint.posture is not None
        # The actor may sweep through a pose while it manoeuvres, so it has to settle there.
        sweeps = self._settings.mode == "policy" and self.angle is not None
        arrived = near and ratio <= 1 and (self.settled or (self._has_dwelt() and not sweeps))
        rewarded = self.settled and not arrived and self._is_rewarded(setpoint, tool)
        self.phase, self.detail = "running", activity or setpoint.activity
        self.waiting, searching = False, setpoint.activity and setpoint.goal is None
        if (
            (arrived or rewarded)
            and not (self.detail or setpoint.shortfall)
            and setpoint.max_speed > 0
        ):
            self.phase, self.detail = "reached", setpoint.remark
            if rewarded:
                gap = f"at rest {1000 * self.lag:.0f} mm from the best point, for nearly its reward"
                self.detail = f"{setpoint.remark}; {gap}".removeprefix("; ")
        elif self.settled and setpoint.shortfall and (arrived or rewarded or setpoint.on_path):
            self.block(setpoint.shortfall)
        elif self.settled and not searching:  # a search goes on to another place
            self._give_up(self._obstruction(setpoint), dead_end=self.lag > max_error)

    def _regret_ratio(self, setpoint: Setpoint, joints: np.ndarray) -> float:
        """The reward that a posture task forgoes here, in units of what its mode tolerates."""
        task, tolerance = setpoint.posture, _REGRETS[self._settings.mode]
        return max(0.0, task.regret(joints)) / max(
            tolerance, min(task.sensitivity, _REGRETS["policy"])
        )

    def _is_rewarded(self, setpoint: Setpoint, tool: list[float]) -> bool:
        near = self._settings.mode == "policy" and self.lag <= _SLACK_RADIUS
        slack = setpoint.policy_slack if near else 0.0
        return bool(setpoint.reward(np.array([tool]))[0] >= setpoint.good_reward - slack)

    def _give_up(self, reason: str, dead_end: bool) -> None:
        """Hold still, and end `blocked`. At a dead end, first wait for the way to clear."""
        self.waiting = dead_end and self.may_wait
        if self.waiting:
            self._wait_ends = min(self._wait_ends, self._now + _CLEARING_TIME)
            self.phase, self.detail = "running", "waiting for the way to clear"
        if not self.waiting or self._now >= self._wait_ends:
            self.block(reason)

    def block(self, reason: str) -> None:
        """End as `blocked`."""
        self.phase, self.detail, self.waiting = "blocked", reason, False
        self.ended = self.settled = True

    def end_if_reached(self) -> None:
        """Make `reached` final, so that no later change of setpoint or mode moves the robot."""
        if self.phase == "reached" and not self.ended:
            self.ended = self.settled = True
            lag = 0.0 if self.setpoint and self.setpoint.posture else self.lag
            self._best_ratio, self._outside_at = max(1, lag / self._tolerance[0]), self._now

    def goal_has_moved(self, setpoint: Setpoint) -> bool:
        """Whether the goal that was reached now lies elsewhere, as when its frame has moved."""
        if (
            self.phase != "reached"
            or not self.setpoint
            or self.setpoint.goal is None
            or setpoint.goal is None
        ):
            return False
        return math.dist(setpoint.goal.tolist(), self.setpoint.goal.tolist()) > self._tolerance[0]

    def _check_displacement(self, ratio: float) -> None:
        """Withdraw `reached` from a robot that has since been moved off its target."""
        if self.phase == "reached":
            if ratio <= self._best_ratio + 1:
                self._outside_at = self._now
            elif self._has_dwelt():
                self.block("the robot has been moved away from where its task was reached")

    def _reset(self) -> None:
        self.settled = False
        self._best_ratio = math.inf
        self._rest: np.ndarray | float = math.inf
        self._progress_at = self._moved_at = self._outside_at = self._now

    def _check_stall(self, ratio: float, joints: np.ndarray) -> None:
        scale = self._settings.speed_scale
        if ratio + _PROGRESS * min(max(1, ratio), _MAX_RATIO) < self._best_ratio:
            self._best_ratio, self._progress_at = ratio, self._now
        if max(map(abs, (joints - self._rest).tolist())) > _STILLNESS * scale:
            self._rest, self._moved_at = joints, self._now
        if ratio > 1:
            self._outside_at = self._now
        if ratio <= 1:
            self.settled = self._now > self._progress_at + _STALL_INSIDE
        else:
            stalled = self._now > self._progress_at + _STALL_OUTSIDE / scale
            self.settled = stalled or self._now > self._moved_at + _STILL_TIME / scale
        if self.settled:
            self._best_ratio = ratio

    def _has_dwelt(self) -> bool:
        return self._now - self._outside_at >= _DWELL

    def _obstruction(self, setpoint: Setpoint) -> str:
        max_error, max_angle = self._tolerance
        if self.lag > max_error:
            return "it gets no nearer"
        if setpoint.posture:
            return "it gets no nearer to the best posture"
        if self.angle and self.angle > max_angle:
            return (
                "the position is reached, but not the orientation: this is the nearest found, "
                f"{math.degrees(self.angle):.1f} degrees off"
            )
        if setpoint.goal is None:
            return "no more feedback has come"
        return "under the overlay, another place is better than the goal"
