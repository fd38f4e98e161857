"""Zero-shot control of robots with forward-backward representations."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zs_robot.control.controller import Controller
    from zs_robot.environments.simulation import Simulation
    from zs_robot.errors import InputError
    from zs_robot.tasks.kinds import Goal, RewardSamples

__all__ = ["Controller", "Goal", "InputError", "RewardSamples", "Simulation"]

# Loaded on first use, so that the command line can set up NumPy's threads before it is imported.
_HOMES = {
    "Controller": "control.controller",
    "Goal": "tasks.kinds",
    "InputError": "errors",
    "RewardSamples": "tasks.kinds",
    "Simulation": "environments.simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zs_robot' has no attribute '{name}'")
    return getattr(importlib.import_module(f"zs_robot.{_HOMES[name]}"), name)
