"""The execution of one task about the object: from the actor's commands to joint targets."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from zs_robot.kinds.tabletop.assisted import Assistant
from zs_robot.kinds.tabletop.observation import ToolState
from zs_robot.kinds.tabletop.policy import ToolCommand
from zs_robot.kinds.tabletop.progress import ObjectProgress, outside
from zs_robot.kinds.tabletop.rig import Rig
from zs_robot.kinds.tabletop.route import Route
from zs_robot.kinds.tabletop.servo import Hand
from zs_robot.kinds.tabletop.tasks import ObjectTask
from zs_robot.kinds.tabletop.transfer import Transfer
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.robots.poses import axes_at

_HIDDEN = 0.15  # s without a sample, after which the estimate stands in for one
_PASSING_TIME = 3.0  # s after giving way, for which the obstacle may still bar the way back
_TO_WORK = "moving to the working posture"


class ToolPolicy(Protocol):
    """A source of commands for the tool: the actor, or a baseline."""

    period: float
    """The seconds between calls."""

    def reset(self) -> None:
        """Start afresh."""

    def __call__(self, state: ToolState, task_vector: np.ndarray) -> ToolCommand:
        """The command to hold for one period."""


class Manipulator:
    """Runs one task: it brings the tool to its working posture, and then lets the policy drive."""

    def __init__(
        self,
        rig: Rig,
        make_policy: Callable[[], ToolPolicy],
        route_of: Callable[[ObjectTask], Route],
    ) -> None:
        self._rig, self._policy, self._route_of = rig, make_policy(), route_of
        self.progress = ObjectProgress(rig.robot, rig.estimator)
        self._assistant = Assistant(rig)
        self._transfer: Transfer | None = None
        self._command: ToolCommand | None = None
        self._until_decision, self._since_evasion = 0.0, math.inf
        self.activity = ""
        """What the arm is doing in place of the policy's commands, for the status."""
        self._interrupt()

    @property
    def working(self) -> bool:
        """Whether the fingers may go to the object."""
        return self._transfer is None

    def step(
        self,
        task: ObjectTask,
        joints: np.ndarray,
        hand: Hand,
        time: float,
        evasion: VelocityCommand | None,
    ) -> np.ndarray:
        """The next joint targets. An `evasion` of a moving obstacle goes before the task."""
        rig, progress = self._rig, self.progress
        seconds = rig.settings.speed_scale / rig.settings.rate
        progress.update(task, rig.guard.gap, 0.0 if self._transfer else seconds)
        if progress.stalled:
            progress.end("blocked", self._cause_of_stall(task, joints))
        self._since_evasion = 0.0 if evasion else self._since_evasion + seconds
        if evasion and not progress.ended:
            progress.phase, self.activity = "running", "giving way to a moving obstacle"
            self._interrupt()
            rig.servo.reset()
            rig.grip.keep_hold(hand.width)
            return rig.safety.move(joints, *rig.carefully(joints, evasion))
        if not rig.estimator.settled:
            return self._hold(joints, hand, "waiting for the object's pose to settle")
        if self._is_off_table():
            return self._hold(joints, hand, "waiting for the object to be put on the table")
        if self._transfer is None and not progress.finished:
            self._transfer = self._way_to_work(joints, hand)
        if self._transfer:
            return self._follow(self._transfer, joints, hand)
        if rig.settings.mode == "assisted" and (
            progress.phase != "reached" or self._assistant.activity
        ):
            command = self._assistant(task, progress, joints, hand, seconds)
            if isinstance(command, Transfer):
                self._transfer = command
                return self._follow(command, joints, hand)
            if self._assistant.activity:
                progress.phase = "running"
            if command and not (task.in_air and progress.phase == "reached"):
                self._interrupt()
                self.activity = self._assistant.activity
                return rig.drive(joints, hand, command)
        if progress.finished:
            return self._hold(joints, hand, "")
        self.activity = ""
        if self._command is None or self._until_decision < 1e-9:
            self._command = self._decide(task, joints, hand, time)
            self._until_decision += self._policy.period
        pace = rig.pace(hand, self._command)
        self._until_decision -= pace * seconds
        return rig.drive(joints, hand, self._command, pace)

    def _decide(self, task: ObjectTask, joints: np.ndarray, hand: Hand, time: float) -> ToolCommand:
        """The policy's command. In `policy` mode it sees the tracker's own latest sample.

        To move the goal away, the tool and the object are shown moved back from it together.
        """
        estimator, assisted = self._rig.estimator, self._rig.settings.mode == "assisted"
        hidden = time - estimator.measured_at > _HIDDEN
        pose = estimator.pose if assisted or hidden else estimator.sample
        assert pose is not None
        task_vector = self._route_of(task).task_vector(pose) if assisted else task.task_vector
        direct = task_vector is task.task_vector
        back = self._assistant.overshoot(task) if assisted and direct else np.zeros(4)
        axes = axes_at(back[3])
        tool = np.append(pose[:3] + (hand.point - pose[:3]) @ axes, hand.yaw)
        parts = (tool - back, hand.width, pose - back, self._rig.servo.turn_room(joints))
        velocity, width = self._policy(ToolState(*(np.array([x]) for x in parts)), task_vector)
        return ToolCommand(np.append(axes @ velocity[:3], velocity[3]), width)

    def _is_off_table(self) -> bool:
        estimator, distant = self._rig.estimator, self._rig.guard.gap > self._rig.robot.max_width
        return estimator.lift > 0 and not estimator.held and distant

    def _cause_of_stall(self, task: ObjectTask, joints: np.ndarray) -> str:
        """The likeliest reason why the object has stopped short of its goal."""
        rig, pose = self._rig, self._rig.estimator.pose
        assert pose is not None
        if outside(rig.robot, pose) > 0:
            return "the object is out of reach"
        if not rig.estimator.standing or (rig.estimator.tipped and not task.in_air):
            return "the object has tipped: stand it up"
        if self._is_off_table():
            return f"the tracker has the object {rig.estimator.lift:.3f} m above the table"
        if barrier := self._route_of(task).barrier(pose):
            return f"the object gets no nearer: {barrier} is in its way"
        if rig.is_at_obstacle(joints):
            return "the object gets no nearer: an obstacle is in the arm's way"
        return "the object gets no nearer"

    def _way_to_work(self, joints: np.ndarray, hand: Hand) -> Transfer | None:
        rig = self._rig
        if rig.servo.is_working_posture(joints, hand):
            return None
        return Transfer(rig.scene, joints, [[np.array(rig.robot.description.home)]], _TO_WORK)

    def _follow(self, transfer: Transfer, joints: np.ndarray, hand: Hand) -> np.ndarray:
        rig, self.activity = self._rig, transfer.purpose
        self._interrupt()
        rig.grip.keep_hold(hand.width)
        if command := transfer(joints, 1 / rig.settings.rate):
            return rig.safety.move(joints, *rig.carefully(joints, command))
        failed = transfer.purpose == _TO_WORK and not rig.servo.is_working_posture(joints, hand)
        if failed and self._since_evasion > _PASSING_TIME:
            self.progress.end("blocked", "no way to the working posture was found")
        self._transfer = None
        rig.servo.reset()
        return rig.safety.hold(joints)

    def _hold(self, joints: np.ndarray, hand: Hand, activity: str) -> np.ndarray:
        self._interrupt()
        self.activity, self._transfer = activity, None
        self._rig.servo.reset()
        self._rig.grip.keep_hold(hand.width)
        return self._rig.safety.hold(joints)

    def _interrupt(self) -> None:
        """Make the policy start afresh when it next drives."""
        self._policy.reset()
        self._command, self._until_decision = None, 0.0
