"""On-policy FB: the actor climbs F·z by PPO's clipped policy gradient, over made-up tasks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from zs_robot.arrays import Backend
from zs_robot.fb import processes
from zs_robot.fb.device import has_bfloat16, torch_backend
from zs_robot.fb.learner import OPTIMISER, Losses
from zs_robot.fb.on_policy.cosines import MIXING
from zs_robot.fb.on_policy.experience import Experience, Inputs, Outcome
from zs_robot.fb.on_policy.networks import VALUE_SCALE, ActorCritic, Architecture
from zs_robot.schema import Schema

_CLIP = 0.2
_SURVIVAL = 1.0  # reward for each step without a fall
_FB_ROBOTS = 24  # whose rollouts are in the FB loss, which costs more for each row than the others
_VALUE_WEIGHT = 4.0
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
    target_kl: PositiveFloat
    action_noise: tuple[PositiveFloat, PositiveFloat]


RecipeT = TypeVar("RecipeT", bound=OnPolicyRecipe)


class Batch(NamedTuple):
    """Rows of experience."""

    actor_inputs: Tensor
    forward_inputs: Tensor
    labels: Tensor
    actions: Tensor
    means: Tensor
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


class OnPolicyLearner(Generic[RecipeT]):
    """Each update simulates a short rollout of every robot, and then learns from it."""

    def __init__(
        self,
        recipe: RecipeT,
        weights: Mapping[str, np.ndarray],
        device: torch.device,
        make_networks: Callable[[Mapping[str, Tensor], Backend], ActorCritic[Any]],
        collector: Experience,
    ) -> None:
        self._recipe, self._device, self._collector = recipe, device, collector
        self.weights = {
            name: torch.tensor(weights[name], device=device, requires_grad=True)
            for name in sorted(weights.keys() - {_RATE})
        }
        self._networks = make_networks(self.weights, torch_backend(device, has_bfloat16(device)))
        networks = [weight for name, weight in self.weights.items() if name != MIXING]
        groups = [{"params": networks}, {"params": [self.weights[MIXING]]}]
        self._optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
        self.optimisers: dict[str, torch.optim.Optimizer] = {OPTIMISER: self._optimiser}
        self._rate = float(weights.get(_RATE, recipe.learning_rate / 2))

    def update(self, progress: float) -> Losses:
        """One rollout and its gradient steps, with the schedules at `progress` from 0 to 1."""
        recipe = self._recipe
        self._collector.prepare(progress)
        first, last = recipe.action_noise
        noise = first * (last / first) ** progress
        batch, transitions, figures = self._collect(noise)

        networks, backward = self._optimiser.param_groups
        ceiling = recipe.learning_rate * min(1, (1 - progress) / _DECAY_SHARE)
        networks["lr"] = self._rate = max(min(self._rate, ceiling), _LEAST_RATE)
        backward["lr"] = recipe.backward_learning_rate * max(0, 1 - progress / _BACKWARD_SHARE)
        for _ in range(recipe.epochs):
            for index, rows in enumerate(
                self._shuffled(len(batch.actions)).chunk(recipe.minibatches)
            ):
                losses, divergence = self._policy_losses(
                    Batch(*(part.index_select(0, rows) for part in batch)), noise, progress
                )
                if index == 0:
                    figures["forward_backward"] = losses["forward_backward"] = self._fb_loss(
                        transitions
                    )
                self._descend(torch.stack([*losses.values()]).sum())
        self._orthonormalise()

        (divergence,) = processes.averaged([divergence])
        ratio = divergence.item() / recipe.target_kl
        self._rate *= 0.85 if ratio > 1.5 else 1.15 if ratio < 0.7 else 1
        return {name: loss.detach() for name, loss in (losses | figures).items()}

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""
        return {name: weight.numpy(force=True).copy() for name, weight in self.weights.items()}

    def memory(self) -> dict[str, np.ndarray]:
        """The adapted learning rate. Experience is used once, and is not kept."""
        return {_RATE: np.array(self._rate)}

    @torch.no_grad()
    def _collect(self, noise: float) -> tuple[Batch, Transitions, Losses]:
        """One rollout, with its advantages by generalised advantage estimation."""
        recipe, collector, networks = self._recipe, self._collector, self._networks
        seen, met, steps = [], [], []
        for _ in range(recipe.rollout_length):
            now = Inputs(*map(self._tensor, collector.inputs))
            means, _ = networks.actor(now.actor)
            actions = means + noise * torch.randn_like(means)
            result = Outcome(*map(self._tensor, collector.step(actions)))
            task_rewards = self._task_rewards(result.quantiles, now.task_vectors)
            seen.append(now)
            met.append(result)
            steps.append((means, actions, task_rewards, networks.values(now.forward)))
        inputs, outcomes = Inputs(*_stacked(seen)), Outcome(*_stacked(met))
        means, actions, task_rewards, values = _stacked(steps)

        rewards = torch.stack([task_rewards, _SURVIVAL - outcomes.style_costs], -1)
        last = Inputs(*map(self._tensor, collector.inputs))
        gaps = _advantages(rewards, values, networks.values(last.forward), outcomes, recipe)
        advantages = gaps.sum(-1)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        columns = inputs.actor, inputs.forward, inputs.labels, actions, means
        batch = Batch(*(part.flatten(0, 1) for part in (*columns, advantages, values + gaps)))
        figures = {
            "task_reward": task_rewards.mean(),
            "style_cost": outcomes.style_costs.mean(),
            "falls": outcomes.fallen.mean(),
        }
        return batch, self._transitions(inputs, outcomes, last), figures

    def _task_rewards(self, quantiles: Tensor, task_vectors: Tensor) -> Tensor:
        return (self._networks.backward(quantiles) * task_vectors).sum(1)

    def _transitions(self, inputs: Inputs, outcomes: Outcome, last: Inputs) -> Transitions:
        """The rows of the FB loss, from the first few robots of a rollout (time, robots, ...)."""
        networks = self._networks
        outcomes = Outcome(*(part[:, :_FB_ROBOTS] for part in outcomes))
        states, task_vectors, quantiles = (
            part[:, :_FB_ROBOTS].flatten(0, 1)
            for part in (inputs.forward, inputs.task_vectors, outcomes.quantiles)
        )
        forward, arrived = networks.forward(states, task_vectors), networks.backward(quantiles)
        final = networks.forward(last.forward[:_FB_ROBOTS], last.task_vectors[:_FB_ROBOTS])
        shape = (-1, *final.shape)
        gaps = _advantages(arrived.view(shape), forward.view(shape), final, outcomes, self._recipe)
        return Transitions(states, task_vectors, quantiles, forward + gaps.flatten(0, 1) - arrived)

    def _policy_losses(self, batch: Batch, noise: float, progress: float) -> tuple[Losses, Tensor]:
        """The losses of one minibatch, and the KL divergence of the policy from the rollout's."""
        means, auxiliary = self._act(batch, progress)
        surprises = (batch.actions - means).square() - (batch.actions - batch.means).square()
        ratios = (surprises.sum(1) / (-2 * noise**2)).exp()
        gains = torch.min(
            ratios * batch.advantages, ratios.clamp(1 - _CLIP, 1 + _CLIP) * batch.advantages
        )
        misses = (self._networks.values(batch.forward_inputs) - batch.returns) / VALUE_SCALE
        value = _VALUE_WEIGHT * misses.square().sum(1).mean()
        losses = {"policy": -gains.mean(), "value": value, **auxiliary}
        return losses, 0.5 * ((means.detach() - batch.means) / noise).square().sum(1).mean()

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

    def _descend(self, loss: Tensor) -> None:
        self._optimiser.zero_grad()
        loss.backward()
        moving = [weight for weight in self.weights.values() if weight.grad is not None]
        gradients = [weight.grad for weight in moving if weight.grad is not None]
        for weight, gradient in zip(moving, processes.averaged(gradients), strict=True):
            weight.grad = gradient.contiguous()
        torch.nn.utils.clip_grad_norm_(moving, 1.0, foreach=True)
        self._optimiser.step()

    @torch.no_grad()
    def _orthonormalise(self) -> None:
        """Take the mixing to the nearest one for which E[BBᵀ] = I, and give it to the collector."""
        mixing = self.weights[MIXING]
        left, _, right = torch.linalg.svd(mixing, full_matrices=False)
        self._collector.backward.mixing[:] = mixing.copy_(left @ right).numpy(force=True)

    def _shuffled(self, count: int) -> Tensor:
        return torch.randperm(count, device=self._device)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._device)


def _advantages(
    rewards: Tensor, values: Tensor, last: Tensor, outcomes: Outcome, recipe: OnPolicyRecipe
) -> Tensor:
    """The λ-returns less the values, (time, n, k). A replaced task is taken to have gone on."""
    discount, gaps, gap = recipe.architecture.discount, torch.empty_like(values), 0 * last
    fallen, ended = outcomes.fallen[..., None] > 0, outcomes.ended[..., None] > 0
    for time in reversed(range(len(values))):
        onward = torch.where(
            ended[time], values[time] * ~fallen[time], last + recipe.trace_decay * gap
        )
        gaps[time] = gap = rewards[time] + discount * onward - values[time]
        last = values[time]
    return gaps


def _stacked(steps: Sequence[tuple[Tensor, ...]]) -> Iterator[Tensor]:
    return map(torch.stack, zip(*steps, strict=True))
