"""The model-free learner: episodes under random task vectors, and TD learning from their replay."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from zs_robot.fb.device import has_bfloat16, torch_backend
from zs_robot.fb.learner import OPTIMISER, Losses, Optimizer
from zs_robot.fb.losses import value_loss
from zs_robot.fb.methods.method import Batch, Method, Sizes, States
from zs_robot.fb.mlp import random_layers
from zs_robot.fb.model_free.agent import Agent
from zs_robot.fb.model_free.collector import Collector
from zs_robot.fb.model_free.networks import AgentNetworks
from zs_robot.fb.model_free.recipe import AgentRecipe

_REPLAY, _METHOD = "replay/", "features.method"
_RIDGE = 0.01  # added to the diagonal of E[φφᵀ]
_COVARIANCE_BATCHES, _INVERSION_PERIOD = 50, 10  # updates in its running mean; between inversions
_SAMPLE = 4096  # states that set the scale of the inputs, or that a random reward is taken at
_RANDOM_REWARDS = 512  # drawn in each cycle
_EFFORT = 1e-3  # keeps the actor's tanh from saturating
_CONDITIONS = 3  # at most, in one reward
_TAIL = 0.04  # share of the outcomes that lie beyond each end of a coordinate's range
_STEEPNESS = 15.0  # of a threshold, per range


class ModelFreeLearner:
    """A `Learner` for any method, whose `update` is one gradient step. It reads no reward."""

    def __init__(
        self,
        collector: Collector,
        method: type[Method],
        recipe: AgentRecipe,
        device: torch.device,
        stored: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self._collector, self._recipe, self._device = collector, recipe, device
        spaces, architecture = collector.spaces, recipe.architecture
        self._discrete, self._updates = spaces.actions.discrete, 0
        sizes = Sizes(architecture.dimension, spaces.outcome.size, spaces.actions.size)
        self._method = method(sizes).to(device)

        backend = torch_backend(device, has_bfloat16(device))
        self.weights: dict[str, Tensor] = {}
        self._target_weights: dict[str, Tensor] = {}
        self._networks = AgentNetworks(spaces, architecture, self.weights, backend)
        self._target = AgentNetworks(spaces, architecture, self._target_weights, backend)
        weights = self._restore(stored) if stored else self._initial_weights()
        self.weights |= {name: backend.asarray(weight) for name, weight in weights.items()}
        self._target_weights |= {n: w.clone() for n, w in self.weights.items() if _METHOD not in n}
        self._precision = self._inverse_covariance()
        self._reward_vectors: Tensor | None = None

        self._policy_parts = ["forward"] if self._discrete else ["forward", "actor"]
        rates = dict.fromkeys(self._policy_parts, recipe.learning_rate)
        rates["features"] = recipe.feature_learning_rate
        self._method.share(self.weights, _METHOD)
        self._optimizer = Optimizer(self.weights, rates, clipped=["actor"])
        self.optimisers = {OPTIMISER: self._optimizer.optimiser}

    def update(self, progress: float) -> Losses:
        """Make one gradient step, after collecting new episodes if a cycle has ended."""
        recipe, collector = self._recipe, self._collector
        self._updates += 1
        if self._updates % recipe.cycle == 0:
            self._reward_vectors = None
            if collector.online:
                agent = Agent(collector.spaces, recipe.architecture, self.export())
                tasks = self._task_vectors(recipe.episodes).numpy(force=True)
                collector.collect(partial(agent.choose, gpi=recipe.gpi), tasks)

        train_features = progress < recipe.feature_share
        rows = collector.replay.draw(recipe.batch_size, collector.rng)
        batch = self._batch(rows, train_features)
        losses = self._successor_losses(rows, batch, self._replayed_tasks(rows, train_features))
        if train_features and (loss := self._method.loss(batch)) is not None:
            losses["features"] = loss
        self._optimizer.set_rates(progress, *self._policy_parts)
        self._optimizer.set_rates(min(progress / recipe.feature_share, 1.0), "features")
        parts = [*self._policy_parts, *(["features"] if train_features else [])]
        self._optimizer.step(torch.stack(list(losses.values())).sum(), *parts)

        with torch.no_grad():
            live = [self.weights[name] for name in self._target_weights]
            torch._foreach_lerp_(list(self._target_weights.values()), live, recipe.target_rate)
            features = batch.after.features()
            self.weights["covariance"].lerp_(
                features.T @ features / len(rows), 1 / _COVARIANCE_BATCHES
            )
            if self._updates % _INVERSION_PERIOD == 0:
                self._precision = self._inverse_covariance()
        return {name: loss.detach() for name, loss in losses.items()}

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""
        weights = {
            name: self.weights[name] for name in self._target_weights if name != "covariance"
        }
        weights["inference"] = self._method.inference(self._precision)
        return {name: weight.numpy(force=True).copy() for name, weight in weights.items()}

    def memory(self) -> dict[str, np.ndarray]:
        """The replay buffer, which a checkpoint keeps beside the weights."""
        return {_REPLAY + name: rows for name, rows in self._collector.replay.export().items()}

    def _initial_weights(self) -> dict[str, np.ndarray]:
        """Collect the warm-up steps, and draw the initial weights."""
        collector, networks, recipe = self._collector, self._networks, self._recipe
        d, steps = recipe.architecture.dimension, 0
        while collector.online and steps < recipe.warm_up:
            tasks = normalize(torch.randn(recipe.episodes, d)).numpy()
            steps += collector.collect(None, tasks)
        rows = collector.arrivals(_SAMPLE)
        weights = random_layers(networks.layer_sizes, collector.rng, near_zero=("forward", "actor"))
        # With no bias, features of a fixed length would tell only a state's direction.
        weights["features.0.bias"] = collector.rng.normal(0, 0.5, len(weights["features.0.bias"]))
        columns = {networks.state_encoder: "state", networks.outcome_encoder: collector.outcome}
        for encoder, column in columns.items():
            weights |= random_layers(encoder.layer_sizes, collector.rng)
            weights |= encoder.statistics(collector.replay[column][rows])
        return weights | {"covariance": np.eye(d)}

    def _restore(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        columns = {n.removeprefix(_REPLAY): a for n, a in stored.items() if n.startswith(_REPLAY)}
        self._collector.replay.extend(columns)
        return {name: array for name, array in stored.items() if not name.startswith(_REPLAY)}

    def _successor_losses(self, rows: np.ndarray, batch: Batch, z: Tensor) -> Losses:
        """The losses of F and the actor. Each trains only its own network, and for FB also B."""
        recipe, take = self._recipe, self._collector.take
        arrivals = self._collector.replay.ahead(rows)
        codes = self._networks.encode(take("state", rows))
        next_codes = self._target.encode(take("state", arrivals))
        td_terms = self._discrete_td if self._discrete else self._continuous_td
        forward, next_forward, losses = td_terms(codes, batch.action, next_codes, z)
        next_forward = next_forward.detach() * (1 - take("terminal", arrivals))[:, None]
        cumulants = self._cumulants(arrivals, batch, z)
        value = value_loss(forward, cumulants, next_forward, z, recipe.architecture.discount)
        losses["forward"] = self._method.forward_loss(
            forward, cumulants, next_forward, batch, recipe
        )
        return losses | {"value": recipe.value_weight * value}

    def _discrete_td(
        self, codes: Tensor, action: Tensor, next_codes: Tensor, z: Tensor
    ) -> tuple[Tensor, Tensor, Losses]:
        """F(s, a, z), and Σₐ π(a) F̄(s′, a, z) with π = softmax(F̄·z / τ)."""
        forward = (action[:, None] @ self._networks.each_action(codes, z))[:, 0]
        options = self._target.each_action(next_codes, z)
        temperature = max(self._recipe.temperature * z.shape[1] ** 0.5, 1e-6)
        policy = (options @ z[..., None] / temperature).softmax(1)
        return forward, (policy * options).sum(1), {}

    def _continuous_td(
        self, codes: Tensor, action: Tensor, next_codes: Tensor, z: Tensor
    ) -> tuple[Tensor, Tensor, Losses]:
        """The pair F(s, a, z); the lesser F̄(s′, π(s′, z) + noise, z); the actor's loss, −F̄·z."""
        pre_tanh = self._networks.pre_tanh(next_codes, z)
        noise = torch.randn_like(pre_tanh).clamp(-1.5, 1.5)
        noisy = pre_tanh.tanh() + self._recipe.action_noise * noise
        noisy = noisy + (noisy.clamp(-1, 1) - noisy).detach()
        next_forward = self._target.pessimistic(self._target.pair(next_codes, z, noisy), z)
        actor = (_EFFORT * pre_tanh.square().sum(-1) - (next_forward * z).sum(-1)).mean()
        return self._networks.pair(codes, z, action), next_forward, {"actor": actor}

    def _cumulants(self, arrivals: np.ndarray, batch: Batch, task_vectors: Tensor) -> Tensor:
        features = batch.after.features().detach()
        return self._method.cumulants(features, self._precision, task_vectors)

    def _replayed_tasks(self, rows: np.ndarray, train_features: bool) -> Tensor:
        """A z for each row. Some rows keep their episode's z, to correct a policy that is stuck.

        No row does while the features learn, or they would concentrate on such states.
        """
        own = 0 if train_features else round(self._recipe.own_share * len(rows))
        drawn = self._task_vectors(len(rows) - own)
        return torch.cat([self._collector.take("skill", rows[:own]), drawn])

    @torch.no_grad()
    def _task_vectors(self, count: int) -> Tensor:
        """Task vectors (count, d): those of goals, and some that are uniform on the sphere."""
        collector, inference = self._collector, self._method.inference(self._precision)
        vectors = torch.randn(count, len(inference), device=self._device)
        if goals := collector.rng.binomial(count, self._recipe.goal_share):
            vectors[:goals] = self._goals(goals) @ inference
        return normalize(vectors)

    def _goals(self, count: int) -> Tensor:
        """E[rB] (count, d) of random goals or rewards, up to its scale."""
        collector, features = self._collector, self._networks.features
        if self._recipe.goals == "states":
            return features(collector.take(collector.outcome, collector.arrivals(count)))
        if self._reward_vectors is None:
            outcomes = collector.take(collector.outcome, collector.arrivals(_SAMPLE))
            self._reward_vectors = smooth_rewards(outcomes, _RANDOM_REWARDS) @ features(outcomes)
        return self._reward_vectors[collector.rng.integers(_RANDOM_REWARDS, size=count)]

    def _batch(self, rows: np.ndarray, train_features: bool) -> Batch:
        collector, replay, networks = self._collector, self._collector.replay, self._networks

        def states(rows: np.ndarray) -> States:
            outcomes = cache(lambda: collector.take(collector.outcome, rows))
            features = networks.features if train_features else torch.no_grad()(networks.features)
            return States(
                features=cache(lambda: features(outcomes())),
                target_features=lambda: self._target.features(outcomes()),
                vector=lambda: networks.outcome_encoder.standardise(outcomes(), self.weights),
            )

        action = collector.take("action", rows)
        if self._discrete:
            action = one_hot(action.long(), collector.spaces.actions.size).float()
        waits = collector.rng.geometric(1 - self._recipe.architecture.discount, len(rows))
        return Batch(
            before=states(rows),
            action=action,
            after=states(replay.ahead(rows)),
            future=states(replay.ahead(rows, waits)),
            others=states(collector.arrivals(len(rows))),
            skill=collector.take("skill", rows) if self._method.skills else None,
        )

    def _inverse_covariance(self) -> Tensor:
        ridge = _RIDGE * torch.eye(self._recipe.architecture.dimension, device=self._device)
        return torch.linalg.inv(self.weights["covariance"] + ridge)


def smooth_rewards(outcomes: Tensor, count: int) -> Tensor:
    """Rewards (count, n) of outcomes (n, size). Each asks for a few coordinates to be high or low.

    A reward is a product of soft thresholds, each between the median and an end of the range.
    Such rewards are as smooth as those that people write, whereas a uniform z stands for noise.
    """
    size, new = outcomes.shape[1], outcomes.new_empty
    low, median, high = outcomes.quantile(outcomes.new_tensor([_TAIL, 0.5, 1 - _TAIL]), 0)
    scaled = (torch.vstack([low, high, outcomes]) - median) / (high - low + 1e-6)
    chosen = new((size, count)).uniform_().topk(min(_CONDITIONS, size), 0).indices
    lowest, highest, values = scaled.T[chosen].tensor_split([1, 2], -1)
    upward = torch.rand_like(lowest) < 0.5
    beyond = values - torch.where(upward, highest, lowest) * torch.rand_like(lowest).sqrt()
    met = torch.sigmoid(_STEEPNESS * torch.where(upward, beyond, -beyond))
    last = torch.randint(len(chosen), (1, count, 1), device=outcomes.device)
    return met.cumprod(0).take_along_dim(last, 0)[0]
