"""Why a task cannot be done, as far as that can be told before the arm tries."""

import math
from collections.abc import Callable

import numpy as np

from zs_robot.kinds.arm.tasks.paths import PathObjective
from zs_robot.kinds.tabletop.constraint import out_of_touch, violation
from zs_robot.kinds.tabletop.free_space import FreeSpace
from zs_robot.kinds.tabletop.rig import Rig
from zs_robot.kinds.tabletop.servo import Hand
from zs_robot.kinds.tabletop.tasks import ObjectTask
from zs_robot.reaching.tasks.objective import Objective
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import axes_at

_REVIEW = 0.5  # s, which is enough for a new obstacle to show that it moves
_SLACK = 0.003  # m, for the error of the estimate


class Feasibility:
    """Checks of tasks against the constraint, the area, and the obstacles that stand still."""

    def __init__(self, rig: Rig, standing: Callable[[], tuple[Obstacle, ...]]) -> None:
        self._rig, self._standing = rig, standing
        self._space = FreeSpace(rig.robot, (), None)
        self._reviewed_at, self._obstructed = -math.inf, False

    @property
    def space(self) -> FreeSpace:
        """The object's free space. It is a new object only if it has changed."""
        now = self._standing(), self._rig.guard.constraint
        if now != (self._space.obstacles, self._space.constraint):
            self._space = FreeSpace(self._rig.robot, *now)
        return self._space

    def conflict(self, task: ObjectTask) -> str:
        """Why the constraint forbids a task, or ""."""
        rig, of_arm = self._rig, self._rig.scene.constraint
        return (
            violation(rig.guard.constraint, task.best, "at the goal")
            or out_of_touch(rig.robot, of_arm, task.best, "at the object's goal")
            or out_of_touch(rig.robot, of_arm, rig.estimator.pose, "at the object")
        )

    def refusal(self, task: ObjectTask) -> str:
        """Why a new task cannot be done, or ""."""
        return self.conflict(task) or task.obstruction(self.space, self._rig.estimator.pose)

    def review(self, task: ObjectTask, time: float) -> str:
        """Why a running task has become impossible, once two reviews in a row have found so."""
        if time - self._reviewed_at < _REVIEW:
            return ""
        confirmed = self._obstructed and time - self._reviewed_at < 2 * _REVIEW
        reason = task.obstruction(self.space, self._rig.estimator.pose)
        self._reviewed_at, self._obstructed = time, bool(reason)
        return reason if confirmed else ""

    def tool_refusal(self, objective: Objective, hand: Hand | None) -> str:
        """Why the tool cannot take a held object to a goal or along a path, or ""."""
        robot, grasp, setpoint = self._rig.robot, self._rig.estimator.grasp, objective.setpoint
        if grasp is None or hand is None or setpoint.goal is None:
            return ""
        points, tool_axes = setpoint.goal[None], setpoint.orientation
        if isinstance(objective, PathObjective):
            points, tool_axes = objective.remaining()
        axes = hand.axes if tool_axes is None else tool_axes @ robot.gripper.axes
        centres = points + axes @ (robot.gripper.point(hand.width) + grasp[:3])
        area = robot.description.area
        if np.maximum(area.lower - centres[:, :2], centres[:, :2] - area.upper).max() > _SLACK:
            return "that would take the held object out of its area: put the object down first"
        depths = np.abs((axes @ axes_at(grasp[3]))[..., 2, :]) @ robot.object_half_size
        if (centres[:, 2] - depths).min() < robot.table_height - _SLACK:
            return "that would press the held object into the table"
        return ""
