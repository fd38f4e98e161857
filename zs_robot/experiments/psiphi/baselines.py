"""What ΨΦ-learning is compared with. Each has its networks and loop, with d = 1, so that Ψ is Q."""

import torch
from torch import Tensor

from zs_robot.fb.learner import Losses
from zs_robot.imitation.learning import losses
from zs_robot.imitation.learning.learner import PsiPhi
from zs_robot.imitation.learning.replay import Steps
from zs_robot.imitation.learning.training_env import Weights


class QLearning(PsiPhi):
    """DQN with a pessimistic pair. Any demonstrators are cloned by other heads, on the side."""

    def _first_weights(self) -> Weights:
        weights = super()._first_weights()
        return weights | {"preferences": 0 * weights["preferences"] + 1}

    def _want(self, preferences: Tensor) -> None:
        """Its w stays 1."""

    def _play(self, count: int) -> None:
        self._practice.play(self._practice.training_env.player(self.export()), count, agent=-1)

    def _losses(self, steps: Steps) -> Losses:
        values, parts = self._values(steps), {}
        if self._others:
            theirs = values[range(len(steps.owners)), steps.owners]
            parts["cloning"] = losses.cloning_loss(theirs, steps.actions[steps.shown])
        if len(steps.rewards):
            parts["q"] = self._q_loss(values, steps, steps.own, steps.rewards)
        return parts

    def _values(self, steps: Steps) -> Tensor:
        """(n, agents, 2, actions)."""
        return self._networks.successors(self._networks.encode(steps.states))[..., 0]

    def _q_loss(self, values: Tensor, steps: Steps, rows: slice, rewards: Tensor) -> Tensor:
        with torch.no_grad():
            next_codes = self._networks.encode(steps.next_states[rows])
            options = self._target.successors(next_codes)[:, -1, ..., 0].amin(1)
        onward = self._recipe.architecture.discount * steps.alive[rows] * self._best(options)
        taken = values[rows][range(len(options)), -1, :, steps.actions[rows]]
        return self._recipe.ego_weight * losses.q_loss(taken, rewards, onward)

    def _best(self, options: Tensor) -> Tensor:
        return options.amax(-1)


class Cloning(QLearning):
    """BC: the last head clones all the demonstrators at once, and heeds no reward."""

    def _losses(self, steps: Steps) -> Losses:
        values = self._values(steps)[steps.shown, -1]
        return {"cloning": losses.cloning_loss(values, steps.actions[steps.shown])}


class SoftImitation(QLearning):
    """SQIL: soft Q-learning in which a demonstrated step earns 1, and the ego's nothing."""

    bonus, temperature = 1.0, 0.1

    def _losses(self, steps: Steps) -> Losses:
        shown = torch.full((len(steps.owners),), self.bonus, device=self._device)
        rewards = torch.cat([shown, steps.rewards])
        return {"q": self._q_loss(self._values(steps), steps, slice(len(rewards)), rewards)}

    def _best(self, options: Tensor) -> Tensor:
        return self.temperature * (options / self.temperature).logsumexp(-1)


class RewardedImitation(SoftImitation):
    """SQILv2: the ego's steps earn their reward, which a bonus of 1 for each step would drown."""

    bonus, temperature = 0.1, 0.01
