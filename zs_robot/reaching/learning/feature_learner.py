"""The methods other than `fb` on an arm or base: each learns how B mixes its RBFs."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from zs_robot.fb.learner import OPTIMISER, Losses, Optimizer
from zs_robot.fb.methods.method import Batch, Method, Sizes, States
from zs_robot.reaching.learning.learner import DYNAMICS_SHARE, ModelBasedLearner
from zs_robot.reaching.learning.model_rollouts import pick
from zs_robot.reaching.learning.recipe import Recipe
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.robot import ReachingRobot

_SHARE = 0.25  # of the schedule, after the dynamics model's, in which the features train
_RATE, _TARGET_RATE = 3e-3, 0.05
_PERIOD = 32  # updates from one setting of B to the next
_FUTURE = 4  # random actions, through the dynamics model, from a state to its future
_MIX = "features.mix"


class FeatureLearner(ModelBasedLearner):
    """A learner whose features start as a random mix, follow the method's loss, and freeze.

    B is an orthonormal basis of their span. Task inference is a regression, so that changes no
    reward, and the FB loss of F becomes that of successor features. That loss does not move B.
    """

    def __init__(
        self,
        robot: ReachingRobot,
        data: Transitions,
        rho_data: Transitions,
        recipe: Recipe,
        weights: Mapping[str, np.ndarray],
        device: torch.device,
        method: type[Method],
        seed: int,
    ) -> None:
        fixed = recipe.model_copy(update={"backward_learning_rate": 0.0})
        super().__init__(robot, data, rho_data, fixed, weights, device)
        with torch.random.fork_rng(devices=[]):  # the same in every process
            torch.default_generator.manual_seed(seed)
            self._method = method(Sizes(recipe.architecture.dimension, 3, len(robot.speeds)))
            self.weights.setdefault(_MIX, torch.randn(self._mix.shape).to(device))
        self._method.to(device).share(self.weights, "features.method")
        self._target_mix = self.weights[_MIX].clone()
        self._feature_optimizer = Optimizer(self.weights, {"features": _RATE})
        self.optimisers[f"{OPTIMISER}/features"] = self._feature_optimizer.optimiser
        columns = rho_data.joints, rho_data.velocities / robot.speeds, rho_data.next_joints
        self._rho_rows = self._backend.asarray(np.hstack(columns))
        self._widths, self._reach, self._updates = [c.shape[1] for c in columns], robot.reach, 0
        self._frozen = False
        self._set_backward()

    def update(self, progress: float) -> Losses:
        """Make the base class's step, and one of the features until they are frozen."""
        losses, share = super().update(progress), (progress - DYNAMICS_SHARE) / _SHARE
        if 0 <= share < 1 and (loss := self._method.loss(self._batch())) is not None:
            self._feature_optimizer.set_rates(share)
            self._feature_optimizer.step(loss, "features")
            self._target_mix.lerp_(self.weights[_MIX].detach(), _TARGET_RATE)
            self._updates += 1
            if self._updates % _PERIOD == 0:
                self._set_backward()
            return losses | {"features": loss.detach()}
        if share >= 1 and not self._frozen:
            self._set_backward()
            self._frozen = True
        return losses

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""
        return {n: w for n, w in super().export().items() if not n.startswith("features")}

    @torch.no_grad()
    def _set_backward(self) -> None:
        # The basis is orthonormal under ρ, so orthonormal coordinates in it make B so too.
        spanning = torch.linalg.solve(self._basis.double(), self.weights[_MIX].double())
        coordinates, triangle = torch.linalg.qr(spanning)
        self._coordinates.copy_(coordinates * triangle.diagonal().sign())
        self._refresh_backward()
        self._model_rollouts.refresh_terms()

    def _batch(self) -> Batch:
        count, networks = self._recipe.batch_size, self._target
        joints, action, next_joints = pick(self._rho_rows, count).split(self._widths, 1)
        skill = None
        if self._method.skills:
            next_joints, task = self._model_rollouts.batch()
            skill = task.latent.task_vector[:, : networks.backward.dimension]

        def future() -> Tensor:
            later = next_joints
            for _ in range(_FUTURE):
                later = networks.step(networks.observe(later), 2 * torch.rand_like(action) - 1)
            return later

        return Batch(
            before=self._states(lambda: joints),
            action=action,
            after=self._states(lambda: next_joints),
            future=self._states(future),
            others=self._states(lambda: pick(self._rho_rows, count)[:, -self._widths[-1] :]),
            skill=skill,
        )

    def _states(self, joints: Callable[[], Tensor]) -> States:
        positions = cache(lambda: self._target.observe(joints()).tool)

        def features(mix: Tensor) -> Tensor:
            mixed = self._backend.product(self._target.backward.dictionary(positions()), mix)
            return mix.shape[1] ** 0.5 * normalize(mixed)

        return States(
            features=lambda: features(self.weights[_MIX]),
            target_features=lambda: features(self._target_mix),
            vector=lambda: 2 * positions() / self._reach,
        )
