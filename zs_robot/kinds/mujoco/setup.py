"""What the pretraining of legged and tabletop robots shares: it simulates as it learns."""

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

    def _start_process(self, run: Run, device: torch.device) -> tuple[np.random.Generator, Physics]:
        """This process's random numbers and physics. It simulates and learns on all its cores."""
        cores = processes.own_cores()
        torch.set_num_threads(cores)
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", torch.cuda.current_device())
        rng = np.random.default_rng([run.seed, run.updates, 1 + processes.rank()])
        return rng, make_physics(self.job.simulator, str(device), cores)
