"""The states and task vectors that F and the actor train on."""

import torch
from torch import Tensor

from zs_robot.arrays import LEAST_EXPONENT, norm
from zs_robot.fb.kernels import LOG2_E
from zs_robot.reaching.learning.recipe import Recipe
from zs_robot.reaching.model.backward import ORIENTATION_FEATURES
from zs_robot.reaching.model.networks import Latent, Networks, TaskTerms
from zs_robot.reaching.robot import Observation
from zs_robot.reaching.tasks.inference import Inference, latent_at

_BATCHES = 32
_PIECE = 64  # tasks whose rewards at the references fit in a CPU's cache
_NEAR = 0.4  # the share of the window, around the peak, in which near starts lie
_POSES, _GOALS, _RANDOM = 0.45, 0.35, 0.02  # shares of a batch; the rest are Gaussians and slopes
_OVERLAID = 0.2  # share of the poses and goals
_PEAKED = 0.75  # share of the goals
_ZONE_RADII = (0.06, 0.24)  # of the reach
_ZONE_GAP = 0.04  # of the reach: the least room between a zone and either end of the way


class ModelRollouts:
    """Batches that start at states of the data, and follow the actor through the dynamics model.

    So training goes where the policy goes: up to the peak, and into the positions where it sticks.
    The batches are used in turn, and each restarts after the recipe's `rollout_length`. Only
    `next_batch` needs the host: a CUDA graph can hold the rest.
    """

    def __init__(self, networks: Networks, starts: Tensor, recipe: Recipe, reach: float) -> None:
        self._networks, self._starts, self._recipe, self._reach = networks, starts, recipe, reach
        self._inference = Inference(networks.backward, _PIECE if starts.is_cpu else None)
        blank = starts.new_zeros(
            recipe.batch_size, networks.backward.dimension + ORIENTATION_FEATURES
        )
        self._joints = starts.new_zeros(_BATCHES, recipe.batch_size, starts.shape[1])
        self._tasks = [
            part.new_zeros(_BATCHES, *part.shape) for part in self._terms(blank, blank[:, :3])
        ]
        self._slot = starts.new_zeros(1, dtype=torch.long)
        self._turn = -1

    def next_batch(self) -> bool:
        """Move to the next batch, and return whether it is due to restart."""
        self._turn += 1
        lap, slot = divmod(self._turn, _BATCHES)
        self._slot.fill_(slot)
        fresh = lap == 0 or (lap + slot) % self._recipe.rollout_length == 0
        if fresh and slot == 0:  # B moves too slowly to need it more often
            self._inference.refresh()
        return fresh

    def draw(self) -> tuple[Tensor, Tensor, Tensor]:
        """Starting joints from the data, with independent task vectors and their peaks."""
        recipe, observe = self._recipe, self._networks.observe
        firsts, others, goals = (observe(pick(self._starts, recipe.batch_size)) for _ in range(3))
        # A zone is hardest to get round on a short way, so some take the nearer of two starts.
        nearer = norm(others.tool - goals.tool) < norm(firsts.tool - goals.tool)
        nearer &= torch.rand_like(firsts.tool[:, :1]) < recipe.zone_share
        vectors = self._task_vectors(torch.where(nearer, others.tool, firsts.tool), goals)
        starts = torch.where(nearer, others.joints, firsts.joints)
        latent = self._inference.latent(vectors)
        if recipe.near_share:  # a rollout meets the peak head on, but a base may end up beside it
            chances, shares = torch.rand(2, len(starts), 1, device=starts.device)
            beside = latent.peak[:, :2] + _NEAR * shares**2 * starts[:, :2]
            positions = torch.where(chances < recipe.near_share, beside, starts[:, :2])
            starts = torch.cat([positions, starts[:, 2:]], -1)
        return starts, latent.task_vector, latent.peak

    def batch(self) -> tuple[Tensor, TaskTerms]:
        """The joints and the tasks of the current batch."""
        joints, *parts = (x.index_select(0, self._slot)[0] for x in (self._joints, *self._tasks))
        return joints, TaskTerms(Latent(*parts[:3]), *parts[3:])

    def store(self, joints: Tensor, *tasks: Tensor) -> None:
        """Replace the current batch's joints, and its task vectors and peaks if they are given.

        The tasks' terms are kept until the batch restarts: B hardly moves in that time.
        """
        self._joints.index_copy_(0, self._slot, joints[None])
        if tasks:
            for stored, part in zip(self._tasks, self._terms(*tasks), strict=True):
                stored.index_copy_(0, self._slot, part[None])

    def refresh_terms(self) -> None:
        """Work out every batch's terms again, after B has been replaced."""
        for batch in zip(*self._tasks, strict=True):
            for stored, part in zip(batch, self._terms(*batch[:2]), strict=True):
                stored.copy_(part)

    def _terms(self, task_vectors: Tensor, peaks: Tensor) -> list[Tensor]:
        """The tensors of the tasks' `TaskTerms`, in order."""
        latent, *rest = self._networks.terms(
            latent_at(peaks, task_vectors, self._networks.backward)
        )
        return [*latent, *rest]

    def _task_vectors(self, starts: Tensor, ends: Observation) -> Tensor:
        """Task vectors (n, d) of the kinds that users send, for tools that start at `starts`.

        Most are poses and goals at `ends`, some with an overlay, keep-outs, or a zone across the
        way. The rest are sums of Gaussians and slopes, or random.
        """
        inference, recipe, reach, count = self._inference, self._recipe, self._reach, len(starts)
        poses, goals, random = (round(share * count) for share in (_POSES, _GOALS, _RANDOM))
        tips, axes = ends.tool[: poses + goals], ends.orientation[: poses + goals].clone()
        axes[: round(recipe.axis_share * poses), :, :2].zero_()
        axes[poses:].zero_()
        plain = inference.from_goals(tips, axes)
        fields = inference.from_rewards(_fields(inference, count - len(plain), reach))
        overlaid = torch.rand_like(plain[:, :1]) < _OVERLAID
        cones = plain + overlaid * torch.randn_like(plain[:, :1]) * 0.5 * pick(fields, len(plain))
        if recipe.keep_out_share:
            forbidden = inference.from_rewards(_keep_outs(inference, len(cones), reach))
            cones += (torch.rand_like(cones[:, :1]) < recipe.keep_out_share) * forbidden
        if zoned := round(recipe.zone_share * len(cones)):
            # Goals get zones twice as often as poses do.
            ranks = torch.rand_like(cones[:, 0]) * (2 - axes[..., 2].square().sum(-1))
            rows = ranks.topk(zoned).indices
            cones[rows] += inference.in_pieces(self._zones, starts[rows], tips[rows])
        # An overlay may move the best place, and then B·z need not peak at the tip.
        peaked = (torch.rand_like(cones[:, :1]) < _PEAKED) | (axes[:, :, 2:].abs().sum(1) > 0)
        fields[:random, :-ORIENTATION_FEATURES].normal_()
        cones = torch.where(peaked, inference.peaked_at(cones, tips, plain), cones)
        return torch.cat([cones, fields])

    def _zones(self, starts: Tensor, goals: Tensor) -> Tensor:
        """Vectors w (n, d) for a penalised zone across each way."""
        clearances = _zone_clearances(self._inference, starts, goals, self._reach)
        return self._inference.from_keep_outs(clearances, goals)


