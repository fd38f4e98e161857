"""From what users give to what the controller runs."""

from zs_robot.robots.workspace import Workspace
from zs_robot.tasks.aims import aim_at_function, aim_at_goal, aim_at_samples
from zs_robot.tasks.inference import Inference
from zs_robot.tasks.kinds import (
    Goal,
    Overlay,
    Path,
    RewardFunction,
    RewardSamples,
    Task,
    not_a_task,
)
from zs_robot.tasks.objective import Objective
from zs_robot.tasks.overlay import OverlayTerm
from zs_robot.tasks.paths import PathObjective
from zs_robot.tasks.reward_field import overlay_field


class Interpreter:
    """It holds no state that changes. Refusals raise InputError."""

    def __init__(self, inference: Inference, workspace: Workspace) -> None:
        self.inference, self.workspace = inference, workspace

    def objective(self, task: Task | Objective) -> Objective:
        """Infer z_R, and find where the task is done, unless that has been done already."""
        if isinstance(task, Objective):
            return task
        if isinstance(task, RewardFunction):
            return Objective(aim_at_function(task, self.inference, self.workspace))
        if isinstance(task, RewardSamples):
            return Objective(aim_at_samples(task, self.inference, self.workspace))
        if isinstance(task, Goal):
            return Objective(aim_at_goal(task, self.inference, self.workspace))
        if isinstance(task, Path):
            return PathObjective(task, self.inference, self.workspace)
        raise not_a_task(task)

    def overlay(self, overlay: Overlay) -> OverlayTerm | None:
        """The term to add to every task. None if the overlay is empty."""
        field = overlay_field(overlay, self.workspace)
        return OverlayTerm(field, self.inference, self.workspace) if field else None
