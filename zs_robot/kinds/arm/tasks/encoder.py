"""From what users give to what the controller runs."""

from zs_robot.kinds.arm.tasks.overlay import OverlayTerm
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import Objective
from zs_robot.reaching.tasks.paths import PathObjective
from zs_robot.reaching.tasks.reward_field import overlay_field
from zs_robot.reaching.tasks.setpoints import goal_setpoint, samples_setpoint, setpoint_at_function
from zs_robot.reaching.workspace import Workspace
from zs_robot.tasks.types import (
    Goal,
    Overlay,
    Path,
    RewardFunction,
    RewardSamples,
    Task,
    not_a_task,
)


class ArmTaskEncoder:
    """It holds no state that changes. Refusals raise InputError."""

    def __init__(self, inference: Inference, workspace: Workspace) -> None:
        self.inference, self.workspace = inference, workspace

    def objective(self, task: Task | Objective) -> Objective:
        """Infer z_R, and find where the task is done, unless that has been done already."""
        if isinstance(task, Objective):
            return task
        if isinstance(task, RewardFunction):
            return Objective(setpoint_at_function(task, self.inference, self.workspace))
        if isinstance(task, RewardSamples):
            return Objective(samples_setpoint(task, self.inference, self.workspace))
        if isinstance(task, Goal):
            return Objective(goal_setpoint(task, self.inference, self.workspace))
        if isinstance(task, Path):
            return PathObjective(task, self.inference, self.workspace)
        raise not_a_task(task)

    def overlay(self, overlay: Overlay) -> OverlayTerm | None:
        """The term to add to every task. None if the overlay is empty."""
        field = overlay_field(overlay, self.workspace)
        return OverlayTerm(field, self.inference, self.workspace) if field else None
