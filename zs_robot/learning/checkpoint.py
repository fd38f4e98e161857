"""All that an interrupted run needs in order to go on, in one atomically written file."""

from pathlib import Path

import numpy as np
import pydantic
import torch

from zs_robot.learning.learner import Learner
from zs_robot.learning.settings import Recipe
from zs_robot.robots.description import Description
from zs_robot.robots.kinds import Robot, robot_of
from zs_robot.robots.mobile.description import MobileDescription
from zs_robot.schema import Schema, validate
from zs_robot.storage import read_arrays, write_arrays

FORMAT_VERSION = 1
_OPTIMISER = "optimiser/"


class Run(Schema):
    """A run's settings, and how far it has come."""

    description: Description | MobileDescription = pydantic.Field(discriminator="kind")
    mjcf: str
    method: str
    recipe: Recipe
    seed: int
    minutes: float
    seconds: float = 0.0
    """Wall time spent so far, collection included."""
    learned: float = 0.0
    """The share of the learning schedule that is done."""
    updates: int = 0

    @property
    def robot(self) -> Robot:
        """The robot, as it was when the run began."""
        return robot_of(self.description, self.mjcf)


def write_checkpoint(path: Path, run: Run, learner: Learner) -> None:
    """Store the run with the learner's weights and optimiser."""
    tensors = dict(learner.weights)
    for index, moments in learner.optimiser.state_dict()["state"].items():
        tensors |= {f"{_OPTIMISER}{index}/{name}": moment for name, moment in moments.items()}
    arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
    write_arrays(path, "checkpoint", FORMAT_VERSION, arrays, run.model_dump(mode="json"))


class Checkpoint:
    """What `write_checkpoint` stored."""

    def __init__(self, path: Path) -> None:
        arrays, notes = read_arrays(path, "checkpoint", FORMAT_VERSION)
        self.run = validate(Run, notes, path)
        self.weights: dict[str, np.ndarray] = {}
        self._moments: dict[int, dict[str, torch.Tensor]] = {}
        for name, array in arrays.items():
            if name.startswith(_OPTIMISER):
                _, index, moment = name.split("/")
                self._moments.setdefault(int(index), {})[moment] = torch.tensor(array)
            else:
                self.weights[name] = array

    def restore(self, optimiser: torch.optim.Optimizer) -> None:
        """Give a new optimiser the stored one's state."""
        optimiser.load_state_dict(optimiser.state_dict() | {"state": self._moments})
