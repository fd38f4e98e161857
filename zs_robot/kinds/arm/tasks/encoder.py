"""An arm's task encoder: from the user's tasks to objectives, by reward inference."""

from typing import Any

from zs_robot.control.pipeline import TaskEncoder
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.tasks.overlay import OverlayTerm
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import Objective
from zs_robot.reaching.tasks.paths import PathObjective
from zs_robot.reaching.tasks.reward_field import overlay_field
from zs_robot.reaching.tasks.setpoints import goal_setpoint, samples_setpoint, setpoint_at_function
from zs_robot.tasks.features import POSITION
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, Overlay, Path, RewardFunction, RewardSamples, not_a_task


class ArmTaskEncoder(TaskEncoder):
    """Encodes tasks for one arm's model. It needs no context."""

    def __init__(self, model: Model) -> None:
        self.inference = Inference(model.networks().backward)
        self.workspace = model.arm.description.workspace

    def encode(self, task: Any, context: None = None) -> Objective:
        """Infer z_R, and find the points at which the task is done."""
        if isinstance(task, Objective):
            return task
        if isinstance(task, Formula):
            task = RewardFunction.of_formula(task, POSITION)
        if isinstance(task, RewardFunction):
            return Objective(setpoint_at_function(task, self.inference, self.workspace))
        if isinstance(task, RewardSamples):
            task.require_position(POSITION)
            return Objective(samples_setpoint(task, self.inference, self.workspace))
        if isinstance(task, Goal):
            return Objective(goal_setpoint(task, self.inference, self.workspace))
        if isinstance(task, Path):
            return PathObjective(task, self.inference, self.workspace)
        raise not_a_task(task)

    def encode_overlay(self, overlay: Overlay) -> OverlayTerm | None:
        """The term to add to every task. None if the overlay is empty."""
        field = overlay_field(overlay, self.workspace)
        return OverlayTerm(field, self.inference, self.workspace) if field else None
