"""What an agent has lived through: episodes played into a replay, and batches drawn from it."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from zs_robot.environments.spaces import Spaces
from zs_robot.fb.model_free.episodes import play
from zs_robot.fb.model_free.recipe import AgentRecipe
from zs_robot.fb.model_free.replay import Replay

Environment = gymnasium.Env[Any, Any]


class Collector:
    """Plays ε-greedily in copies of one environment, if it has any, and serves up the steps."""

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
        """Play an episode for each z, by `choose(states, z)` or else at random. Gives the steps.

        Each row keeps its z, as `skill`.
        """
        recipe, actions, rng, copies = (
            self._recipe,
            self.spaces.actions,
            self.rng,
            len(self._environments),
        )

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
            players = self._environments[: len(tasks)]
            episodes = play(players, self.spaces, policy, recipe.episode_length, rng)
            for episode, task in zip(episodes, tasks, strict=True):
                rows = len(episode["state"])
                self.replay.add(episode | {"skill": np.tile(task, (rows, 1))})
                steps += rows - 1
        return steps

    def arrivals(self, count: int) -> np.ndarray:
        """Rows of states drawn from ρ, which is the distribution of next states."""
        return self.replay.ahead(self.replay.draw(count, self.rng))

    def take(self, column: str, rows: np.ndarray) -> Tensor:
        """Some rows of a column, as floats on the device."""
        return torch.from_numpy(self.replay[column][rows]).to(self._device).float()
