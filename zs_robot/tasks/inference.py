"""Rewards to task vectors, for training and the runtime alike."""

from zs_robot.arrays import Array, norm, squared_distances
from zs_robot.model.backward import Backward
from zs_robot.model.networks import Latent

_CONE_TIP = 0.3  # m; a goal's reward falls linearly within this distance, more slowly beyond


class Inference:
    """z_R = Cov(B)⁻¹ E_ρ[(r − r̄) B], at unit length, over the model's reference states."""

    def __init__(self, backward: Backward) -> None:
        self._backward = backward
        self._xp = backward.backend.xp
        self.references = backward.references
        self._features = backward(self.references)
        self._precision = self._xp.linalg.inv(self._features.T @ self._features)
        self._regressor = self._features @ self._precision

    def from_rewards(self, rewards: Array) -> Array:
        """Task vectors (n, d) for rewards (n, m) given at the reference states."""
        return _unit((rewards - rewards.mean(-1)[:, None]) @ self._regressor)

    def from_goals(self, goals: Array) -> Array:
        """Task vectors (n, d) for goals (n, 3).

        B(g) itself stands for a reward with side lobes, where a policy would settle. So this
        regresses a cone around g instead, under the constraint that the fit is level at g.
        """
        xp = self._xp
        distances = squared_distances(goals, self.references).clip(min=0) ** 0.5
        cone = self.from_rewards(-xp.log(_CONE_TIP + distances))[..., None]
        slopes = self._backward.slopes(goals)
        directions = self._precision @ slopes.swapaxes(1, 2)
        levelled = cone - directions @ xp.linalg.solve(slopes @ directions, slopes @ cone)
        return _unit(levelled[..., 0])

    def latent(self, task_vectors: Array) -> Latent:
        """Find the peak of the reward that each task vector (n, d) stands for."""
        best = (task_vectors @ self._features.T).argmax(-1)
        peak = self._backward.climb(self.references[best], task_vectors)
        return Latent(task_vectors, peak, self._backward(peak))


def _unit(vectors: Array) -> Array:
    return vectors / norm(vectors)
