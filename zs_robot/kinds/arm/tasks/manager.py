"""The current task and overlay, and the aim that they make together."""

import math

import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.arm.tasks.encoder import ArmTaskEncoder
from zs_robot.kinds.arm.tasks.overlay import OverlayTerm
from zs_robot.reaching.tasks.feedback import FeedbackObjective
from zs_robot.reaching.tasks.objective import Objective, Setpoint
from zs_robot.reaching.tasks.protocols import Wanted


class TaskManager:
    """`setpoint` is a new object whenever it has changed."""

    def __init__(self, task_encoder: ArmTaskEncoder) -> None:
        self.task_id = 0
        self.setpoint: Setpoint | None = None
        self._task_encoder = task_encoder
        self._objective: Objective | None = None
        self._overlay: OverlayTerm | None = None
        self._explained: float | None = None

    @property
    def explained_variance(self) -> float | None:
        """How much of the reward the model can represent."""
        if self.setpoint and self._explained is None:
            self._explained = self.setpoint.explained_variance(self._task_encoder.inference)
            if isinstance(self._objective, FeedbackObjective):
                self._explained = self._objective.explained_variance
        return self._explained

    @property
    def wanted(self) -> Wanted | None:
        """The task, if that is a reward of the position with no overlay on it."""
        if self.setpoint is None or self.setpoint.goal is not None or self._overlay:
            return None
        return Wanted(self.setpoint.reward, self.setpoint.points[0])

    def replace(self, objective: Objective) -> bool:
        """Take a task, and say whether it is another than the current one."""
        if self._objective and objective.same_as(self._objective):
            return False
        self._objective = objective
        self.task_id += 1
        self._refresh()
        return True

    def shift(self, objective: Objective) -> None:
        """Take the current task again, where its frame has now moved it."""
        if self._objective:
            objective.carry_on(self._objective)
            self._objective = objective
            self._refresh()

    def score(self, tool: np.ndarray, reward: float) -> bool:
        """Take feedback, and say whether it has started a task."""
        if not math.isfinite(reward):
            raise InputError("the feedback is not finite (NaN or infinite)")
        if isinstance(self._objective, FeedbackObjective):
            self._objective.score(tool, reward)
            return False
        task_encoder = self._task_encoder
        return self.replace(
            FeedbackObjective(task_encoder.inference, task_encoder.workspace, tool, reward)
        )

    def set_overlay(self, overlay: OverlayTerm | None) -> None:
        """Replace the overlay."""
        self._overlay = overlay
        self._refresh()

    def clear(self) -> None:
        """Drop the task. The overlay stays."""
        self._objective = None
        self._refresh()

    def advance(self, tool: np.ndarray, lag: float, period: float) -> None:
        """Let a task that moves on do so."""
        if self._objective:
            before = self._objective.setpoint
            self._objective.advance(tool, lag, period)
            if self._objective.setpoint is not before:
                self._refresh()

    def _refresh(self) -> None:
        self.setpoint, self._explained = self._objective.setpoint if self._objective else None, None
        if self.setpoint and self._overlay:
            self.setpoint = self._overlay.added_to(self.setpoint, self._task_encoder.inference)
