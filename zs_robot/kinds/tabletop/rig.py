"""The parts of a tabletop robot's controller that outlast a task."""

import math
from typing import NamedTuple

import numpy as np

from zs_robot.control.pipeline import FaultError
from zs_robot.control.settings import Settings
from zs_robot.kinds.tabletop.contact import ContactGuard
from zs_robot.kinds.tabletop.policy import ToolCommand
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.safety import ContactSafetyFilter, GripFilter
from zs_robot.kinds.tabletop.scene import ObjectScene
from zs_robot.kinds.tabletop.servo import Hand, ToolServo
from zs_robot.kinds.tabletop.tracking import ObjectEstimator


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
