"""Goals and paths for a tabletop robot's tool, which an arm's pipeline carries out."""

import numpy as np

from zs_robot.control.pipeline import Progress
from zs_robot.kinds.arm.control import ArmPipeline
from zs_robot.kinds.arm.planning.assisted import Assisted
from zs_robot.kinds.arm.planning.mpc import KinematicRolloutModel
from zs_robot.kinds.tabletop.assisted import Clearing
from zs_robot.kinds.tabletop.rig import Rig
from zs_robot.kinds.tabletop.servo import Hand
from zs_robot.kinds.tabletop.tasks import arm_model
from zs_robot.reaching.control.policy import Policy, VelocityCommand
from zs_robot.robots.obstacles import Obstacle


class ToolPipeline(ArmPipeline):
    """An arm's pipeline, on the tabletop robot's scene and safety filter.

    The model has no features of the tool, so both modes use the arm's planners and servo.
    """

    def __init__(self, rig: Rig) -> None:
        super().__init__(
            arm_model(rig.robot.arm), rig.settings, lambda _: self._planners(), rig.scene
        )
        self._rig, self.safety = rig, rig.safety
        self._clearing: Clearing | None = None

    def clear(self) -> None:
        """Drop the task."""
        super().clear()
        self._clearing = None

    def progress(self) -> Progress:
        """The task's progress. No model stands behind its z_R."""
        return super().progress()._replace(explained_variance=None)

    @property
    def started(self) -> bool:
        """Whether the task has begun to drive the robot."""
        return super().started or self._clearing is not None

    def step(self, joints: np.ndarray, hand: Hand) -> np.ndarray | None:
        """The next targets. Fingers that are beside a free object are lifted clear first."""
        rig, settings = self._rig, self.settings
        beside = rig.guard.working and hand.points_down and not rig.estimator.held
        if beside and not self.started and rig.safety.ready(joints):
            self._clearing = Clearing(rig, hand)
        if self._clearing and (
            command := self._clearing(hand, settings.speed_scale / settings.rate)
        ):
            self._preparation, rig.safety.max_speed = "lifting clear of the object", self._max_speed
            return self.for_driver(rig.drive(joints, hand, command))
        self._clearing = None
        rig.grip.keep_hold(hand.width)
        return self.act()

    def block(self, objection: str) -> str | None:
        """End any task as `blocked` if there is an objection, and pass that on."""
        if objection and self.target and self.progress().phase != "blocked":
            self._block(f"stopped where it may not go on: {objection}")
        return objection or None

    def evasion(self, joints: np.ndarray) -> VelocityCommand | None:
        """The velocities that give way to a moving obstacle, for a task about the object."""
        safety = self.safety
        command = self._evasion(
            self.time,
            joints,
            safety.velocity,
            min(safety.max_speed, self._rig.robot.tool_speed),
            None,
        )
        safety.speed_share = self._evasion.speed_share
        return command

    def standing_obstacles(self) -> tuple[Obstacle, ...]:
        """The obstacles that do not move."""
        return self._evasion.obstacles.standing(self.time)

    def for_driver(self, targets: np.ndarray | None) -> np.ndarray | None:
        """Targets from the safety filter, in the driver's count of turns."""
        return self._for_driver(targets)

    def _velocity(self, policy: Policy, joints: np.ndarray) -> VelocityCommand:
        return self._rig.carefully(joints, super()._velocity(policy, joints))

    def _planners(self) -> Assisted:
        rollouts = KinematicRolloutModel(self.scene, self.model.architecture)
        return Assisted(rollouts, self.scene, self.settings)
