"""On-policy FB: the actor climbs F·z by PPO's clipped policy gradient, over made-up tasks."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import mse_loss

from zs_robot.arrays import Backend
from zs_robot.fb import processes
from zs_robot.fb.device import has_bfloat16, torch_backend
from zs_robot.fb.learner import OPTIMISER, Losses
from zs_robot.fb.on_policy.cosines import MIXING
from zs_robot.fb.on_policy.experience import Experience, Outcome
from zs_robot.fb.on_policy.networks import VALUE_SCALE, ActorCritic, Architecture
from zs_robot.fb.on_policy.rollouts import Rollout, advantages, roll_out
from zs_robot.fb.on_policy.soap import Soap
from zs_robot.schema import Schema
from zs_robot.workers import Threads

_CLIP = 0.2
_SURVIVAL = 1.0  # reward for each step without a fall
_FB_ROBOTS = 24  # whose rollouts are in the FB loss, which costs more for each row than the others
_VALUE_WEIGHT = 8 / VALUE_SCALE**2
_DECAY_SHARE, _BACKWARD_SHARE = 2 / 3, 0.8  # of the run: the rate's ceiling falls; B is trained
_LEAST_RATE = 1e-5
_RATE = "learning_rate"


class OnPolicyRecipe(Schema):
    """The learner's settings. `config/training/mujoco.yaml` explains each."""

    architecture: Architecture
    rollout_length: PositiveInt
    epochs: PositiveInt
    minibatches: PositiveInt
    trace_decay: float = Field(ge=0, le=1)
    learning_rate: PositiveFloat
    backward_learning_rate: NonNegativeFloat
    soap: bool = False
    target_kl: PositiveFloat
    action_noise: tuple[PositiveFloat, PositiveFloat]


RecipeT = TypeVar("RecipeT", bound=OnPolicyRecipe)
Gradients = dict[str, Tensor]


class Batch(NamedTuple):
    """Rows of experience."""

    actor_inputs: Tensor
    forward_inputs: Tensor
    labels: Tensor
    means: Tensor
    noises: Tensor
    """What was added to the means, in standard deviations."""
    advantages: Tensor
    returns: Tensor
    """(n, 2) the λ-returns of B·z and of style."""


class Transitions(NamedTuple):
    """Rows for the FB loss."""

    inputs: Tensor
    task_vectors: Tensor
    quantiles: Tensor
    """Of the next state."""
    onward: Tensor
    """(n, d) γF̄′, as a λ-return."""


class Share(NamedTuple):
    """One collector's part of an update."""

    minibatches: list[Batch]
    transitions: Transitions
    figures: Losses
    """Those of the rollout, and the latest losses."""


