"""Every method in a Gymnasium environment: play with random z, and learn from the replay."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from zs_robot.fb.device import has_bfloat16, torch_backend
from zs_robot.fb.learner import OPTIMISER, Losses
from zs_robot.fb.losses import value_loss
from zs_robot.fb.methods.method import Batch, Method, Sizes, States
from zs_robot.fb.model_free.agent import Agent
from zs_robot.fb.model_free.collector import Collector
from zs_robot.fb.model_free.networks import AgentNetworks
from zs_robot.fb.model_free.recipe import AgentRecipe
from zs_robot.fb.model_free.smooth_rewards import smooth_rewards
from zs_robot.fb.optimizer import Optimizer
from zs_robot.reaching.learning.initial_weights import random_layers

_REPLAY, _METHOD = "replay/", "features.method"
_RIDGE, _MEMORY, _REFRESH = 0.01, 50, 10  # of E[φφᵀ]: added; batches in its mean; between inverses
_SAMPLE = 4096  # states that set the scale of the inputs, or that a made-up reward is taken at
_MADE_UP = 512  # rewards in each cycle
_EFFORT = 1e-3  # keeps the actor's tanh from saturating


class AgentLearner:
    """Owns the weights, their optimiser and the replay. `update` is one gradient step.

    It never reads a reward.
    """

    def __init__(
        self,
        experience: Collector,
        method: type[Method],
        recipe: AgentRecipe,
        device: torch.device,
        stored: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self._experience, self._recipe, self._device = experience, recipe, device
        spaces, architecture = experience.spaces, recipe.architecture
        self._discrete, self._updates = spaces.actions.discrete, 0
        sizes = Sizes(architecture.dimension, spaces.outcome.size, spaces.actions.size)
        self._method = method(sizes).to(device)

        backend = torch_backend(device, has_bfloat16(device))
        self.weights: dict[str, Tensor] = {}
        self._averages: dict[str, Tensor] = {}
        self._networks = AgentNetworks(spaces, architecture, self.weights, backend)
        self._target = AgentNetworks(spaces, architecture, self._averages, backend)
        weights = self._recall(stored) if stored else self._begin()
        self.weights |= {name: backend.asarray(weight) for name, weight in weights.items()}
        self._averages |= {n: w.clone() for n, w in self.weights.items() if _METHOD not in n}
        self._precision = self._inverse_covariance()
        self._made_up: Tensor | None = None

        self._acting = ["forward"] if self._discrete else ["forward", "actor"]
        rates = dict.fromkeys(self._acting, recipe.learning_rate)
        rates["features"] = recipe.feature_learning_rate
        self._method.share(self.weights, _METHOD)
        self._optimizer = Optimizer(self.weights, rates, clipped=["actor"])
        self.optimisers = {OPTIMISER: self._optimizer.optimiser}

    def update(self, progress: float) -> Losses:
        """Take the step that is due when `progress`, from 0 to 1, of the budget is spent."""
        recipe, experience = self._recipe, self._experience
        self._updates += 1
        if self._updates % recipe.cycle == 0:
            self._made_up = None
            if experience.online:
                agent = Agent(experience.spaces, recipe.architecture, self.export())
                tasks = self._task_vectors(recipe.episodes).numpy(force=True)
                experience.collect(partial(agent.choose, gpi=recipe.gpi), tasks)

        shaping = progress < recipe.feature_share
        rows = experience.replay.draw(recipe.batch_size, experience.rng)
        batch = self._batch(rows, shaping)
        losses = self._successor_losses(rows, batch, self._replayed_tasks(rows, shaping))
        if shaping and (loss := self._method.loss(batch)) is not None:
            losses["features"] = loss
        self._optimizer.pace(progress, *self._acting)
        self._optimizer.pace(min(progress / recipe.feature_share, 1.0), "features")
        parts = [*self._acting, *(["features"] if shaping else [])]
        self._optimizer.step(torch.stack(list(losses.values())).sum(), *parts)

        with torch.no_grad():
            live = [self.weights[name] for name in self._averages]
            torch._foreach_lerp_(list(self._averages.values()), live, recipe.target_rate)
            features = batch.after.features()
            self.weights["covariance"].lerp_(features.T @ features / len(rows), 1 / _MEMORY)
            if self._updates % _REFRESH == 0:
                self._precision = self._inverse_covariance()
        return {name: loss.detach() for name, loss in losses.items()}

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""
        weights = {name: self.weights[name] for name in self._averages if name != "covariance"}
        weights["inference"] = self._method.inference(self._precision)
        return {name: weight.numpy(force=True).copy() for name, weight in weights.items()}

    def memory(self) -> dict[str, np.ndarray]:
        """The replay, which a checkpoint keeps beside the weights."""
        return {_REPLAY + name: rows for name, rows in self._experience.replay.export().items()}

    def _begin(self) -> dict[str, np.ndarray]:
        """Play at random, and make the first weights."""
        experience, networks, recipe = self._experience, self._networks, self._recipe
        d, steps = recipe.architecture.dimension, 0
        while experience.online and steps < recipe.warm_up:
            tasks = normalize(torch.randn(recipe.episodes, d)).numpy()
            steps += experience.collect(None, tasks)
        rows = experience.arrivals(_SAMPLE)
        weights = random_layers(networks.layer_sizes, experience.rng, quiet=("forward", "actor"))
        # With no bias, features of a fixed length would tell only a state's direction.
        weights["features.0.bias"] = experience.rng.normal(0, 0.5, len(weights["features.0.bias"]))
        columns = {networks.state_torso: "state", networks.outcome_torso: experience.outcome}
        for torso, column in columns.items():
            weights |= random_layers(torso.layer_sizes, experience.rng)
            weights |= torso.statistics(experience.replay[column][rows])
        return weights | {"covariance": np.eye(d)}

    def _recall(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        columns = {n.removeprefix(_REPLAY): a for n, a in stored.items() if n.startswith(_REPLAY)}
        self._experience.replay.extend(columns)
        return {name: array for name, array in stored.items() if not name.startswith(_REPLAY)}

    def _successor_losses(self, rows: np.ndarray, batch: Batch, z: Tensor) -> Losses:
        """Those of F and the actor. Each reaches only its own weights, and for FB those of B."""
        recipe, take = self._recipe, self._experience.take
        arrivals = self._experience.replay.ahead(rows)
        codes = self._networks.encode(take("state", rows))
        next_codes = self._target.encode(take("state", arrivals))
        both_sides = self._discrete_sides if self._discrete else self._continuous_sides
        forward, onward, losses = both_sides(codes, batch.action, next_codes, z)
        onward = onward.detach() * (1 - take("terminal", arrivals))[:, None]
        cumulants = self._cumulants(arrivals, batch, z)
        value = value_loss(forward, cumulants, onward, z, recipe.architecture.discount)
        losses["forward"] = self._method.forward_loss(forward, cumulants, onward, batch, recipe)
        return losses | {"value": recipe.value_weight * value}

    def _discrete_sides(
        self, codes: Tensor, action: Tensor, next_codes: Tensor, z: Tensor
    ) -> tuple[Tensor, Tensor, Losses]:
        """F(s, a, z), and Σₐ π(a) F̄(s′, a, z) with π = softmax(F̄·z / τ)."""
        forward = (action[:, None] @ self._networks.each_action(codes, z))[:, 0]
        options = self._target.each_action(next_codes, z)
        temperature = max(self._recipe.temperature * z.shape[1] ** 0.5, 1e-6)
        policy = (options @ z[..., None] / temperature).softmax(1)
        return forward, (policy * options).sum(1), {}

    def _continuous_sides(
        self, codes: Tensor, action: Tensor, next_codes: Tensor, z: Tensor
    ) -> tuple[Tensor, Tensor, Losses]:
        """The pair F(s, a, z); the lesser F̄(s′, π(s′, z) + noise, z); the actor's loss, −F̄·z."""
        pre_tanh = self._networks.pre_tanh(next_codes, z)
        noisy = pre_tanh.tanh() + self._recipe.action_noise * torch.randn_like(pre_tanh).clamp(
            -1.5, 1.5
        )
        noisy = noisy + (noisy.clamp(-1, 1) - noisy).detach()
        onward = self._target.pessimistic(self._target.pair(next_codes, z, noisy), z)
        actor = (_EFFORT * pre_tanh.square().sum(-1) - (onward * z).sum(-1)).mean()
        return self._networks.pair(codes, z, action), onward, {"actor": actor}

    def _cumulants(self, arrivals: np.ndarray, batch: Batch, task_vectors: Tensor) -> Tensor:
        features = batch.after.features().detach()
        return self._method.cumulants(features, self._precision, task_vectors)

    def _replayed_tasks(self, rows: np.ndarray, shaping: bool) -> Tensor:
        """A z for each row. Some keep the one that led there, which mends where a policy sticks.

        None does while the features learn, or those would be drawn to wherever that is.
        """
        own = 0 if shaping else round(self._recipe.own_share * len(rows))
        drawn = self._task_vectors(len(rows) - own)
        return torch.cat([self._experience.take("skill", rows[:own]), drawn])

    @torch.no_grad()
    def _task_vectors(self, count: int) -> Tensor:
        """Those of goals, and some that are uniform on the sphere."""
        experience, inference = self._experience, self._method.inference(self._precision)
        vectors = torch.randn(count, len(inference), device=self._device)
        if goals := experience.rng.binomial(count, self._recipe.goal_share):
            vectors[:goals] = self._goals(goals) @ inference
        return normalize(vectors)

    def _goals(self, count: int) -> Tensor:
        """E[rB] (count, d) of each, up to its scale."""
        experience, features = self._experience, self._networks.features
        if self._recipe.goals == "states":
            return features(experience.take(experience.outcome, experience.arrivals(count)))
        if self._made_up is None:
            outcomes = experience.take(experience.outcome, experience.arrivals(_SAMPLE))
            self._made_up = smooth_rewards(outcomes, _MADE_UP) @ features(outcomes)
        return self._made_up[experience.rng.integers(_MADE_UP, size=count)]

    def _batch(self, rows: np.ndarray, shaping: bool) -> Batch:
        experience, replay, networks = self._experience, self._experience.replay, self._networks

        def states(rows: np.ndarray) -> States:
            outcomes = cache(lambda: experience.take(experience.outcome, rows))
            features = networks.features if shaping else torch.no_grad()(networks.features)
            return States(
                features=cache(lambda: features(outcomes())),
                slow_features=lambda: self._target.features(outcomes()),
                vector=lambda: networks.outcome_torso.standardise(outcomes(), self.weights),
            )

        action = experience.take("action", rows)
        if self._discrete:
            action = one_hot(action.long(), experience.spaces.actions.size).float()
        waits = experience.rng.geometric(1 - self._recipe.architecture.discount, len(rows))
        return Batch(
            before=states(rows),
            action=action,
            after=states(replay.ahead(rows)),
            future=states(replay.ahead(rows, waits)),
            others=states(experience.arrivals(len(rows))),
            skill=experience.take("skill", rows) if self._method.skills else None,
        )

    def _inverse_covariance(self) -> Tensor:
        ridge = _RIDGE * torch.eye(self._recipe.architecture.dimension, device=self._device)
        return torch.linalg.inv(self.weights["covariance"] + ridge)
