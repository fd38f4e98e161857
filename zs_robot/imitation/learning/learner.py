"""The ΨΦ learner: ITD on the demonstrations, and RL over the same cumulants."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from zs_robot.fb.device import torch_backend
from zs_robot.fb.learner import OPTIMISER, Losses
from zs_robot.fb.optimizer import Optimizer
from zs_robot.imitation.learning import losses
from zs_robot.imitation.learning.replay import ReplayBuffers, Steps, Weights
from zs_robot.imitation.learning.task_fit import TaskFit, hunches
from zs_robot.reaching.learning.initial_weights import random_layers

_LAYERS = ("torso", "cumulants", "successors", "heads")
_PREFERENCE_PACE = 10  # times the learning rate: w is a few numbers, which have far to go
_QUIET = 0.2
_REFITTED = 1024  # of the ego's steps, at most, in a fit of its w


class PsiPhi:
    """Owns the weights, their optimiser and the ego's experience. `update` is one gradient step.

    Each demonstrator's Ψ obeys the Bellman equation on every step, whoever took it, with its own
    greedy a′ where none was shown. So it can be trusted where the ego goes.
    """

    def __init__(
        self,
        practice: ReplayBuffers,
        device: torch.device,
        stored: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self._practice, self._device, training_env = practice, device, practice.training_env
        self._recipe = recipe = training_env.recipe
        self._others, backend = len(recipe.architecture.demonstrators), torch_backend(device)
        self.weights: dict[str, Tensor] = {}
        self._averages: dict[str, Tensor] = {}
        self._networks = training_env.networks(self.weights, backend)
        self._target = training_env.networks(self._averages, backend)
        if stored:
            practice.recall(stored)
        weights = stored or self._first_weights() | training_env.given
        self.weights |= {n: backend.asarray(w) for n, w in weights.items() if "memory/" not in n}
        self._averages |= {name: weight.clone() for name, weight in self.weights.items()}
        self._slow = [name for name in self.weights if name.startswith(("successors", "heads"))]
        layers = [part for part in _LAYERS if any(n.startswith(part) for n in self.weights)]
        self._rates = dict.fromkeys(layers, recipe.learning_rate)
        self._rates["preferences"] = _PREFERENCE_PACE * recipe.learning_rate
        self._optimizer = Optimizer(self.weights, self._rates)
        self.optimisers = {OPTIMISER: self._optimizer.optimiser}
        self._hunches = hunches(self._others, recipe.architecture.dimension, practice.rng)
        self._hunch = next(self._hunches)

    def update(self, progress: float) -> Losses:
        """Play the episodes that are due at `progress`, from 0 to 1, and then take one step."""
        recipe, returns = self._recipe, self._practice.returns
        share = (progress - recipe.watching_share) / (1 - recipe.watching_share)
        due = share**recipe.ramp * recipe.episodes if share >= 0 else -1
        while len(returns) <= min(due, recipe.episodes - 1):
            self._play(min(recipe.copies, recipe.episodes - len(returns)))
        if recipe.architecture.ego and not self._practice.rewarded:
            self._want(self._guess())
        steps = self._practice.draw(recipe.batch_size, self._device)
        if not (steps and (parts := self._losses(steps))):
            return {}
        self._optimizer.pace(progress)
        self._optimizer.step(torch.stack(list(parts.values())).sum(), *self._rates)
        with torch.no_grad():
            slow, live = ([one[n] for n in self._slow] for one in (self._averages, self.weights))
            torch._foreach_lerp_(slow, live, recipe.target_rate)
        return {name: loss.detach() for name, loss in parts.items()}

    def export(self) -> Weights:
        """The weights as a model stores them."""
        return {name: weight.numpy(force=True).copy() for name, weight in self.weights.items()}

    def memory(self) -> Weights:
        """The ego's experience, which a checkpoint keeps beside the weights."""
        return self._practice.memory()

    def _first_weights(self) -> Weights:
        architecture, rng = self._recipe.architecture, self._practice.rng
        weights = random_layers(self._networks.layer_sizes, rng, quiet=("heads",))
        weights[f"cumulants.{len(architecture.feature_hidden)}.weight"] *= _QUIET
        for name in ("successors", *(["cumulants"] if architecture.feature_hidden else [])):
            bias = weights[f"{name}.0.bias"]  # with none, every unit would bend at the centre
            bias += rng.normal(0, 0.5, len(bias))
        # Each starts with a cumulant of its own, or two might settle for the same one.
        preferences = rng.normal(0, 0.1, (architecture.agents, architecture.dimension))
        agents = np.arange(architecture.agents)
        preferences[agents, agents % max(architecture.dimension - 1, 1)] = self._recipe.liking
        preferences[:, -1] = 0
        return weights | {"preferences": preferences}

    def _losses(self, steps: Steps) -> Losses:
        """All five, as far as there are steps for them."""
        networks, recipe, others = self._networks, self._recipe, self._others
        preferences = self.weights["preferences"]
        codes, next_codes = networks.encode(steps.states), networks.encode(steps.next_states)
        cumulants = networks.cumulants(codes, steps.actions, next_codes)
        values, taken = self._successors(codes, steps)
        onward = self._onward(next_codes, steps)
        parts: Losses = {}
        if others:
            itd = losses.temporal_loss(taken[:, :others], cumulants, onward[:, :others])
            parts["itd"] = recipe.itd_weight * itd
            parts["cloning"] = losses.cloning_loss(values, steps.actions[steps.shown])
            parts["l1"] = recipe.preference_l1 * preferences[:others].abs().sum(-1).mean()
        if recipe.architecture.ego:
            task, ego = preferences[-1].detach(), {}
            rewards = (cumulants @ task).detach()  # which stand in where none was given
            if self._practice.rewarded:
                rewards[steps.own] = steps.rewards
                ego["reward"] = losses.reward_loss(
                    cumulants[steps.own], preferences[-1], steps.rewards
                )
            ego["q"] = losses.q_loss(taken @ task, rewards[:, None], onward @ task)
            ego["td"] = losses.temporal_loss(taken[:, -1:], cumulants.detach(), onward[:, -1:])
            parts |= {name: recipe.ego_weight * loss for name, loss in ego.items()}
        return parts

    def _successors(self, codes: Tensor, steps: Steps) -> tuple[Tensor, Tensor]:
        """Its owner's Ψ(s, ·)·w (shown, 2, actions) for each demonstrated step; all Ψ(s, a)."""
        options, taken = self._networks.successors_and_taken(
            codes, steps.actions, len(steps.owners)
        )
        own = options[torch.arange(len(options)), steps.owners]
        wishes = self.weights["preferences"][steps.owners, None, None]
        return (own * wishes)[..., :-1].sum(-1), taken  # no choice shows the worth of a constant

    @torch.no_grad()
    def _onward(self, next_codes: Tensor, steps: Steps) -> Tensor:
        """γΨ̄(s′, a′), as (n, agents, d)."""
        options = self._target.successors(next_codes)
        shown = steps.actions.new_full(options.shape[:2], -1)
        shown[torch.arange(len(steps.owners)), steps.owners] = steps.next_actions
        onward = losses.onward_features(options, self.weights["preferences"], shown)
        return self._recipe.architecture.discount * steps.alive[:, None, None] * onward

    def _play(self, count: int) -> None:
        """The ego's w is fitted again, by least squares, after every step."""
        weights = self.export()
        player = self._practice.training_env.player(weights)
        fit = self._fit()
        weights["preferences"][-1] = fit.preferences

        def watch(step: tuple[np.ndarray, ...], rewards: np.ndarray) -> None:
            fit.add(player.cumulants(*step), rewards)
            weights["preferences"][-1] = fit.preferences

        self._practice.play(player, count, watch)
        self._want(torch.from_numpy(fit.preferences))
        if not self._practice.rewarded:
            self._hunch = next(self._hunches)

    @torch.no_grad()
    def _want(self, preferences: Tensor) -> None:
        self.weights["preferences"][-1] = preferences

    @torch.no_grad()
    def _guess(self) -> Tensor:
        """Until a reward comes, the ego wants what it did before, or follows its hunch."""
        if (before := self._practice.training_env.given.get("preferences")) is not None:
            return torch.from_numpy(before[-1])
        hunch = torch.tensor(self._hunch, dtype=torch.float32, device=self._device)
        if not self._others:
            return normalize(hunch - hunch.mean(), dim=0)
        wishes = normalize(self.weights["preferences"][: self._others])
        return normalize(hunch @ wishes, dim=0)

    @torch.no_grad()
    def _fit(self) -> TaskFit:
        """That of the ego's steps so far, or of as many of them as are quick to go through."""
        networks, guess = self._networks, self._guess().numpy(force=True)
        begin = partial(TaskFit, guess, self._recipe.ridge, shrinkage=self._recipe.shrinkage)
        steps = self._practice.draw(_REFITTED, self._device, repeats=False)
        if steps is None:
            return begin(np.zeros((0, len(guess))))
        before, after = networks.encode(steps.states), networks.encode(steps.next_states)
        cumulants = networks.cumulants(before, steps.actions, after).numpy(force=True)
        fit = begin(cumulants)
        fit.add(cumulants[steps.own], steps.rewards.numpy(force=True))
        return fit