def pick(rows: Tensor, count: int) -> Tensor:
    """`count` of the rows, at random."""
    return rows[torch.randint(len(rows), (count,), device=rows.device)]


def _keep_outs(inference: Inference, count: int, reach: float) -> Tensor:
    """Rewards (count, m) that are zero but in up to five balls, where they are from −2 to −0.4."""
    references = inference.references
    draws = torch.rand(6, count, 1, device=references.device)
    inside = torch.zeros(count, len(references), dtype=torch.bool, device=references.device)
    for draw, chance in zip(draws, (1.0, 0.8, 0.6, 0.4, 0.3), strict=False):
        radius = reach * (0.1 + 0.25 * draw / chance) * (draw < chance)
        inside |= inference.squared_distances(pick(references, count)) < radius**2
    return inside * (1.6 * draws[-1] - 2)


def _zone_clearances(inference: Inference, starts: Tensor, goals: Tensor, reach: float) -> Tensor:
    """The references' distances (n, m) from a disc, thin or thick, across each straight way."""
    place, size, thickness = torch.rand(3, len(starts), 1, device=starts.device)
    way, (low, high) = goals - starts, _ZONE_RADII
    place, radius = 0.25 + 0.5 * place, reach * (low + (high - low) * size)
    centres = starts + place * way + 0.25 * radius * torch.randn_like(way)
    room = (torch.minimum(place, 1 - place) * norm(way) - _ZONE_GAP * reach).clamp(min=0)
    normals = way / norm(way) + 0.3 * torch.randn_like(way)
    normals = normals / norm(normals)
    along = (normals @ inference.references.T - (normals * centres).sum(-1, keepdim=True)).abs()
    across = (inference.squared_distances(centres) - along**2).abs().sqrt()
    along = along.sub_(torch.minimum(0.8 * thickness * radius, room)).clamp_(min=0)
    across = across.sub_(radius).clamp_(min=0)
    return along.square_().addcmul_(across, across).sqrt_()


def _fields(inference: Inference, count: int, reach: float) -> Tensor:
    """Rewards (count, m): up to three Gaussians, mostly positive, and now and then a slope."""
    references = inference.references

    def uniform(low: float, high: float, columns: int = 1) -> Tensor:
        return torch.empty(count, columns, device=references.device).uniform_(low, high)

    rewards = (uniform(-1, 1, 3) * (uniform(0, 1) < 0.2) / reach) @ references.T
    for chance in (1.0, 0.6, 0.3):
        height = uniform(-0.5, 1) * (uniform(0, 1) < chance)
        distances = inference.squared_distances(pick(references, count))
        exponent = distances.mul_(-0.5 * LOG2_E / (reach * uniform(0.1, 0.35)) ** 2)
        rewards.addcmul_(height, exponent.clamp_(min=LEAST_EXPONENT).exp2_())
    return rewards
