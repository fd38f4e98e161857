"""Zero-shot control of robots with forward-backward representations."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zs_robot.control.controller import Controller
    from zs_robot.environments.mobile.simulation import MobileSimulation
    from zs_robot.environments.simulation import Simulation
    from zs_robot.errors import InputError
    from zs_robot.learning.pretrain import pretrain_agent
    from zs_robot.learning.psiphi.environment import learn_from_demonstrations
    from zs_robot.model.agent import Agent
    from zs_robot.model.psiphi.apprentice import Apprentice
    from zs_robot.robots.mobile.cost_map import CostMap
    from zs_robot.robots.mobile.scan import Scan
    from zs_robot.robots.obstacles import Obstacle
    from zs_robot.tasks.kinds import Goal, Imitate, Overlay, Path, RewardFunction, RewardSamples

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
    "Agent": "model.agent",
    "Apprentice": "model.psiphi.apprentice",
    "Controller": "control.controller",
    "CostMap": "robots.mobile.cost_map",
    "Goal": "tasks.kinds",
    "Imitate": "tasks.kinds",
    "InputError": "errors",
    "MobileSimulation": "environments.mobile.simulation",
    "Obstacle": "robots.obstacles",
    "Overlay": "tasks.kinds",
    "Path": "tasks.kinds",
    "RewardFunction": "tasks.kinds",
    "RewardSamples": "tasks.kinds",
    "Scan": "robots.mobile.scan",
    "Simulation": "environments.simulation",
    "learn_from_demonstrations": "learning.psiphi.environment",
    "pretrain_agent": "learning.pretrain",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zs_robot' has no attribute '{name}'")
    return getattr(importlib.import_module(f"zs_robot.{_HOMES[name]}"), name)
