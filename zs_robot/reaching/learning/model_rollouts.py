"""The states and tasks that F and the actor train on."""

import torch
from torch import Tensor

from zs_robot.reaching.learning.recipe import Recipe
from zs_robot.reaching.learning.training_tasks import draw_task_vectors, pick
from zs_robot.reaching.model.backward import ORIENTATION_FEATURES
from zs_robot.reaching.model.networks import Networks
from zs_robot.reaching.tasks.inference import Inference

_BATCHES = 32
_NEAR = 0.4  # of the window


class ModelRollouts:
    """Batches that start at states of the data and then follow the actor through the step model.

    So training goes where the policy goes: up to the peak, and into the places where it sticks.
    The batches take turns, and each starts afresh after the recipe's `rollout_length`. Only
    `pass_turn` needs the host: a CUDA graph can hold the rest.
    """

    def __init__(self, networks: Networks, starts: Tensor, recipe: Recipe, reach: float) -> None:
        self._networks, self._starts, self._recipe, self._reach = networks, starts, recipe, reach
        self._inference = Inference(networks.backward)
        widths = (starts.shape[1], networks.backward.dimension + ORIENTATION_FEATURES, 3)
        self._batches = [starts.new_zeros(_BATCHES, recipe.batch_size, width) for width in widths]
        self._slot = starts.new_zeros(1, dtype=torch.long)
        self._turn = -1

    def pass_turn(self) -> bool:
        """Go on to the next batch, and say whether it is due to start afresh."""
        self._turn += 1
        lap, slot = divmod(self._turn, _BATCHES)
        self._slot.fill_(slot)
        fresh = lap == 0 or (lap + slot) % self._recipe.rollout_length == 0
        if fresh and slot == 0:  # B moves too slowly to need it more often
            self._inference.refresh()
        return fresh

    def draw(self) -> tuple[Tensor, Tensor, Tensor]:
        """Joints straight from the data, and task vectors and their peaks, independent of those."""
        inference, recipe = self._inference, self._recipe
        goals = self._networks.observe(pick(self._starts, recipe.batch_size))
        vectors = draw_task_vectors(inference, goals, self._reach, recipe.keep_out_share)
        latent = inference.latent(vectors)
        starts = pick(self._starts, recipe.batch_size)
        if recipe.near_share:  # a rollout meets the peak head on, but a base may end up beside it
            chances, shares = torch.rand(2, len(starts), 1, device=starts.device)
            beside = latent.peak[:, :2] + _NEAR * shares**2 * starts[:, :2]
            places = torch.where(chances < recipe.near_share, beside, starts[:, :2])
            starts = torch.cat([places, starts[:, 2:]], -1)
        return starts, latent.task_vector, latent.peak

    def batch(self) -> list[Tensor]:
        """The joints, task vectors and peaks of the batch whose turn it is."""
        return [stored.index_select(0, self._slot)[0] for stored in self._batches]

    def keep(self, *parts: Tensor) -> None:
        """Replace its joints, and its task vectors and peaks too if those are given."""
        for stored, part in zip(self._batches, parts, strict=False):
            stored.index_copy_(0, self._slot, part[None])