class OnPolicyLearner(Generic[RecipeT]):
    """Each update simulates a short rollout of every robot, and then learns from it.

    Each collector has a thread, which also works out the gradients of that collector's rows.
    That uses two cores far better than sharing out each operation does.
    """

    def __init__(
        self,
        recipe: RecipeT,
        weights: Mapping[str, np.ndarray],
        device: torch.device,
        make_networks: Callable[[Mapping[str, Tensor], Backend], ActorCritic[Any]],
        collectors: Sequence[Experience],
    ) -> None:
        self._recipe, self._device, self._collectors = recipe, device, collectors
        self.weights = {
            name: torch.tensor(weights[name], device=device)
            for name in sorted(weights.keys() - {_RATE})
        }
        bfloat16 = has_bfloat16(device)
        self._precision = torch.bfloat16 if bfloat16 else torch.float32
        self._rounded = {
            name: weight.detach().to(weight.dtype if name == MIXING else self._precision)
            for name, weight in self.weights.items()
        }
        """The weights at the precision of the layers. The gradients are those of these."""
        for weight in self._rounded.values():
            weight.requires_grad_()
        backend = torch_backend(device, bfloat16)
        backend = dataclasses.replace(backend, output_layer=backend.bf16_output_layer)
        self._networks = make_networks(self._rounded, backend)
        networks = [weight for name, weight in self.weights.items() if name != MIXING]
        groups = [{"params": networks}, {"params": [self.weights[MIXING]]}]
        self._optimiser = (Soap if recipe.soap else torch.optim.Adam)(
            groups, betas=(0.9, 0.99), fused=True
        )
        self.optimisers: dict[str, torch.optim.Optimizer] = {OPTIMISER: self._optimiser}
        self._rate = float(weights.get(_RATE, recipe.learning_rate / 2))
        seeds = torch.randint(2**31, (len(collectors),)).tolist()
        self._generators = [torch.Generator(device).manual_seed(seed) for seed in seeds]
        self._threads = Threads(len(collectors))

    def update(self, progress: float) -> Losses:
        """One rollout and its gradient steps, with the schedules at `progress` from 0 to 1."""
        recipe, threads = self._recipe, self._threads
        first, last = recipe.action_noise
        noise = first * (last / first) ** progress
        shares = threads.map(
            partial(self._collect, noise, progress), self._collectors, self._generators
        )

        networks, backward = self._optimiser.param_groups
        ceiling = recipe.learning_rate * min(1, (1 - progress) / _DECAY_SHARE)
        networks["lr"] = self._rate = max(min(self._rate, ceiling), _LEAST_RATE)
        backward["lr"] = recipe.backward_learning_rate * max(0, 1 - progress / _BACKWARD_SHARE)
        for index in recipe.epochs * [*range(recipe.minibatches)]:
            self._descend(threads.map(partial(self._gradients, noise, progress, index), shares))
        self._orthonormalise()

        figures = {
            name: torch.stack([share.figures[name].detach() for share in shares]).mean()
            for name in shares[0].figures
        }
        (divergence,) = processes.averaged([figures["divergence"]])
        ratio = divergence.item() / recipe.target_kl
        self._rate *= 0.85 if ratio > 1.5 else 1.15 if ratio < 0.7 else 1
        return figures

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""
        return {name: weight.numpy(force=True).copy() for name, weight in self.weights.items()}

    def memory(self) -> dict[str, np.ndarray]:
        """The adapted learning rate. Experience is used once, and is not kept."""
        return {_RATE: np.array(self._rate)}

    @torch.no_grad()
    def _collect(
        self, noise: float, progress: float, collector: Experience, generator: torch.Generator
    ) -> Share:
        """One collector's rollout, as rows in shuffled minibatches."""
        recipe, networks = self._recipe, self._networks
        collector.prepare(progress)
        rollout = roll_out(
            collector, networks, recipe.rollout_length, noise, generator, self._precision
        )
        inputs, means, noises, outcomes = rollout
        task_rewards = torch.stack(
            [*map(self._task_rewards, outcomes.quantiles, inputs.task_vectors)]
        )
        rewards = torch.stack([task_rewards, _SURVIVAL - outcomes.style_costs], -1)
        values = torch.stack([*map(networks.values, inputs.forward)])
        gaps = self._advantages(rewards, values, outcomes)
        gains = gaps.sum(-1)
        gains = (gains - gains.mean()) / (gains.std() + 1e-8)
        seen = (part[:-1] for part in (inputs.actor, inputs.forward, inputs.labels))
        columns = [part.flatten(0, 1) for part in (*seen, means, noises, gains, values[:-1] + gaps)]
        order = torch.randperm(gains.numel(), generator=generator, device=self._device)
        return Share(
            [
                self._minibatch(Batch(*columns), rows)
                for rows in order.tensor_split(recipe.minibatches)
            ],
            self._transitions(rollout),
            {
                "task_reward": task_rewards.mean(),
                "style_cost": outcomes.style_costs.mean(),
                "falls": outcomes.fallen.mean(),
            },
        )

    def _minibatch(self, batch: Batch, rows: Tensor) -> Batch:
        """These rows of a rollout. Every epoch has the same minibatches."""
        return Batch(*(part.index_select(0, rows) for part in batch))

    def _task_rewards(self, quantiles: Tensor, task_vectors: Tensor) -> Tensor:
        return (self._networks.backward(quantiles) * task_vectors).sum(1)

    def _advantages(self, rewards: Tensor, values: Tensor, outcomes: Outcome) -> Tensor:
        discount, trace_decay = self._recipe.architecture.discount, self._recipe.trace_decay
        return advantages(rewards, values, outcomes, discount, trace_decay)

    def _transitions(self, rollout: Rollout) -> Transitions:
        """The rows of the FB loss, from the first few robots of a rollout."""
        networks, robots = self._networks, math.ceil(_FB_ROBOTS / len(self._collectors))
        outcomes = Outcome(*(part[:, :robots] for part in rollout.outcomes))
        states, task_vectors, quantiles = (
            part[:, :robots].flatten(0, 1)
            for part in (rollout.inputs.forward, rollout.inputs.task_vectors, outcomes.quantiles)
        )
        forward, arrived = networks.forward(states, task_vectors), networks.backward(quantiles)
        shape, count = (-1, outcomes.ended.shape[1], forward.shape[1]), len(arrived)
        gaps = self._advantages(arrived.view(shape), forward.view(shape), outcomes)
        onward = forward[:count] + gaps.flatten(0, 1) - arrived
        return Transitions(states[:count], task_vectors[:count], quantiles, onward)

    def _gradients(self, noise: float, progress: float, index: int, share: Share) -> Gradients:
        """The gradients of a share's minibatch. The first of each epoch has the FB loss too."""
        batch = share.minibatches[index]
        losses, share.figures["divergence"] = self._policy_losses(batch, noise, progress)
        if index == 0:
            losses["forward_backward"] = self._fb_loss(share.transitions)
        share.figures.update(losses)
        gradients = torch.autograd.grad(
            [*losses.values()], [*self._rounded.values()], allow_unused=True
        )
        pairs = zip(self.weights, gradients, strict=True)
        return {name: gradient for name, gradient in pairs if gradient is not None}

    def _policy_losses(self, batch: Batch, noise: float, progress: float) -> tuple[Losses, Tensor]:
        """The losses of one minibatch, and the KL divergence of the policy from the rollout's."""
        means, auxiliary = self._act(batch, progress)
        shifts = (means - batch.means) / noise
        ratios = torch.linalg.vecdot(shifts, batch.noises.sub(shifts, alpha=0.5)).exp()
        gains = torch.min(
            ratios * batch.advantages, ratios.clamp(1 - _CLIP, 1 + _CLIP) * batch.advantages
        )
        value = mse_loss(self._networks.values(batch.forward_inputs), batch.returns)
        losses = {"policy": -gains.mean(), "value": _VALUE_WEIGHT * value, **auxiliary}
        return losses, shifts.detach().square().sum() * (0.5 / len(shifts))

    def _act(self, batch: Batch, progress: float) -> tuple[Tensor, Losses]:
        """The actor's mean actions, and any auxiliary losses."""
        return self._networks.actor(batch.actor_inputs)[0], {}

    def _fb_loss(self, transitions: Transitions) -> Tensor:
        """The FB loss of a sample, in the units of the networks' outputs.

            ½ E_x (F·B(x) − γ F̄′·B̄(x))² − F·B(s′)

        B mixes functions that are orthonormal under ρ, so the mean over x is an exact sum.
        """
        backward, (inputs, task_vectors, quantiles, onward) = self._networks.backward, transitions
        forward = self._networks.forward(inputs, task_vectors)
        errors = (
            backward.join(*backward.expand(forward))
            - backward.join(*backward.expand(onward)).detach()
        )
        loss = 0.5 * errors.square().sum() - (forward * backward(quantiles)).sum()
        return loss / (forward.numel() * VALUE_SCALE**2)

    @torch.no_grad()
    def _descend(self, shares: Sequence[Gradients]) -> None:
        """Step down the mean of the shares' gradients, clipped to a norm of 1."""
        total, *others = ([*share.values()] for share in shares)
        for gradients in others:
            torch._foreach_add_(total, gradients)
        flat = torch.cat([gradient.flatten() for gradient in total]).float()
        (flat,) = processes.averaged([flat])
        flat /= flat.norm().clamp(min=len(shares))
        parts = dict(zip(shares[0], flat.split([*map(Tensor.numel, total)]), strict=True))
        for name, weight in self.weights.items():
            weight.grad = parts[name].view_as(weight) if name in parts else None
        self._optimiser.step()
        torch._foreach_copy_([*self._rounded.values()], [*self.weights.values()])

    @torch.no_grad()
    def _orthonormalise(self) -> None:
        """Take the mixing to the nearest one for which E[BBᵀ] = I, and give it to collectors."""
        mixing = self.weights[MIXING]
        left, _, right = torch.linalg.svd(mixing, full_matrices=False)
        mixing.copy_(left @ right)
        for collector in self._collectors:
            collector.backward.mixing[:] = mixing.numpy(force=True)
