"""Data collection: episodes in several copies of a Gymnasium environment at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from zs_robot.environments.registry import make_environment
from zs_robot.environments.spaces import Spaces
from zs_robot.fb.model_free.recipe import AgentRecipe
from zs_robot.fb.model_free.replay import Columns, Replay

BatchPolicy = Callable[[np.ndarray], np.ndarray]
"""A function from the encoded state of each copy to an action for each."""
StepCallback = Callable[[tuple[np.ndarray, np.ndarray, np.ndarray], np.ndarray], None]
"""A callback for each step of the copies: (states, actions, next states), and the rewards."""
Environment = gymnasium.Env[Any, Any]
Source = str | Environment | Callable[[], Environment]
"""An environment, its ID, or a function that makes one. Only the last two can be copied."""


def copies_of(source: Source, count: int) -> list[Environment]:
    """`count` new environments, or only `source` itself if that is an instance."""
    if isinstance(source, gymnasium.Env):
        return [source]
    return [make_environment(source) if isinstance(source, str) else source() for _ in range(count)]


def play(
    environments: Sequence[Environment],
    spaces: Spaces,
    policy: BatchPolicy,
    steps: int,
    rng: np.random.Generator,
    on_step: StepCallback | None = None,
) -> list[Columns]:
    """One episode of at most `steps` in each environment, as `Replay` takes them.

    A row holds a `state`, its `outcome` if that differs, the `action` taken there, the `reward`
    for arriving there, and whether it is `terminal`.
    """
    logs = [
        _EpisodeLog(spaces, one.reset(seed=int(rng.integers(2**31)))[0]) for one in environments
    ]
    for _ in range(steps):
        states = np.array([log.state for log in logs])
        actions, live = policy(states), [n for n, log in enumerate(logs) if not log.ended]
        for n in live:
            logs[n].add(actions[n], *environments[n].step(spaces.actions.decode(actions[n]))[:4])
        if on_step:
            step = states[live], actions[live], np.array([logs[n].state for n in live])
            on_step(step, np.array([logs[n].reward for n in live]))
        if all(log.ended for log in logs):
            break
    return [log.episode() for log in logs]


class _EpisodeLog:
    def __init__(self, spaces: Spaces, observation: Any) -> None:
        self._layouts = {"state": spaces.state}
        if spaces.outcome != spaces.state:
            self._layouts["outcome"] = spaces.outcome
        self._columns: dict[str, list[Any]] = defaultdict(list)
        self.ended = False
        self._observe(observation, terminal=False)

    def add(
        self, action: Any, observation: Any, reward: Any, terminal: bool, truncated: bool
    ) -> None:
        self._columns["action"].append(action)
        self.reward = np.array(reward, np.float32)
        self._columns["reward"].append(self.reward)
        self._observe(observation, terminal)
        self.ended = terminal or truncated

    def episode(self) -> Columns:
        columns = {name: np.array(values) for name, values in self._columns.items()}
        actions, rewards = columns["action"], columns["reward"]
        return columns | {
            "action": np.insert(actions, len(actions), 0, axis=0),
            "reward": np.insert(rewards, 0, 0, axis=0),
        }

    def _observe(self, observation: Any, terminal: bool) -> None:
        for name, layout in self._layouts.items():
            self._columns[name].append(layout.encode([observation])[0])
        self._columns["terminal"].append(bool(terminal))
        self.state = self._columns["state"][-1]


class Collector:
    """A replay buffer, filled ε-greedily from copies of an environment. Offline there are none."""

    def __init__(
        self,
        spaces: Spaces,
        environments: Sequence[Environment],
        recipe: AgentRecipe,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self._environments, self._recipe, self._device = environments, recipe, device
        self.rng, self.spaces, self.online = rng, spaces, bool(environments)
        self.outcome = "state" if spaces.outcome == spaces.state else "outcome"
        """The column that features read."""
        size = (
            spaces.state.size * (4 if spaces.state.vector else 1)
            + 4 * recipe.architecture.dimension
        )
        self.replay = Replay(max(100, min(recipe.capacity, int(recipe.memory_gb * 1e9 / size))))

    def collect(
        self,
        choose: Callable[[np.ndarray, np.ndarray], np.ndarray] | None,
        task_vectors: np.ndarray,
    ) -> int:
        """Play an episode for each z, by `choose(states, z)` or else at random.

        Each row keeps its z, as `skill`. Returns the number of steps.
        """
        recipe, actions, rng = self._recipe, self.spaces.actions, self.rng
        copies = len(self._environments)

        def policy(states: np.ndarray) -> np.ndarray:
            chosen = actions.random(len(states), rng)
            greedy = rng.random(len(states)) >= recipe.epsilon
            if choose and greedy.any():
                best = choose(states[greedy], tasks[greedy])
                if not actions.discrete:
                    best = rng.normal(best, recipe.action_noise).clip(-1, 1)
                chosen[greedy] = best
            return chosen

        steps = 0
        for tasks in np.split(task_vectors, range(copies, len(task_vectors), copies)):
            environments = self._environments[: len(tasks)]
            episodes = play(environments, self.spaces, policy, recipe.episode_length, rng)
            for episode, task in zip(episodes, tasks, strict=True):
                rows = len(episode["state"])
                self.replay.add(episode | {"skill": np.tile(task, (rows, 1))})
                steps += rows - 1
        return steps

    def arrivals(self, count: int) -> np.ndarray:
        """Row indices of states drawn from ρ, which is the distribution of next states."""
        return self.replay.ahead(self.replay.draw(count, self.rng))

    def take(self, column: str, rows: np.ndarray) -> Tensor:
        """Some rows of a column, as floats on the device."""
        return torch.from_numpy(self.replay[column][rows]).to(self._device).float()
