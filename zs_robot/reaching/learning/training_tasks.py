"""Random task vectors of the kinds that users will send."""

import torch
from torch import Tensor

from zs_robot.arrays import LEAST_EXPONENT
from zs_robot.fb.kernels import LOG2_E
from zs_robot.reaching.model.backward import ORIENTATION_FEATURES
from zs_robot.reaching.robot import Observation
from zs_robot.reaching.tasks.inference import Inference

_POSES, _GOALS, _RANDOM = 0.35, 0.35, 0.03  # shares of a batch; the rest are bumps and slopes
_OVERLAID = 0.2  # share of the poses and goals


def draw_task_vectors(
    inference: Inference, states: Observation, reach: float, keep_out_share: float
) -> Tensor:
    """One for each of `states`, some of which serve as poses and goals: (n, d).

    Some of those lie under an overlay, and `keep_out_share` of them among forbidden regions. The
    others are sums of bumps and slopes, or random.
    """
    count = len(states.tool)
    poses, goals, random = (round(share * count) for share in (_POSES, _GOALS, _RANDOM))
    cones = torch.cat(
        [
            inference.from_goals(states.tool[:poses], states.orientation[:poses]),
            inference.from_goals(states.tool[poses : poses + goals]),
        ]
    )
    fields = inference.from_rewards(_fields(inference, count - len(cones), reach))
    overlaid = torch.rand_like(cones[:, :1]) < _OVERLAID
    cones += overlaid * torch.randn_like(cones[:, :1]) * 0.5 * pick(fields, len(cones))
    if keep_out_share:
        forbidden = inference.from_rewards(_keep_outs(inference, len(cones), reach))
        cones += (torch.rand_like(cones[:, :1]) < keep_out_share) * forbidden
    fields[:random, :-ORIENTATION_FEATURES].normal_()
    return torch.cat([cones, fields])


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


def _fields(inference: Inference, count: int, reach: float) -> Tensor:
    """Rewards (count, m): up to three bumps, mostly positive, and now and then a slope."""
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
