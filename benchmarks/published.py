"""The baseline: forward-backward learning and acting as published, in plain eager PyTorch.

The update is that of Touati, Rapin and Ollivier (2023), with its batch × batch loss. It takes any
three networks; `paper_networks` makes the paper's.
"""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

NOISE, NOISE_CLIP = 0.2, 0.3
LEARNING_RATE, TARGET_RATE = 1e-4, 0.01


def on_sphere(vectors: Tensor) -> Tensor:
    """Vectors (n, d) at length √d."""
    return vectors.shape[-1] ** 0.5 * nn.functional.normalize(vectors, dim=-1)


def _opening(inputs: int, width: int) -> list[nn.Module]:
    return [nn.Linear(inputs, width), nn.LayerNorm(width), nn.Tanh()]


class TwoStreams(nn.Module):
    """Embeds two inputs apart, and maps both embeddings to the output."""

    def __init__(self, first: int, second: int, outputs: int, width: int) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(*_opening(inputs, width), nn.Linear(width, width // 2), nn.ReLU())
            for inputs in (first, second)
        )
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs))

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """The outputs (n, outputs)."""
        return self.head(torch.cat([self.first(first), self.second(second)], -1))


class TwinForward(nn.Module):
    """Two estimates of F."""

    def __init__(self, states: int, actions: int, dimension: int, width: int) -> None:
        super().__init__()
        sizes = (states + actions, states + dimension, dimension, width)
        self.twins = nn.ModuleList([TwoStreams(*sizes), TwoStreams(*sizes)])

    def forward(self, state: Tensor, action: Tensor, z: Tensor) -> list[Tensor]:
        """F (n, d) from each twin."""
        inputs = torch.cat([state, action], -1), torch.cat([state, z], -1)
        return [twin(*inputs) for twin in self.twins]


class Backward(nn.Module):
    """B, which sees the last `seen` entries of a state."""

    def __init__(self, seen: int, dimension: int, width: int) -> None:
        super().__init__()
        self.seen = seen
        self.layers = nn.Sequential(
            *_opening(seen, width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, dimension)
        )

    def forward(self, state: Tensor) -> Tensor:
        """B (n, d)."""
        return on_sphere(self.layers(state[:, -self.seen :]))


class Actor(nn.Module):
    """The policy π."""

    def __init__(self, states: int, actions: int, dimension: int, width: int) -> None:
        super().__init__()
        self.streams = TwoStreams(states, states + dimension, actions, width)

    def forward(self, state: Tensor, z: Tensor) -> Tensor:
        """Actions (n, actions), from −1 to 1."""
        return torch.tanh(self.streams(state, torch.cat([state, z], -1)))


def paper_networks(
    states: int, actions: int, seen: int, dimension: int = 100, width: int = 256
) -> tuple[nn.Module, nn.Module, nn.Module]:
    """F, B and the actor, with orthogonal weights."""
    sizes = (states, actions, dimension, width)
    networks = TwinForward(*sizes), Backward(seen, dimension, width), Actor(*sizes)
    for layer in nn.ModuleList(networks).modules():
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight)
            nn.init.zeros_(layer.bias)
    return networks


@torch.no_grad()
def mixed_tasks(backward: nn.Module, states: Tensor) -> Tensor:
    """A z for each state: half are B of another state, and the rest are random."""
    goals = backward(states[torch.randperm(len(states), device=states.device)])
    return torch.where(
        torch.rand_like(goals[:, :1]) < 0.5, goals, on_sphere(torch.randn_like(goals))
    )


@torch.no_grad()
def infer_reward(backward: Callable[[Tensor], Tensor], states: Tensor, rewards: Tensor) -> Tensor:
    """The task vector E[rB] over the samples, as (1, d)."""
    return on_sphere(rewards[None] @ backward(states))


class Published:
    """F, B and the actor, their targets and their optimiser.

    A task is z, or a tuple that begins with z. With `capturable`, a CUDA graph can hold `update`.
    """

    def __init__(
        self, networks: tuple[nn.Module, ...], discount: float, capturable: bool = False
    ) -> None:
        self.forward, self.backward, self.actor = networks
        self._critics = nn.ModuleList([self.forward, self.backward])
        self._targets = copy.deepcopy(self._critics).requires_grad_(False)
        self._discount = discount
        self._optimisers = [
            torch.optim.Adam(part.parameters(), LEARNING_RATE, capturable=capturable)
            for part in (self._critics, self.actor)
        ]

    def update(self, state: Tensor, action: Tensor, next_state: Tensor, task: Tensor) -> None:
        """One step for F and B, one for the actor, and one for the targets."""
        self._descend(self._optimisers[0], self.critic_loss(state, action, next_state, task))
        self._descend(self._optimisers[1], self.actor_loss(state, task))
        with torch.no_grad():
            targets, weights = list(self._targets.parameters()), list(self._critics.parameters())
            torch._foreach_lerp_(targets, weights, TARGET_RATE)

    def critic_loss(
        self, state: Tensor, action: Tensor, next_state: Tensor, task: Tensor
    ) -> Tensor:
        """The Bellman error of M = F Bᵀ over all pairs of the batch, and B's orthonormality."""
        with torch.no_grad():
            forward_target, backward_target = self._targets
            onward = forward_target(next_state, self._explore(next_state, task), task)
            target = self._discount * (sum(onward) / len(onward)) @ backward_target(next_state).T
        backward = self.backward(next_state)
        loss = _contrast(backward @ backward.T)
        for forward in self.forward(state, action, task):
            loss = loss + _contrast(forward @ backward.T - target)
        return loss

    def actor_loss(self, state: Tensor, task: Tensor) -> Tensor:
        """−F·z, by the lower of the estimates."""
        z = task if isinstance(task, Tensor) else task[0]
        forwards = self.forward(state, self._explore(state, task), task)
        return -torch.stack([(forward * z).sum(-1) for forward in forwards]).amin(0).mean()

    def _explore(self, state: Tensor, task: Tensor) -> Tensor:
        action = self.actor(state, task)
        noisy = action + (NOISE * torch.randn_like(action)).clamp(-NOISE_CLIP, NOISE_CLIP)
        return noisy + (noisy.clamp(-1, 1) - noisy).detach()

    @staticmethod
    def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
        optimiser.zero_grad()
        loss.backward(inputs=optimiser.param_groups[0]["params"])
        optimiser.step()


def _contrast(pairs: Tensor) -> Tensor:
    """Half the mean square off the diagonal, less the mean on it."""
    own, count = pairs.diagonal(), len(pairs)
    return 0.5 * (pairs.square().sum() - own.square().sum()) / (count * (count - 1)) - own.mean()
