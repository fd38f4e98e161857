"""On-policy FB for a MuJoCo robot, with the actor's auxiliary losses."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import mse_loss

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

    def _minibatch(self, batch: Batch, rows: Tensor) -> Batch:
        """The actor's inputs are followed by the mirror images of the first few."""
        batch = super()._minibatch(batch, rows)
        if not self._mirrors:
            return batch
        images = _mirror(batch.actor_inputs[: len(rows) // _MIRRORED_SHARE], *self._mirrors[0])
        return batch._replace(actor_inputs=torch.cat([batch.actor_inputs, images]))

    def _act(self, batch: Batch, progress: float) -> tuple[Tensor, Losses]:
        recipe, count = self._recipe, len(batch.means)
        means, estimates = self._networks.actor(batch.actor_inputs)
        means, images = means.split([count, len(means) - count])
        features, hints = batch.labels.tensor_split([estimates.shape[1]], 1)
        losses = {"estimation": recipe.estimation_weight * mse_loss(estimates[:count], features)}
        if progress < recipe.hint_share:  # or standing on all feet would be a local optimum
            weight = _HINT_WEIGHT * (1 - progress / recipe.hint_share) ** 2
            losses["hints"] = weight * mse_loss(means, hints)
        if len(images):
            mirrored = _mirror(means.detach()[: len(images)], *self._mirrors[1])
            losses["symmetry"] = recipe.symmetry_weight * mse_loss(images, mirrored)
        return means, losses


def _mirror(rows: Tensor, order: Tensor, signs: Tensor) -> Tensor:
    return rows.index_select(1, order) * signs
