"""From what users give to what the controller runs."""

import numpy as np

from zs_robot.errors import InputError
from zs_robot.model.backward import ORIENTATION_FEATURES
from zs_robot.robots.workspace import Workspace
from zs_robot.tasks.aims import aim_at_goal, aim_at_samples, sample_function
from zs_robot.tasks.inference import Inference
from zs_robot.tasks.kinds import Goal, Overlay, Path, RewardFunction, RewardSamples, Task
from zs_robot.tasks.objective import Aim, Objective
from zs_robot.tasks.overlay import OverlayTerm
from zs_robot.tasks.paths import PathObjective
from zs_robot.tasks.reward_field import overlay_field

_MAX_OVERLAY = 1e6


class Interpreter:
    """It holds no state that changes. Refusals raise InputError."""

    def __init__(self, inference: Inference, workspace: Workspace) -> None:
        self.inference, self.workspace = inference, workspace

    def objective(self, task: Task | Objective) -> Objective:
        """Infer z_R, and find where the task is done, unless that has been done already."""
        if isinstance(task, Objective):
            return task
        if isinstance(task, RewardFunction):
            task = sample_function(task, self.workspace)
        if isinstance(task, RewardSamples):
            return Objective(aim_at_samples(task, self.inference, self.workspace))
        if isinstance(task, Goal):
            return Objective(aim_at_goal(task, self.inference, self.workspace))
        if isinstance(task, Path):
            return PathObjective(task, self.inference, self.workspace)
        raise InputError(
            "a task must be a Goal, Path, RewardSamples or RewardFunction, "
            f"not {type(task).__name__}"
        )

    def overlay(self, overlay: Overlay) -> OverlayTerm | None:
        """The term to add to every task. None if the overlay is empty."""
        if np.abs(overlay.rewards).max(initial=0) > _MAX_OVERLAY:
            raise InputError(f"an overlay's rewards must be within ±{_MAX_OVERLAY:g}")
        field = overlay_field(overlay, self.workspace)
        return OverlayTerm(field, self.inference, self.workspace) if field else None

    def explained_variance(self, aim: Aim) -> float:
        """The share of the reward's variance over ρ that B·w accounts for."""
        misfit = np.var(aim.reference_rewards - self.inference.understood(aim.vector)[0])
        turning = np.sum(aim.vector[0, -ORIENTATION_FEATURES:] ** 2)  # which B holds exactly
        return max(0.0, 1 - float(misfit / (np.var(aim.reference_rewards) + turning + 1e-30)))
