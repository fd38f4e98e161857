"""The states and tasks that F and the actor train on."""

import torch
from torch import Tensor

from zs_robot.learning.settings import Recipe
from zs_robot.learning.training_tasks import draw_task_vectors, pick
from zs_robot.model.networks import Networks
from zs_robot.tasks.inference import Inference

_BATCHES = 32


class Imagination:
    """Batches that start at states of the data and then follow the actor through the step model.

    So training goes where the policy goes: up to the peak, and into the places where it sticks.
    The batches take turns, and each starts afresh after the recipe's `rollout_length`.
    """

    def __init__(self, starts: Tensor, recipe: Recipe, reach: float) -> None:
        self._starts, self._reach, self._keep_out_share = starts, reach, recipe.keep_out_share
        self._batch_size, self._length = recipe.batch_size, recipe.rollout_length
        self._batches: dict[int, tuple[Tensor, Tensor, Tensor]] = {}
        self._inference: Inference | None = None
        self._turn = 0

    @property
    def fresh(self) -> bool:
        """Whether the current batch comes straight from the data, independent of its tasks."""
        lap, slot = divmod(self._turn, _BATCHES)
        return lap == 0 or (lap + slot) % self._length == 0

    @torch.no_grad()
    def batch(self, networks: Networks) -> tuple[Tensor, Tensor, Tensor]:
        """The joints, task vectors and peaks of the batch whose turn it is."""
        slot = self._turn % _BATCHES
        if self.fresh:
            if self._inference is None or slot == 0:  # B moves too slowly to need it more often
                self._inference = Inference(networks.backward)
            inference = self._inference
            goals = networks.observe(pick(self._starts, self._batch_size))
            vectors = draw_task_vectors(inference, goals, self._reach, self._keep_out_share)
            latent = inference.latent(vectors)
            starts = pick(self._starts, self._batch_size)
            self._batches[slot] = starts, latent.task_vector, latent.peak
        return self._batches[slot]

    def advance(self, next_joints: Tensor) -> None:
        """Move the current batch on, and pass the turn."""
        slot = self._turn % _BATCHES
        _, task_vectors, peaks = self._batches[slot]
        self._batches[slot] = next_joints, task_vectors, peaks
        self._turn += 1
