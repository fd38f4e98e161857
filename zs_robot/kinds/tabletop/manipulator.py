"""The execution of one task about the object: from the actor's commands to joint targets."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from zs_robot.control.pipeline import FaultError
from zs_robot.control.settings import Settings
from zs_robot.kinds.tabletop.assisted import Assistant, Clearing
from zs_robot.kinds.tabletop.contact import ContactGuard
from zs_robot.kinds.tabletop.observation import ToolState
from zs_robot.kinds.tabletop.policy import ToolCommand
from zs_robot.kinds.tabletop.progress import ObjectProgress
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.safety import ContactSafetyFilter, GripFilter
from zs_robot.kinds.tabletop.scene import ObjectScene
from zs_robot.kinds.tabletop.servo import Hand, ToolServo
from zs_robot.kinds.tabletop.tasks import ObjectTask
from zs_robot.kinds.tabletop.tracking import ObjectEstimator
from zs_robot.kinds.tabletop.transfer import Transfer

_HIDDEN = 0.15  # s without a sample, after which a held object is carried along with the tool
_TO_WORK = "moving to the working posture"


class ToolPolicy(Protocol):
    """A source of commands for the tool: the actor, or a baseline."""

    period: float
    """The seconds between calls."""

    def reset(self) -> None:
        """Start afresh."""

    def __call__(self, state: ToolState, task_vector: np.ndarray) -> ToolCommand:
        """The command to hold for one period."""


class Rig(NamedTuple):
    """The parts of the controller that outlast a task."""

    robot: TabletopRobot
    settings: Settings
    scene: ObjectScene
    servo: ToolServo
    estimator: ObjectEstimator
    guard: ContactGuard
    safety: ContactSafetyFilter
    grip: GripFilter

    @classmethod
    def of(cls, robot: TabletopRobot, settings: Settings) -> "Rig":
        """The parts for a robot."""
        scene, estimator = ObjectScene(robot), ObjectEstimator(robot)
        guard = ContactGuard(robot, estimator)
        safety = ContactSafetyFilter(robot, scene, settings, guard)
        grip = GripFilter(robot, settings, estimator, guard)
        return cls(robot, settings, scene, ToolServo(robot), estimator, guard, safety, grip)

    def drive(self, joints: np.ndarray, hand: Hand, command: ToolCommand) -> np.ndarray:
        """The next joint targets for a command, which also moves the gripper's target."""
        velocity, width = np.asarray(command.velocity, float), float(command.width)
        if not math.isfinite(sum(velocity.tolist()) + width):
            raise FaultError("the policy's output is not finite")
        robot, scale = self.robot, self.settings.speed_scale
        velocity = scale * np.append(
            velocity[:3] / max(1.0, math.hypot(*velocity[:3]) / robot.tool_speed),
            min(max(velocity[3], -robot.turn_speed), robot.turn_speed),
        )
        before = hand.width if self.grip.width is None else self.grip.width
        self.grip.move(hand.width, width)
        # The jaws stop on the object, so the part of a target that only squeezes does not count.
        moved = 0.0 if self.estimator.held else (self.grip.width or 0.0) - before
        widths, target = (hand.width, hand.width + moved), self.safety.target_or(joints)
        return self.safety.move(
            joints, *self.servo(target, widths, velocity, 1 / self.settings.rate)
        )

    def clearing(self, hand: Hand) -> Clearing:
        """A new move that lifts the fingers clear of the object."""
        return Clearing(self.robot, self.estimator, self.guard, hand)


class Manipulator:
    """Runs one task: it brings the tool to its working posture, and then lets the policy drive."""

    def __init__(self, rig: Rig, make_policy: Callable[[], ToolPolicy]) -> None:
        self._rig, self._policy = rig, make_policy()
        self.progress = ObjectProgress(rig.robot, rig.estimator)
        self._assistant = Assistant(rig.robot, rig.estimator, rig.guard)
        self._transfer: Transfer | None = None
        self.activity = ""
        """What the arm is doing in place of the policy's commands, for the status."""
        self._interrupt()

    @property
    def working(self) -> bool:
        """Whether the fingers may go to the object."""
        return self._transfer is None

    def step(self, task: ObjectTask, joints: np.ndarray, hand: Hand, time: float) -> np.ndarray:
        """The next joint targets."""
        rig, progress = self._rig, self.progress
        seconds = rig.settings.speed_scale / rig.settings.rate
        progress.update(task, rig.guard.gap, 0.0 if self._transfer else seconds)
        if not rig.estimator.settled:
            return self._hold(joints, hand, "waiting for the object's pose to settle")
        if (
            rig.estimator.lift > 0
            and not rig.estimator.held
            and rig.guard.gap > rig.robot.max_width
        ):
            return self._hold(joints, hand, "waiting for the object to be put on the table")
        if self._transfer is None and not progress.finished:
            self._transfer = self._way_to_work(joints, hand)
        if self._transfer:
            return self._follow(self._transfer, joints, hand)
        if rig.settings.mode == "assisted" and (
            progress.phase != "reached" or self._assistant.busy
        ):
            command = self._assistant(task, progress, hand, seconds)
            if self._assistant.stalled:
                self._transfer = self._assistant.detour(task, rig.scene, rig.servo, joints, hand)
            if self._assistant.busy:
                progress.phase = "running"
            if command and not (task.in_air and progress.phase == "reached"):
                self._interrupt()
                self.activity = self._assistant.activity
                return rig.drive(joints, hand, command)
        if progress.finished:
            return self._hold(joints, hand, "")
        self.activity = ""
        if self._command is None or self._until_decision < 1e-9:
            self._command = self._policy(self._tool_state(joints, hand, time), task.task_vector)
            self._until_decision += self._policy.period
        self._until_decision -= seconds
        return rig.drive(joints, hand, self._command)

    def _tool_state(self, joints: np.ndarray, hand: Hand, time: float) -> ToolState:
        """The policy's observation. In `policy` mode it has the tracker's own latest sample."""
        estimator = self._rig.estimator
        hidden = estimator.held and time - estimator.measured_at > _HIDDEN
        filtered = hidden or self._rig.settings.mode == "assisted"
        pose = estimator.pose if filtered else estimator.sample
        parts = (
            np.append(hand.point, hand.yaw),
            hand.width,
            pose,
            self._rig.servo.turn_room(joints),
        )
        return ToolState(*(np.array([part]) for part in parts))

    def _way_to_work(self, joints: np.ndarray, hand: Hand) -> Transfer | None:
        rig = self._rig
        if rig.servo.is_working_posture(joints, hand):
            return None
        return Transfer(rig.scene, joints, np.array([rig.robot.description.home]), _TO_WORK)

    def _follow(self, transfer: Transfer, joints: np.ndarray, hand: Hand) -> np.ndarray:
        rig, self.activity = self._rig, transfer.purpose
        self._interrupt()
        rig.grip.keep_hold(hand.width)
        if command := transfer(joints, 1 / rig.settings.rate):
            return rig.safety.move(joints, *command)
        if transfer.purpose == _TO_WORK and not rig.servo.is_working_posture(joints, hand):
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
        self._command: ToolCommand | None = None
        self._until_decision = 0.0
