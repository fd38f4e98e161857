"""The parts of a tabletop robot's controller that outlast a task."""

import math
from typing import NamedTuple

import numpy as np

from zs_robot.control.pipeline import FaultError
from zs_robot.control.settings import Settings
from zs_robot.kinds.arm.planning.servo import holding_orientation
from zs_robot.kinds.tabletop.contact import ContactGuard
from zs_robot.kinds.tabletop.messages import ObjectPose
from zs_robot.kinds.tabletop.policy import ToolCommand
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.safety import ContactSafetyFilter, GripFilter
from zs_robot.kinds.tabletop.scene import ObjectScene
from zs_robot.kinds.tabletop.servo import Hand, ToolServo
from zs_robot.kinds.tabletop.tracking import ObjectEstimator
from zs_robot.reaching.control.policy import VelocityCommand

_LEAST_PACE = 0.2


class Rig(NamedTuple):
    """The servo, the estimator and the safety filters, which carry out commands for the tool."""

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
        grip = GripFilter(robot, settings, estimator)
        servo = ToolServo(robot, scene.bare)
        return cls(robot, settings, scene, servo, estimator, guard, safety, grip)

    def observe(
        self,
        time: float,
        joints: np.ndarray,
        gripper: float,
        pose: ObjectPose | None,
        working: bool,
    ) -> Hand:
        """Take one tick's measurements, and return the hand.

        Unless they are `working` on the object, the fingers avoid it, once they are clear of it.
        """
        robot, estimator, guard = self.robot, self.estimator, self.guard
        hand, bare = self.servo.hand(joints, robot.gripper.width(gripper)), self.scene.bare
        tool, target = (bare.place(x).tool() for x in (joints, self.safety.target_or(joints)))
        guard.lead.observe(tool, target, 1 / self.settings.rate)
        estimator.update(time, hand, self.grip.width, guard.gap, pose)
        if guard.lead.stopped:
            estimator.touch_down()
        guard.observe(joints, hand, 1 / self.settings.rate)
        grasp, limits = estimator.grasp, robot.description.limits
        if grasp is not None:
            grasp, working = grasp + np.append(robot.gripper.point(hand.width), 0), True
        if estimator.pose is not None and not working:
            self.scene.set_object(estimator.pose, grasp, guard.working)
            least = limits.standoff if guard.working else limits.clearance / 2
            working = self.scene.close.place(joints).finger_gap() < least
        guard.working = working
        self.scene.set_object(estimator.pose, grasp, working)
        return hand

    def is_at_obstacle(self, joints: np.ndarray) -> bool:
        """Whether the arm, or the object that it holds, is near enough to one to be held up."""
        standoff = self.robot.description.limits.standoff
        return self.scene.wide.place(joints).obstacle_gap() < 2 * standoff

    def carefully(self, joints: np.ndarray, command: VelocityCommand) -> VelocityCommand:
        """A command of the arm's planners, made fit for a tool that may hold the object.

        That turns at `turn_speed` at most, and the safety filter does not swing it to meet a bound.
        """
        if not self.estimator.held:
            return command
        geometry = self.scene.bare.place(joints)
        turning = math.hypot(*geometry.tool_jacobian()[3:] @ command.velocity)
        velocity = command.velocity / max(1.0, turning / self.robot.turn_speed)
        return holding_orientation(VelocityCommand(velocity), geometry)

    def pace(self, hand: Hand, command: ToolCommand) -> float:
        """The share of its speed at which a command is to be carried out.

        If the guard slowed only the descent of closing fingers, they would grip too high up.
        """
        robot, most = self.robot, self.guard.descent(0.0)
        wanted = self.settings.speed_scale * min(-command.velocity[2], robot.tool_speed)
        closing = robot.graspable and not self.estimator.held and command.width < hand.width
        return max(most / wanted, _LEAST_PACE) if closing and wanted > most else 1.0

    def drive(
        self, joints: np.ndarray, hand: Hand, command: ToolCommand, pace: float = 1.0
    ) -> np.ndarray:
        """The next joint targets for a command, which also moves the gripper's target."""
        velocity, width = np.asarray(command.velocity, float), float(command.width)
        if not math.isfinite(sum(velocity.tolist()) + width):
            raise FaultError("the policy's output is not finite")
        robot, scale = self.robot, pace * self.settings.speed_scale
        velocity = scale * np.append(
            velocity[:3] / max(1.0, math.hypot(*velocity[:3]) / robot.tool_speed),
            min(max(velocity[3], -robot.turn_speed), robot.turn_speed),
        )
        before = hand.width if self.grip.width is None else self.grip.width
        self.grip.move(hand.width, width, pace)
        # The jaws stop on the object, so the part of a target that only squeezes does not count.
        moved = 0.0 if self.estimator.held else (self.grip.width or 0.0) - before
        widths, target = (hand.width, hand.width + moved), self.safety.target_or(joints)
        return self.safety.move(
            joints, *self.servo(target, widths, velocity, 1 / self.settings.rate)
        )
