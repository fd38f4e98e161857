"""The on-policy learner's experience of a Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from zs_robot.arrays import Array, norm
from zs_robot.environments.spaces import Spaces
from zs_robot.fb.on_policy.agent import BoxArchitecture, BoxNetworks
from zs_robot.fb.on_policy.cosines import GRID
from zs_robot.fb.on_policy.experience import Inputs, Outcome, Tasks
from zs_robot.fb.on_policy.learner import OnPolicyRecipe
from zs_robot.namespaces import on_host

_SATURATION = 0.05  # the cost of an action's squared excess over its bounds
_NEUTRAL, _FOCUSED, _ASKED = (
    0.9,
    0.9,
    0.15,
)  # the chances of the ways in which a task names a feature
_WIDTHS, _REACHES = (0.12, 0.6), (0.7, 2.0)  # of a range; of the distance from 0 to the best value
_NEUTRAL_WEIGHTS, _WEIGHTS = (0.2, 1.6), (0.5, 1.0)  # of a feature in z
_FIRST_NEUTRAL, _NEUTRAL_RAMP = 0.3, 0.7  # those weights' share at first; of the run, to grow in
_MAX_PRODUCT = 1.5  # the weight of a pair's product, beside their sum


class BoxRecipe(OnPolicyRecipe):
    """The settings of the method `fb-ppo`. A recipe needs only those that differ from these."""

    architecture: BoxArchitecture = BoxArchitecture()
    copies: int = Field(256, ge=1, le=65536)
    """Of the environment."""
    task_length: PositiveInt = 120
    """Steps from one task to the next, on average."""
    rollout_length: PositiveInt = 32
    epochs: PositiveInt = 4
    minibatches: PositiveInt = 8
    trace_decay: float = Field(0.88, ge=0, le=1)
    learning_rate: PositiveFloat = 0.002
    backward_learning_rate: NonNegativeFloat = 0.001
    target_kl: PositiveFloat = 0.06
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
        self._neutral_share = _FIRST_NEUTRAL
        self._tasks = Tasks(self._draw, copies.num_envs)
        self._restarting = np.zeros(copies.num_envs, bool)
        """The copies whose next step is a reset, which ignores the action."""
        observations, _ = copies.reset(seed=int(rng.integers(2**31)))
        self._observe(observations, self._quantiles(observations))

    def prepare(self, progress: float) -> None:
        """Follow the schedules of the tasks, and of the time step if the recipe has one."""
        # Keeping to neutral values is eased in, or standing still would be a local optimum.
        self._neutral_share = float(np.interp(progress, (0, _NEUTRAL_RAMP), (_FIRST_NEUTRAL, 1)))
        recipe, copies = self._recipe, self._copies
        if recipe.coarse_timestep:
            coarse = progress < recipe.coarse_share
            copies.set_timestep(recipe.coarse_timestep if coarse else None)  # type: ignore[attr-defined]

    def step(self, actions: Array) -> Outcome:
        """Take actions (n, size), which are clipped to ±1."""
        actions = on_host(actions)
        clipped = actions.clip(-1, 1)
        observations, _, terminal, truncated, _ = self._copies.step(
            self._spaces.actions.decode(clipped)
        )
        ended = self._restarting | (self._rng.random(len(actions)) < 1 / self._recipe.task_length)
        self._restarting = terminal | truncated
        self._tasks.replace(ended)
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

    def _draw(self, count: int) -> list[np.ndarray]:
        """Task vectors of made-up rewards: sums and products of bumps, cones and ramps.

        Most ask for the neutral values, and for a value of one of the other features.
        """
        architecture, backward, rng = self._recipe.architecture, self.backward, self._rng
        shape, marks = (count, backward.count), np.zeros((2, self._spaces.outcome.size))
        for index, feature in architecture.features.items():
            marks[1, index] = np.nan if feature.neutral is None else feature.neutral
        zero, neutral = architecture.quantiles(marks)
        free = np.isnan(neutral)
        kept, draws = ~free & (rng.random(shape) < _NEUTRAL), rng.random(shape) + ~free
        focus = (draws == draws.min(1, keepdims=True)) & (rng.random((count, 1)) < _FOCUSED)
        kept &= ~focus
        asked = kept | focus | (rng.random(shape) < _ASKED)
        asked |= ~asked.any(1, keepdims=True)

        def scales(bounds: tuple[float, float]) -> np.ndarray:
            return np.exp(rng.uniform(np.log(bounds[0]), np.log(bounds[1]), shape))

        best = np.where(kept, rng.normal(np.nan_to_num(neutral), 0.03, shape), rng.random(shape))
        reaches = _WIDTHS[0] / 3 + np.abs(best - zero) * scales(_REACHES)
        widths = np.where(kept, scales(_WIDTHS), reaches) * np.where(best > zero, 1, -1)
        short = ((best.clip(0, 1)[..., None] - GRID) / widths[..., None]).astype(np.float32)
        single = _slices(short, rng.integers(4, size=(*shape, 1))) @ backward.basis
        weights = np.where(kept, self._neutral_share * scales(_NEUTRAL_WEIGHTS), scales(_WEIGHTS))
        single *= (asked * weights)[..., None] / norm(single)
        single /= norm(single.reshape(count, 1, -1))
        products = rng.uniform(-0.5, _MAX_PRODUCT, (count, 1, 1)).clip(min=0)
        vectors = backward.join(single, products * backward.joint(single))
        return [(vectors / norm(vectors)).astype(np.float32)]


def _slices(short: np.ndarray, forms: np.ndarray) -> np.ndarray:
    """Rewards of a shortfall, in widths: a bump, a cone, or a smooth or straight ramp."""
    short = np.where(forms >= 2, short.clip(min=0), np.abs(short))
    cone, ramp = np.exp(-short), (1 - short).clip(min=0)
    return np.select([forms == 1, forms == 3], [cone, ramp], np.exp(-(short**2).clip(max=30)))
