"""The losses of ITD and ΨΦ-learning (Filos et al. 2021). A bar marks what passes no gradient.

Successor features come in pairs, and each loss is the mean over both.
"""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def cloning_loss(values: Tensor, actions: Tensor) -> Tensor:
    """BC-Q: −log softmax(Ψ(s, ·)·w)[a], for values (n, 2, actions) and actions (n,)."""
    return cross_entropy(values.transpose(1, 2), actions[:, None].expand(-1, 2))


def temporal_loss(successors: Tensor, cumulants: Tensor, onward: Tensor) -> Tensor:
    """‖Ψ(s, a) − Φ(s, a) − γΨ̄(s′, a′)‖² / d. It is ITD's if Φ passes a gradient, else TD-Ψ.

    Args:
        successors: (n, agents, 2, d) Ψ(s, a).
        cumulants: (n, d) Φ.
        onward: (n, agents, d) γΨ(s′, a′).
    """
    return (successors - (cumulants[:, None] + onward.detach())[:, :, None]).square().mean()


def reward_loss(cumulants: Tensor, preferences: Tensor, rewards: Tensor) -> Tensor:
    """(Φ(s, a)·w − r)², for Φ (n, d), w (d,) and r (n,)."""
    return (cumulants @ preferences - rewards).square().mean()


def q_loss(values: Tensor, rewards: Tensor, onward: Tensor) -> Tensor:
    """(Ψ(s, a)·w − r − γΨ̄(s′, a′)·w)², for values (..., 2), and r and onward values (...)."""
    return (values - (rewards + onward).detach()[..., None]).square().mean()


def onward_features(options: Tensor, preferences: Tensor, shown: Tensor) -> Tensor:
    """Ψ(s′, a′) (n, agents, d): of each pair, the one that its agent values less.

    Args:
        options: (n, agents, 2, actions, d) Ψ(s′, ·).
        preferences: (agents, d) w.
        shown: (n, agents) the a′ that an agent was seen to take. At −1, it takes its greedy one.
    """
    values, members = (options * preferences[:, None, None]).sum(-1).min(2)
    actions = torch.where(shown < 0, values.argmax(-1), shown)
    rows, agents = (torch.arange(size, device=options.device) for size in actions.shape)
    rows = rows[:, None]
    return options[rows, agents, members[rows, agents, actions], actions]
