"""What the pretraining of legged and tabletop robots shares: it simulates as it learns."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from zs_robot.evaluation.suite import validation_scores
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Run
from zs_robot.fb.model_folder import Model
from zs_robot.fb.setup import RobotSetup
from zs_robot.kinds.mujoco.physics import Physics, make_physics
from zs_robot.robots.robot import RobotT
from zs_robot.schema import SchemaT


class SimulatingSetup(RobotSetup[RobotT, SchemaT]):
    """Pretraining in which every torchrun process simulates robots of its own."""

    runs_on_warp = True

    def scores(self, model: Model, episodes: int, advance: Callable[[], None]) -> dict[str, Any]:
        """The scores in `policy` mode."""
        return {"policy": validation_scores(model, "policy", episodes, advance)}

    def _start_process(
        self, run: Run, device: torch.device, max_shares: int = 1
    ) -> tuple[np.random.Generator, list[Physics]]:
        """This process's random numbers, and the physics for each share of its cores."""
        rng = np.random.default_rng([run.seed, run.updates, 1 + processes.rank()])
        return rng, share_cores(self.job.simulator, device, processes.own_cores(), max_shares)


def share_cores(simulator: str, device: torch.device, cores: int, max_shares: int) -> list[Physics]:
    """Divide the cores into shares, each for a thread that simulates and learns. A GPU has one."""
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", torch.cuda.current_device())
    shares = min(cores, max_shares) if device.type == "cpu" and simulator != "warp" else 1
    torch.set_num_threads(cores // shares)
    return [make_physics(simulator, str(device), math.ceil(cores / shares)) for _ in range(shares)]
