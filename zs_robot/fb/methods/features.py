"""The baselines of FB: successor features, over features that each learns by a loss of its own."""

import copy
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import mse_loss, normalize

from zs_robot.fb.methods.method import Batch, Method, Sizes, low_rank_loss, network, orthonormality

_DISCOUNT, _TARGET_RATE = 0.99, 0.05  # of `LowRankSuccessors`
_NEIGHBOURS = 12  # of APS's entropy estimate


class Random(Method):
    """Random features: there is no loss, so they keep their initial values."""


class Autoencoder(Method):
    """An autoencoder, whose code is φ."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.decoder = network(sizes.features, sizes.state)

    def loss(self, batch: Batch) -> Tensor:
        """‖g(φ(s′)) − s′‖²."""
        return mse_loss(self.decoder(batch.after.features()), batch.after.vector())


class InverseCuriosity(Method):
    """The inverse model of the intrinsic curiosity module (Pathak et al. 2017)."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.inverse = network(2 * sizes.features, sizes.action)

    def loss(self, batch: Batch) -> Tensor:
        """‖g(φ(s), φ(s′)) − a‖²."""
        both = torch.cat([batch.before.features(), batch.after.features()], -1)
        return mse_loss(self.inverse(both), batch.action)


class Transition(Method):
    """Features from which a one-step model predicts the next state."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.model = network(sizes.features + sizes.action, sizes.state)

    def loss(self, batch: Batch) -> Tensor:
        """‖g(φ(s), a) − s′‖²."""
        predicted = self.model(torch.cat([batch.before.features(), batch.action], -1))
        return mse_loss(predicted, batch.after.vector())


class LatentTransition(Method):
    """A one-step model in feature space. Only the target network prevents collapse."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.model = network(sizes.features + sizes.action, sizes.features)

    def loss(self, batch: Batch) -> Tensor:
        """‖g(φ(s), a) − φ̄(s′)‖²."""
        predicted = self.model(torch.cat([batch.before.features(), batch.action], -1))
        return mse_loss(predicted, batch.after.target_features())


class Laplacian(Method):
    """The lowest eigenfunctions of the Laplacian of the data's graph (Wu et al. 2019)."""

    def loss(self, batch: Batch) -> Tensor:
        """‖φ(s) − φ(s′)‖² + `orthonormality`."""
        before = batch.before.features()
        return mse_loss(before, batch.after.features()) + orthonormality(before)


class LowRankP(Method):
    """A low-rank transition model: P(ds′ | s, a) ≈ μ(s, a)·φ(s′) ρ(ds′)."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.left = network(sizes.state + sizes.action, sizes.features)

    def loss(self, batch: Batch) -> Tensor:
        """The low-rank loss of Kᵢⱼ = μ(sᵢ, aᵢ)·φ(s′ⱼ), plus `orthonormality`."""
        left = self.left(torch.cat([batch.before.vector(), batch.action], -1))
        after = batch.after.features()
        return low_rank_loss(left @ after.T) + orthonormality(after)


class Contrastive(Method):
    """Contrastive learning on pairs of states from one episode."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.right = network(sizes.state, sizes.features)

    def loss(self, batch: Batch) -> Tensor:
        """−cᵢᵢ + log Σⱼ≠ᵢ exp cᵢⱼ, where cᵢⱼ = cos(φ(sᵢ), μ(futureⱼ))."""
        futures = normalize(self.right(batch.future.vector()))
        cosines = normalize(batch.before.features()) @ futures.T
        others = cosines.clone().fill_diagonal_(-torch.inf)
        return (others.logsumexp(1) - cosines.diagonal()).mean()


class LowRankSuccessors(Method):
    """A low-rank successor measure of the data's policy: M(s, ds′) ≈ φ(s)·μ(s′) ρ(ds′)."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.right = network(sizes.state, sizes.features)
        self.slow_right = copy.deepcopy(self.right).requires_grad_(False)

    def loss(self, batch: Batch) -> Tensor:
        """The low-rank loss of φ(sᵢ)·μ(s′ⱼ) against γ φ̄(s′ᵢ)·μ̄(s′ⱼ), plus `orthonormality`."""
        before, after = batch.before.features(), batch.after.vector()
        with torch.no_grad():
            for slow, live in zip(
                self.slow_right.parameters(), self.right.parameters(), strict=True
            ):
                slow.lerp_(live, _TARGET_RATE)
            target = _DISCOUNT * batch.after.target_features() @ self.slow_right(after).T
        kernel = before @ self.right(after).T
        return low_rank_loss(kernel, target) + orthonormality(before)


class RandomVisr(Method):
    """VISR's control experiment: the same skills and GPI, over random features."""

    defaults: ClassVar[dict[str, Any]] = {
        "architecture": {"dimension": 5},
        "goal_share": 0.0,
        "epsilon": 0.1,
        "gpi": 10,
        "temperature": 0.03,
    }


class Visr(RandomVisr):
    """Variational intrinsic successor features (Hansen et al. 2020), which reveal the skill z."""

    skills = True

    def loss(self, batch: Batch) -> Tensor:
        """−φ(s′)·z: the negative von Mises-Fisher log-likelihood of z, up to a scale."""
        assert batch.skill is not None
        return -(batch.after.features() * batch.skill).sum(-1).mean()


class ActivePretraining(Visr):
    """APS (Liu and Abbeel 2021): VISR, with a bonus for states that are far from others."""

    defaults: ClassVar[dict[str, Any]] = {"architecture": {"dimension": 10}, "goal_share": 0.0}

    def cumulants(self, features: Tensor, precision: Tensor, task_vector: Tensor) -> Tensor:
        """φ, plus along z: ‖φ‖ log(1 + the distance to the 12 nearest, over its mean)."""
        nearest = torch.cdist(features, features).topk(1 + _NEIGHBOURS, largest=False).values
        distances = nearest[:, 1:].mean(1)
        bonus = torch.log1p(distances / (distances.mean() + 1e-6))
        return features + features.shape[1] ** 0.5 * bonus[:, None] * task_vector
