"""The safety filters of a tabletop robot: the arm's, with rules for contact, and the gripper's."""

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.kinds.arm.constraint_projection import Bounds, ConstraintProjection
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.safety import SafetyFilter
from zs_robot.kinds.tabletop.contact import ContactGuard
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.scene import ObjectScene
from zs_robot.kinds.tabletop.tracking import ObjectEstimator

_SPEED_ROOM = 1.5  # times `handling.tool_speed`; the tool frame also moves to make up for the jaw


class ContactSafetyFilter(SafetyFilter):
    """An arm's safety filter that also keeps the bounds of a `ContactGuard`."""

    def __init__(
        self, robot: TabletopRobot, scene: ObjectScene, settings: Settings, guard: ContactGuard
    ) -> None:
        super().__init__(scene, settings)
        self._project, self._contact = _ContactProjection(scene, guard), guard
        self._working_speed = _SPEED_ROOM * robot.tool_speed

    def target_or(self, measured: np.ndarray) -> np.ndarray:
        """The latest targets, or `measured` while none are being sent."""
        return measured if self._target is None else self._target

    def _tool_speed(self) -> float:
        speed = super()._tool_speed()
        return min(speed, self._working_speed) if self._contact.working else speed


class _ContactProjection(ConstraintProjection):
    def __init__(self, scene: ObjectScene, guard: ContactGuard) -> None:
        super().__init__(scene.arm)
        self._scene, self._guard = scene, guard

    def __call__(
        self,
        geometry: Geometry,
        joints: np.ndarray,
        velocity: np.ndarray,
        metric: np.ndarray | None,
        others: Bounds | None = None,
    ) -> np.ndarray:
        ours = self._guard.bounds(self._scene.wide, joints)
        if ours and others:
            ours = Bounds(*map(np.concatenate, zip(ours, others, strict=True)))
        return super().__call__(geometry, joints, velocity, metric, ours or others)


class GripFilter:
    """The only source of the gripper's targets. It limits their speed and the grip.

    It never opens on an object that would fall, and it changes nothing unless it is asked to.
    """

    def __init__(
        self, robot: TabletopRobot, settings: Settings, estimator: ObjectEstimator
    ) -> None:
        self._robot, self._settings = robot, settings
        self._estimator = estimator
        self.width: float | None = None
        """The target opening in metres. None if the gripper has not been told one since a stop."""

    def move(self, measured: float, desired: float, pace: float = 1.0) -> None:
        """Move the target towards the `desired` opening, as far as is safe in one tick."""
        robot, estimator = self._robot, self._estimator
        tightest = max(measured - robot.description.gripper.squeeze, robot.gripper.min_width)
        if estimator.would_fall:
            desired = tightest
        if self.width is None:
            self.width = tightest if estimator.held else measured
        step = pace * self._settings.speed_scale * robot.grip_speed / self._settings.rate
        width = min(max(desired, self.width - step), self.width + step, robot.max_width)
        self.width = max(width, min(tightest, self.width))

    def keep_hold(self, measured: float) -> None:
        """Tighten a grip that this filter began, or that the tracker disputes, and no other."""
        if self._estimator.held and (self.width is not None or not self._estimator.settled):
            self.move(measured, 0.0)

    @property
    def target(self) -> float | None:
        """The target of the gripper's joint."""
        return None if self.width is None else self._robot.gripper.position(self.width)
