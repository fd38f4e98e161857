"""The ΨΦ learner: ITD on the demonstrations, and RL over the same cumulants."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import combinations

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from zs_robot.fb.device import torch_backend
from zs_robot.fb.learner import OPTIMISER, Losses, Optimizer
from zs_robot.fb.mlp import random_layers
from zs_robot.imitation.learning import losses
from zs_robot.imitation.learning.replay import Batch, ReplayBuffers, Weights

_LAYERS = ("torso", "cumulants", "successors", "heads")
_PREFERENCE_RATE = 10  # times the learning rate: w is a few numbers, which have far to go
_CUMULANT_SCALE = 0.2  # of the initial weights of Φ's output layer
_FIT_STEPS = 1024  # the most steps of the ego in one fit of its w
_MIN_RIDGE = 1e-3  # of the ridge, for cumulants that are always zero


class PreferenceFit:
    """w = argmin Σ (Φ·w − r)² + ridge · mean (Φ·w − Φ·guess)² + shrinkage ‖w⊥‖².

    The mean is over the `typical` cumulants (n, d), so that the reward of one kind of event says
    little about another. w⊥ is the part of w that no scale and offset of the guess can give. Until
    the first non-zero reward, w is the guess.
    """

    def __init__(
        self, guess: np.ndarray, ridge: float, typical: np.ndarray, shrinkage: float = 0.0
    ) -> None:
        self.preferences = guess.astype(float)
        """The current estimate of w, (d,)."""
        identity = np.eye(len(guess))
        free = np.stack([self.preferences, identity[-1]])
        self._gram = ridge * typical.T @ typical / max(len(typical), 1) + _MIN_RIDGE * identity
        self._gram += shrinkage * (identity - np.linalg.pinv(free) @ free)
        self._moment, self._rewarded = self._gram @ self.preferences, False

    def add(self, cumulants: np.ndarray, rewards: np.ndarray) -> None:
        """Add steps to the fit: cumulants Φ (n, d) and rewards r (n,)."""
        self._gram += cumulants.T @ cumulants
        self._moment += rewards @ cumulants
        self._rewarded |= bool(rewards.any())
        if self._rewarded:
            self.preferences = np.linalg.solve(self._gram, self._moment)


def exploration_mixes(
    demonstrators: int, dimension: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """The tasks to try until the first reward, as weights of the demonstrators' preferences.

    All demonstrators together come first, then each pair, then random mixes. With no demonstrators,
    the weights are of the cumulants.
    """
    if demonstrators:
        yield np.ones(demonstrators)
    if demonstrators > 2:
        yield from rng.permutation([a + b for a, b in combinations(np.eye(demonstrators), 2)])
    while True:
        yield rng.random(demonstrators or dimension) ** 2


class PsiPhi:
    """The ΨΦ learner: the weights, their optimiser and the ego's replay buffers.

    The ego is the agent that learns from rewards of its own. Each demonstrator's Ψ is trained on
    every step, whoever took it, with its own greedy a′ where none was demonstrated. So GPI can
    trust it in the states that the ego visits.
    """

    def __init__(
        self,
        buffers: ReplayBuffers,
        device: torch.device,
        stored: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self._buffers, self._device, training_env = buffers, device, buffers.training_env
        self._recipe = recipe = training_env.recipe
        self._demonstrators, backend = len(recipe.architecture.demonstrators), torch_backend(device)
        self.weights: dict[str, Tensor] = {}
        self._target_weights: dict[str, Tensor] = {}
        self._networks = training_env.networks(self.weights, backend)
        self._target = training_env.networks(self._target_weights, backend)
        if stored:
            buffers.restore(stored)
        weights = stored or self._initial_weights() | training_env.initial_weights
        self.weights |= {n: backend.asarray(w) for n, w in weights.items() if "memory/" not in n}
        self._target_weights |= {name: weight.clone() for name, weight in self.weights.items()}
        self._averaged = [name for name in self.weights if name.startswith(("successors", "heads"))]
        layers = [part for part in _LAYERS if any(n.startswith(part) for n in self.weights)]
        self._rates = dict.fromkeys(layers, recipe.learning_rate)
        self._rates["preferences"] = _PREFERENCE_RATE * recipe.learning_rate
        self._optimizer = Optimizer(self.weights, self._rates)
        self.optimisers = {OPTIMISER: self._optimizer.optimiser}
        self._mixes = exploration_mixes(
            self._demonstrators, recipe.architecture.dimension, buffers.rng
        )
        self._mix = next(self._mixes)

    def update(self, progress: float) -> Losses:
        """Play the episodes that are due at `progress` (0 to 1), then take one gradient step."""
        recipe, returns = self._recipe, self._buffers.returns
        share = (progress - recipe.watching_share) / (1 - recipe.watching_share)
        due = share**recipe.ramp * recipe.episodes if share >= 0 else -1
        while len(returns) <= min(due, recipe.episodes - 1):
            self._play(min(recipe.copies, recipe.episodes - len(returns)))
        if recipe.architecture.ego and not self._buffers.rewarded:
            self._set_preferences(self._guess())
        batch = self._buffers.draw(recipe.batch_size, self._device)
        if not (batch and (parts := self._losses(batch))):
            return {}
        self._optimizer.set_rates(progress)
        self._optimizer.step(torch.stack(list(parts.values())).sum(), *self._rates)
        with torch.no_grad():
            targets, live = (
                [one[n] for n in self._averaged] for one in (self._target_weights, self.weights)
            )
            torch._foreach_lerp_(targets, live, recipe.target_rate)
        return {name: loss.detach() for name, loss in parts.items()}

    def export(self) -> Weights:
        """The weights as a model stores them."""
        return {name: weight.numpy(force=True).copy() for name, weight in self.weights.items()}

    def memory(self) -> Weights:
        """The ego's experience, which a checkpoint keeps beside the weights."""
        return self._buffers.memory()

    def _initial_weights(self) -> Weights:
        architecture, rng = self._recipe.architecture, self._buffers.rng
        weights = random_layers(self._networks.layer_sizes, rng, near_zero=("heads",))
        weights[f"cumulants.{len(architecture.feature_hidden)}.weight"] *= _CUMULANT_SCALE
        for name in ("successors", *(["cumulants"] if architecture.feature_hidden else [])):
            bias = weights[f"{name}.0.bias"]  # with zero bias, every unit would bend at the origin
            bias += rng.normal(0, 0.5, len(bias))
        # Each agent starts with a cumulant of its own, so that two do not converge on one.
        preferences = rng.normal(0, 0.1, (architecture.agents, architecture.dimension))
        agents = np.arange(architecture.agents)
        preferences[agents, agents % max(architecture.dimension - 1, 1)] = self._recipe.liking
        preferences[:, -1] = 0
        return weights | {"preferences": preferences}

    def _losses(self, batch: Batch) -> Losses:
        """The ITD, cloning, reward, Q and TD-Ψ losses, for those that the batch has steps for."""
        networks, recipe, demonstrators = self._networks, self._recipe, self._demonstrators
        preferences = self.weights["preferences"]
        codes, next_codes = networks.encode(batch.states), networks.encode(batch.next_states)
        cumulants = networks.cumulants(codes, batch.actions, next_codes)
        values, taken = self._successors(codes, batch)
        bootstrap = self._bootstrap(next_codes, batch)
        parts: Losses = {}
        if demonstrators:
            itd = losses.td_loss(taken[:, :demonstrators], cumulants, bootstrap[:, :demonstrators])
            parts["itd"] = recipe.itd_weight * itd
            parts["cloning"] = losses.cloning_loss(values, batch.actions[batch.demos])
            parts["l1"] = recipe.preference_l1 * preferences[:demonstrators].abs().sum(-1).mean()
        if recipe.architecture.ego:
            task, ego = preferences[-1].detach(), {}
            rewards = (cumulants @ task).detach()  # predicted, for steps without a reward
            if self._buffers.rewarded:
                rewards[batch.own] = batch.rewards
                ego["reward"] = losses.reward_loss(
                    cumulants[batch.own], preferences[-1], batch.rewards
                )
            ego["q"] = losses.q_loss(taken @ task, rewards[:, None], bootstrap @ task)
            ego["td"] = losses.td_loss(taken[:, -1:], cumulants.detach(), bootstrap[:, -1:])
            parts |= {name: recipe.ego_weight * loss for name, loss in ego.items()}
        return parts

    def _successors(self, codes: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """Q (n, 2, actions) of each demonstrated step's demonstrator, and Ψ(s, a) of all steps."""
        all_actions, taken = self._networks.successors_and_taken(
            codes, batch.actions, len(batch.demonstrators)
        )
        own = all_actions[torch.arange(len(all_actions)), batch.demonstrators]
        demo_preferences = self.weights["preferences"][batch.demonstrators, None, None]
        # The constant cumulant affects no choice.
        return (own * demo_preferences)[..., :-1].sum(-1), taken

    @torch.no_grad()
    def _bootstrap(self, next_codes: Tensor, batch: Batch) -> Tensor:
        """γΨ̄(s′, a′), as (n, agents, d)."""
        all_actions = self._target.successors(next_codes)
        demos = batch.actions.new_full(all_actions.shape[:2], -1)
        demos[torch.arange(len(batch.demonstrators)), batch.demonstrators] = batch.next_actions
        bootstrap = losses.bootstrap_features(all_actions, self.weights["preferences"], demos)
        return self._recipe.architecture.discount * batch.alive[:, None, None] * bootstrap

    def _play(self, count: int) -> None:
        """Play `count` episodes. The ego's w is refitted by least squares after every step."""
        weights = self.export()
        actor = self._buffers.training_env.actor(weights)
        fit = self._fit()
        weights["preferences"][-1] = fit.preferences

        def refit(step: tuple[np.ndarray, ...], rewards: np.ndarray) -> None:
            fit.add(actor.cumulants(*step), rewards)
            weights["preferences"][-1] = fit.preferences

        self._buffers.play(actor, count, refit)
        self._set_preferences(torch.from_numpy(fit.preferences))
        if not self._buffers.rewarded:
            self._mix = next(self._mixes)

    @torch.no_grad()
    def _set_preferences(self, preferences: Tensor) -> None:
        self.weights["preferences"][-1] = preferences

    @torch.no_grad()
    def _guess(self) -> Tensor:
        """The ego's w until its first reward: that of the warm start, or the current mix."""
        if (before := self._buffers.training_env.initial_weights.get("preferences")) is not None:
            return torch.from_numpy(before[-1])
        mix = torch.tensor(self._mix, dtype=torch.float32, device=self._device)
        if not self._demonstrators:
            return normalize(mix - mix.mean(), dim=0)
        demo_preferences = normalize(self.weights["preferences"][: self._demonstrators])
        return normalize(mix @ demo_preferences, dim=0)

    @torch.no_grad()
    def _fit(self) -> PreferenceFit:
        """A least-squares fit of w to the ego's steps so far, at most `_FIT_STEPS` of them."""
        networks, guess = self._networks, self._guess().numpy(force=True)
        begin = partial(PreferenceFit, guess, self._recipe.ridge, shrinkage=self._recipe.shrinkage)
        batch = self._buffers.draw(_FIT_STEPS, self._device, repeats=False)
        if batch is None:
            return begin(np.zeros((0, len(guess))))
        before, after = networks.encode(batch.states), networks.encode(batch.next_states)
        cumulants = networks.cumulants(before, batch.actions, after).numpy(force=True)
        fit = begin(cumulants)
        fit.add(cumulants[batch.own], batch.rewards.numpy(force=True))
        return fit
