"""Zero-shot control of robots with forward-backward representations."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zs_robot.control.controller import Controller
    from zs_robot.control.limits import TaskLimits
    from zs_robot.errors import InputError
    from zs_robot.fb.model_free.agent import Agent
    from zs_robot.fb.pretrain import pretrain_agent
    from zs_robot.imitation.apprentice import Apprentice
    from zs_robot.imitation.learning.environment import learn_from_demonstrations
    from zs_robot.kinds.arm.sim import Simulation
    from zs_robot.kinds.diff_drive.mapping import CostMap
    from zs_robot.kinds.diff_drive.sim import MobileSimulation
    from zs_robot.kinds.mujoco.sim import Simulation as MujocoSimulation
    from zs_robot.kinds.tabletop.messages import ObjectPose
    from zs_robot.kinds.tabletop.messages import State as TabletopState
    from zs_robot.kinds.tabletop.sim import Simulation as TabletopSimulation
    from zs_robot.kinds.tabletop.sim import Tracker
    from zs_robot.robots.obstacles import Obstacle
    from zs_robot.robots.scan import Scan
    from zs_robot.tasks.formula import Formula
    from zs_robot.tasks.types import (
        Goal,
        Imitate,
        ObjectGoal,
        Overlay,
        Path,
        RewardFunction,
        RewardSamples,
        Velocity,
    )

__all__ = [
    "Agent",
    "Apprentice",
    "Controller",
    "CostMap",
    "Formula",
    "Goal",
    "Imitate",
    "InputError",
    "MobileSimulation",
    "MujocoSimulation",
    "ObjectGoal",
    "ObjectPose",
    "Obstacle",
    "Overlay",
    "Path",
    "RewardFunction",
    "RewardSamples",
    "Scan",
    "Simulation",
    "TabletopSimulation",
    "TabletopState",
    "TaskLimits",
    "Tracker",
    "Velocity",
    "learn_from_demonstrations",
    "pretrain_agent",
]

# Loaded on first use, so that the command line can set up NumPy's threads before it is imported.
_MODULES = {
    "Agent": "fb.model_free.agent",
    "Apprentice": "imitation.apprentice",
    "Controller": "control.controller",
    "CostMap": "kinds.diff_drive.mapping",
    "Formula": "tasks.formula",
    "Goal": "tasks.types",
    "Imitate": "tasks.types",
    "InputError": "errors",
    "MobileSimulation": "kinds.diff_drive.sim",
    "MujocoSimulation": "kinds.mujoco.sim:Simulation",
    "ObjectGoal": "tasks.types",
    "ObjectPose": "kinds.tabletop.messages",
    "Obstacle": "robots.obstacles",
    "Overlay": "tasks.types",
    "Path": "tasks.types",
    "RewardFunction": "tasks.types",
    "RewardSamples": "tasks.types",
    "Scan": "robots.scan",
    "Simulation": "kinds.arm.sim",
    "TabletopSimulation": "kinds.tabletop.sim:Simulation",
    "TabletopState": "kinds.tabletop.messages:State",
    "TaskLimits": "control.limits",
    "Tracker": "kinds.tabletop.sim",
    "Velocity": "tasks.types",
    "learn_from_demonstrations": "imitation.learning.environment",
    "pretrain_agent": "fb.pretrain",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'zs_robot' has no attribute '{name}'")
    module, _, attribute = _MODULES[name].partition(":")
    return getattr(importlib.import_module(f"zs_robot.{module}"), attribute or name)
