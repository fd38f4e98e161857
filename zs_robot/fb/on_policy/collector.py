"""The on-policy learner's experience of a Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from zs_robot.arrays import norm
from zs_robot.environments.spaces import Spaces
from zs_robot.fb.on_policy.agent import BoxArchitecture, BoxNetworks
from zs_robot.fb.on_policy.cosines import GRID, CosineBackward
from zs_robot.fb.on_policy.experience import Inputs, Outcome, Tasks
from zs_robot.fb.on_policy.learner import OnPolicyRecipe

_SATURATION = 0.05  # the cost of an action's squared excess over its bounds
_ASKED, _NEUTRAL = (
    0.6,
    0.8,
)  # the chances that a task names a feature, or asks for its neutral value
_WIDTHS, _WEIGHTS = (0.06, 0.6), (0.15, 1.0)  # of a range; of a feature in z
_MAX_PRODUCT = 1.5  # the weight of a pair's product, beside their sum


class BoxRecipe(OnPolicyRecipe):
    """The settings of the method `fb-ppo`. A recipe needs only those that differ from these."""

    architecture: BoxArchitecture = BoxArchitecture()
    copies: int = Field(256, ge=1, le=65536)
    """Of the environment."""
    task_length: PositiveInt = 80
    """Steps from one task to the next, on average."""
    rollout_length: PositiveInt = 32
    epochs: PositiveInt = 4
    minibatches: PositiveInt = 8
    trace_decay: float = Field(0.88, ge=0, le=1)
    learning_rate: PositiveFloat = 0.002
    backward_learning_rate: NonNegativeFloat = 0.001
    target_kl: PositiveFloat = 0.04
    action_noise: tuple[PositiveFloat, PositiveFloat] = (0.6, 0.25)
    coarse_timestep: PositiveFloat | None = None
    """In seconds, for a vector environment with `set_timestep`, in place of its own."""
    coarse_share: float = Field(0.85, ge=0, le=1)


class EnvironmentCollector:
    """The learner's `Experience` of an environment. It never reads the environment's rewards."""

    def __init__(
        self,
        copies: VectorEnv[Any, Any, Any],
        spaces: Spaces,
        recipe: BoxRecipe,
        networks: BoxNetworks,
        rng: np.random.Generator,
    ) -> None:
        self._copies, self._spaces, self._recipe, self._rng = copies, spaces, recipe, rng
        self._networks, self.backward = networks, networks.backward
        self._tasks = Tasks(
            lambda count: [draw_tasks(self.backward, recipe.architecture, count, rng)],
            copies.num_envs,
        )
        self._restarting = np.zeros(copies.num_envs, bool)
        """The copies whose next step is a reset, which ignores the action."""
        observations, _ = copies.reset(seed=int(rng.integers(2**31)))
        self._observe(observations, self._quantiles(observations))

    def prepare(self, progress: float) -> None:
        """Follow the schedule of the time step, if the recipe has one."""
        recipe, copies = self._recipe, self._copies
        if recipe.coarse_timestep:
            coarse = progress < recipe.coarse_share
            copies.set_timestep(recipe.coarse_timestep if coarse else None)  # type: ignore[attr-defined]

    def step(self, actions: np.ndarray) -> Outcome:
        """Take actions (n, size), which are clipped to ±1."""
        clipped = actions.clip(-1, 1)
        observations, _, terminal, truncated, _ = self._copies.step(
            self._spaces.actions.decode(clipped)
        )
        ended = self._restarting | (self._rng.random(len(actions)) < 1 / self._recipe.task_length)
        self._restarting = terminal | truncated
        self._tasks.replace(np.flatnonzero(ended))
        quantiles = self._quantiles(observations)
        self._observe(observations, quantiles)
        costs = _SATURATION * np.square(actions - clipped).sum(1)
        return Outcome(quantiles, costs, terminal, ended | self._restarting)

    def _quantiles(self, observations: Any) -> np.ndarray:
        return self._recipe.architecture.quantiles(self._spaces.outcome.encode_batch(observations))

    def _observe(self, observations: Any, quantiles: np.ndarray) -> None:
        backward, task_vectors = self.backward, self._tasks.columns[0].copy()
        states = self._spaces.state.encode_batch(observations)
        inputs = self._networks.actor_inputs(states, task_vectors)
        rewards = (backward.expand(task_vectors)[0] * backward.cosines(quantiles)).sum(-1)
        self.inputs = Inputs(inputs, np.hstack([inputs, rewards]), task_vectors, inputs[:, :0])


def draw_tasks(
    backward: CosineBackward, architecture: BoxArchitecture, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Task vectors (count, d) of made-up rewards: sums and products of bumps, cones and ramps."""
    features, shape = architecture.features, (count, backward.count)
    values = np.full((1, 1 + max(features)), np.nan)
    values[0, [*features]] = [np.nan if f.neutral is None else f.neutral for f in features.values()]
    neutral = architecture.quantiles(values)
    at_neutral = ~np.isnan(neutral) & (rng.random(shape) < _NEUTRAL)
    best = np.where(at_neutral, rng.normal(np.nan_to_num(neutral), 0.03, shape), rng.random(shape))
    best = best.clip(0, 1)[..., None]
    draws = rng.random(shape)
    asked = at_neutral | (draws < _ASKED) | (draws == draws.min(1, keepdims=True))

    # A ramp rises from the middle of the range, or from its end, and then stays level.
    outwards = np.where(best > 0.5, 1, -1)
    widths = np.exp(rng.uniform(np.log(_WIDTHS[0]), np.log(_WIDTHS[1]), (*shape, 1)))
    short = (outwards * (best - GRID) / widths).astype(np.float32)
    forms = rng.integers(4, size=(*shape, 1))
    short = np.where(forms >= 2, short.clip(min=0), np.abs(short))
    slices = np.select(
        [forms == 1, forms == 3], [np.exp(-short), (1 - short).clip(min=0)], np.exp(-(short**2))
    )
    single = slices @ backward.basis
    single *= (asked * rng.uniform(*_WEIGHTS, shape))[..., None] / norm(single)
    single /= norm(single.reshape(count, 1, -1))
    products = rng.uniform(-0.5, _MAX_PRODUCT, (count, 1, 1)).clip(min=0) * backward.joint(single)
    vectors = backward.join(single, products)
    return (vectors / norm(vectors)).astype(np.float32)
