"""Random task vectors of the kinds that users will send."""

import torch
from torch import Tensor

from zs_robot.arrays import squared_distances
from zs_robot.tasks.inference import Inference

_GOALS, _OVERLAID, _RANDOM = 0.55, 0.1, 0.05  # shares of a batch; the rest are bumps and slopes


def draw_task_vectors(inference: Inference, count: int, reach: float) -> Tensor:
    """Goals, goals under an overlay, sums of bumps and slopes, and random directions."""
    references = inference.references
    plain, overlaid, random = (round(share * count) for share in (_GOALS, _OVERLAID, _RANDOM))
    goals = inference.from_goals(_pick(references, plain + overlaid))
    fields = inference.from_rewards(_fields(references, count - plain - random, reach))
    mixed = goals[plain:] + torch.rand_like(goals[plain:, :1]) * fields[:overlaid]
    vectors = [goals[:plain], mixed, fields[overlaid:], torch.randn_like(goals[:random])]
    return torch.nn.functional.normalize(torch.cat(vectors))


def _pick(points: Tensor, count: int) -> Tensor:
    return points[torch.randint(len(points), (count,), device=points.device)]


def _fields(references: Tensor, count: int, reach: float) -> Tensor:
    """Rewards (count, m): up to three bumps, mostly positive, and now and then a slope."""

    def uniform(low: float, high: float, columns: int = 1) -> Tensor:
        return torch.empty(count, columns, device=references.device).uniform_(low, high)

    rewards = (uniform(-1, 1, 3) * (uniform(0, 1) < 0.2) / reach) @ references.T
    for chance in (1.0, 0.6, 0.3):
        height = uniform(-0.5, 1) * (uniform(0, 1) < chance)
        distances = squared_distances(_pick(references, count), references)
        exponent = distances * (-0.5 / (reach * uniform(0.1, 0.35)) ** 2)
        rewards += height * exponent.clamp(min=-30).exp()
    return rewards
