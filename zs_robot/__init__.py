"""Zero-shot control of robots with forward-backward representations."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zs_robot.control.controller import Controller
    from zs_robot.errors import InputError
    from zs_robot.fb.model_free.agent import Agent
    from zs_robot.fb.pretrain import pretrain_agent
    from zs_robot.imitation.apprentice import Apprentice
    from zs_robot.imitation.learning.environment import learn_from_demonstrations
    from zs_robot.kinds.arm.sim import Simulation
    from zs_robot.kinds.diff_drive.mapping.cost_map import CostMap
    from zs_robot.kinds.diff_drive.mapping.scan import Scan
    from zs_robot.kinds.diff_drive.sim import MobileSimulation
    from zs_robot.robots.obstacles import Obstacle
    from zs_robot.tasks.types import Goal, Imitate, Overlay, Path, RewardFunction, RewardSamples

__all__ = [
    "Agent",
    "Apprentice",
    "Controller",
    "CostMap",
    "Goal",
    "Imitate",
    "InputError",
    "MobileSimulation",
    "Obstacle",
    "Overlay",
    "Path",
    "RewardFunction",
    "RewardSamples",
    "Scan",
    "Simulation",
    "learn_from_demonstrations",
    "pretrain_agent",
]

# Loaded on first use, so that the command line can set up NumPy's threads before it is imported.
_HOMES = {
    "Agent": "fb.model_free.agent",
    "Apprentice": "imitation.apprentice",
    "Controller": "control.controller",
    "CostMap": "kinds.diff_drive.mapping.cost_map",
    "Goal": "tasks.types",
    "Imitate": "tasks.types",
    "InputError": "errors",
    "MobileSimulation": "kinds.diff_drive.sim",
    "Obstacle": "robots.obstacles",
    "Overlay": "tasks.types",
    "Path": "tasks.types",
    "RewardFunction": "tasks.types",
    "RewardSamples": "tasks.types",
    "Scan": "kinds.diff_drive.mapping.scan",
    "Simulation": "kinds.arm.sim",
    "learn_from_demonstrations": "imitation.learning.environment",
    "pretrain_agent": "fb.pretrain",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zs_robot' has no attribute '{name}'")
    return getattr(importlib.import_module(f"zs_robot.{_HOMES[name]}"), name)
