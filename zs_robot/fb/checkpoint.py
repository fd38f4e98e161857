"""Checkpoints: the state of an unfinished run, in one atomically written file."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from zs_robot.fb.learner import OPTIMISER, Learner
from zs_robot.schema import Schema, validate
from zs_robot.storage import read_arrays, write_arrays

FORMAT_VERSION = 1


class Run(Schema):
    """A run's settings and progress."""

    setup: dict[str, Any]
    """The robot or environment, and the recipe, as they were when the run began."""
    method: str
    seed: int
    minutes: float | None
    planned_updates: int | None
    """The budget in updates. Either this or `minutes` is set."""
    seconds: float = 0.0
    """Wall time spent so far, collection included."""
    learned: float = 0.0
    """The share of the learning schedule that is done."""
    updates: int = 0

    @property
    def time_budget(self) -> float | None:
        """The wall time of the whole run in seconds, or None for a budget of updates."""
        return self.minutes and 60 * self.minutes


def write_checkpoint(path: Path, run: Run, learner: Learner) -> None:
    """Store the run with the learner's weights, optimisers and memory."""
    tensors = dict(learner.weights)
    for owner, optimiser in learner.optimisers.items():
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{owner}/{index}/{name}": moment for name, moment in moments.items()}
    arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()} | learner.memory()
    write_arrays(path, "checkpoint", FORMAT_VERSION, arrays, run.model_dump(mode="json"))


class Checkpoint:
    """A checkpoint file. `weights` also holds the learner's memory."""

    def __init__(self, path: Path) -> None:
        arrays, notes = read_arrays(path, "checkpoint", FORMAT_VERSION)
        self.run = validate(Run, notes, path)
        self.weights: dict[str, np.ndarray] = {}
        self._moments: dict[str, dict[int, dict[str, torch.Tensor]]] = {}
        for name, array in arrays.items():
            if name.startswith(OPTIMISER):
                owner, index, moment = name.rsplit("/", 2)
                state = self._moments.setdefault(owner, {})
                state.setdefault(int(index), {})[moment] = torch.tensor(array)
            else:
                self.weights[name] = array

    def restore(self, learner: Learner) -> None:
        """Load the stored state, where there is any, into a new learner's optimisers."""
        for owner, state in self._moments.items():
            optimiser = learner.optimisers[owner]
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
