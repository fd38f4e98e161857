"""Rollouts of the present actor, as rows for the on-policy learner's losses."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from zs_robot.arrays import Array
from zs_robot.fb.on_policy.experience import Experience, Inputs, Outcome
from zs_robot.fb.on_policy.networks import ActorCritic


class Rollout(NamedTuple):
    """Some steps of n robots. Each tensor is (steps, n, ...)."""

    inputs: Inputs
    """With one step more, for the state in which the rollout ends."""
    means: Tensor
    """The actions before their noise."""
    noises: Tensor
    """In standard deviations."""
    outcomes: Outcome


def roll_out(
    collector: Experience,
    networks: ActorCritic[Any],
    steps: int,
    noise: float,
    generator: torch.Generator,
    input_type: torch.dtype,
) -> Rollout:
    """Run the actor on the generator's device, with Gaussian noise of that spread."""

    def copied(array: Array, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.as_tensor(array).to(generator.device, dtype, copy=True)

    def observe() -> Inputs:
        actor, forward, *others = collector.inputs
        return Inputs(copied(actor, input_type), copied(forward, input_type), *map(copied, others))

    inputs, choices, outcomes = [observe()], [], []
    for _ in range(steps):
        means, _ = networks.actor(inputs[-1].actor)
        noises = torch.randn(means.shape, generator=generator, device=generator.device)
        choices.append((means, noises))
        outcomes.append(Outcome(*map(copied, collector.step(means + noise * noises))))
        inputs.append(observe())
    means, noises = _stacked(choices)
    return Rollout(Inputs(*_stacked(inputs)), means, noises, Outcome(*_stacked(outcomes)))


def advantages(
    rewards: Tensor, values: Tensor, outcomes: Outcome, discount: float, trace_decay: float
) -> Tensor:
    """Generalised advantage estimates (steps, n, k), from `values` for one step more.

    A replaced task is taken to have gone on, and a fall ends all reward.
    """
    going, cut = 1 - outcomes.ended[..., None], (outcomes.ended * (1 - outcomes.fallen))[..., None]
    gaps = rewards + discount * (going * values[1:] + cut * values[:-1]) - values[:-1]
    for time in reversed(range(len(gaps) - 1)):
        gaps[time].addcmul_(going[time], gaps[time + 1], value=discount * trace_decay)
    return gaps


def _stacked(steps: Sequence[tuple[Tensor, ...]]) -> Iterator[Tensor]:
    return map(torch.stack, zip(*steps, strict=True))
