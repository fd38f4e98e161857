"""On-policy FB for a MuJoCo robot, with the actor's auxiliary losses."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from zs_robot.fb.learner import Losses
from zs_robot.fb.on_policy.experience import Experience
from zs_robot.fb.on_policy.learner import Batch, OnPolicyLearner, OnPolicyRecipe
from zs_robot.kinds.mujoco.backward import FeatureSpace
from zs_robot.kinds.mujoco.networks import Networks
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.symmetry import find_symmetry

_MIRRORED_SHARE = 4  # one row in this many is in the symmetry loss
_HINT_WEIGHT = 2.0
_LEAST_SHARE, _MAX_SHARES = 128, 4  # robots; threads, which take turns to run Python


class Recipe(OnPolicyRecipe):
    """How to learn. `config/training/mujoco.yaml` explains each setting."""

    robots: PositiveInt
    hint_share: float = Field(ge=0, le=1)
    symmetry_weight: NonNegativeFloat
    estimation_weight: NonNegativeFloat
    style_weight: NonNegativeFloat
    style_ramp: float = Field(gt=0, le=1)
    coarse_timestep: PositiveFloat
    coarse_share: float = Field(ge=0, le=1)

    @property
    def max_shares(self) -> int:
        """The most threads among which the robots are worth dividing."""
        return min(max(1, self.robots // _LEAST_SHARE), _MAX_SHARES)


class MujocoLearner(OnPolicyLearner[Recipe]):
    """The actor also estimates the features, is symmetric, and at first imitates hints."""

    def __init__(
        self,
        robot: MujocoRobot,
        recipe: Recipe,
        weights: Mapping[str, np.ndarray],
        device: torch.device,
        collectors: Sequence[Experience],
    ) -> None:
        super().__init__(recipe, weights, device, partial(Networks, robot), collectors)
        mirrors = find_symmetry(robot, FeatureSpace(robot)) if recipe.symmetry_weight else None
        self._mirrors = [
            (
                torch.tensor(mirror.order, device=device),
                torch.tensor(mirror.signs, dtype=torch.int8, device=device),
            )
            for mirror in mirrors or ()
        ]

    def _act(self, batch: Batch, progress: float) -> tuple[Tensor, Losses]:
        recipe, count = self._recipe, len(batch.actions)
        inputs, mirrored = batch.actor_inputs, count // _MIRRORED_SHARE if self._mirrors else 0
        if mirrored:
            inputs = torch.cat([inputs, _mirror(inputs[:mirrored], *self._mirrors[0])])
        means, estimates = self._networks.actor(inputs)
        means, images = means[:count], means[count:]
        features, hints = batch.labels.tensor_split([estimates.shape[1]], 1)
        errors = estimates[:count] - features
        losses = {"estimation": recipe.estimation_weight * errors.square().mean()}
        if progress < recipe.hint_share:  # or standing on all feet would be a local optimum
            weight = _HINT_WEIGHT * (1 - progress / recipe.hint_share) ** 2
            losses["hints"] = weight * (means - hints).square().mean()
        if mirrored:
            errors = images - _mirror(means[:mirrored].detach(), *self._mirrors[1])
            losses["symmetry"] = recipe.symmetry_weight * errors.square().mean()
        return means, losses


def _mirror(rows: Tensor, order: Tensor, signs: Tensor) -> Tensor:
    return rows.index_select(1, order) * signs
