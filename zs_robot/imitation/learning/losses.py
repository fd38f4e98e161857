"""The losses of ITD and ΨΦ-learning (Filos et al. 2021). A bar marks what passes no gradient.

Successor features come in pairs, and each loss is the mean over both.
"""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def cloning_loss(values: Tensor, actions: Tensor) -> Tensor:
    """BC-Q: −log softmax(Ψ(s, ·)·w)[a], for values (n, 2, actions) and actions (n,)."""
    return cross_entropy(values.transpose(1, 2), actions[:, None].expand(-1, 2))


def td_loss(successors: Tensor, cumulants: Tensor, bootstrap: Tensor) -> Tensor:
    """‖Ψ(s, a) − Φ(s, a) − γΨ̄(s′, a′)‖² / d. ITD if Φ passes a gradient, and else TD-Ψ.

    Args:
        successors: (n, agents, 2, d) Ψ(s, a).
        cumulants: (n, d) Φ.
        bootstrap: (n, agents, d) γΨ(s′, a′).
    """
    return (successors - (cumulants[:, None] + bootstrap.detach())[:, :, None]).square().mean()


def reward_loss(cumulants: Tensor, preferences: Tensor, rewards: Tensor) -> Tensor:
    """(Φ(s, a)·w − r)², for Φ (n, d), w (d,) and r (n,)."""
    return (cumulants @ preferences - rewards).square().mean()


def q_loss(values: Tensor, rewards: Tensor, bootstrap: Tensor) -> Tensor:
    """(Ψ(s, a)·w − r − γΨ̄(s′, a′)·w)², for values (..., 2), and r and next values (...)."""
    return (values - (rewards + bootstrap).detach()[..., None]).square().mean()


def bootstrap_features(all_actions: Tensor, preferences: Tensor, demo_actions: Tensor) -> Tensor:
    """Ψ(s′, a′) (n, agents, d) for a TD target: the member of each pair with the lower Q.

    Args:
        all_actions: (n, agents, 2, actions, d) Ψ(s′, ·).
        preferences: (agents, d) w.
        demo_actions: (n, agents) the demonstrated a′, or −1 for the agent's greedy action.
    """
    values, members = (all_actions * preferences[:, None, None]).sum(-1).min(2)
    actions = torch.where(demo_actions < 0, values.argmax(-1), demo_actions)
    rows, agents = (torch.arange(size, device=all_actions.device) for size in actions.shape)
    rows = rows[:, None]
    return all_actions[rows, agents, members[rows, agents, actions], actions]
