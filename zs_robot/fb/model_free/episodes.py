"""Episodes in several copies of an environment at once, so that a policy runs in batches."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np

from zs_robot.environments.spaces import Spaces
from zs_robot.fb.model_free.replay import Columns

ActorPolicy = Callable[[np.ndarray], np.ndarray]
"""From one encoded state for each copy to one action for each."""
Watcher = Callable[[tuple[np.ndarray, np.ndarray, np.ndarray], np.ndarray], None]
"""Takes the states, actions and next states of one step of the copies, and their rewards."""


def play(
    environments: Sequence[gymnasium.Env[Any, Any]],
    spaces: Spaces,
    policy: ActorPolicy,
    steps: int,
    rng: np.random.Generator,
    watch: Watcher | None = None,
) -> list[Columns]:
    """One episode of at most `steps` in each environment, as `Replay` takes them.

    A row holds a `state`, its `outcome` if that differs, the `action` taken there, the `reward`
    for arriving there, and whether it is `terminal`.
    """
    logs = [_Log(spaces, one.reset(seed=int(rng.integers(2**31)))[0]) for one in environments]
    for _ in range(steps):
        states = np.array([log.state for log in logs])
        actions, live = policy(states), [n for n, log in enumerate(logs) if not log.ended]
        for n in live:
            logs[n].add(actions[n], *environments[n].step(spaces.actions.decode(actions[n]))[:4])
        if watch:
            step = states[live], actions[live], np.array([logs[n].state for n in live])
            watch(step, np.array([logs[n].reward for n in live]))
        if all(log.ended for log in logs):
            break
    return [log.episode() for log in logs]


class _Log:
    def __init__(self, spaces: Spaces, observation: Any) -> None:
        self._layouts = {"state": spaces.state}
        if spaces.outcome != spaces.state:
            self._layouts["outcome"] = spaces.outcome
        self._columns: dict[str, list[Any]] = defaultdict(list)
        self.ended = False
        self._see(observation, terminal=False)

    def add(self, action: Any, observation: Any, reward: Any, terminal: bool, cut: bool) -> None:
        self._columns["action"].append(action)
        self.reward = np.array(reward, np.float32)
        self._columns["reward"].append(self.reward)
        self._see(observation, terminal)
        self.ended = terminal or cut

    def episode(self) -> Columns:
        columns = {name: np.array(values) for name, values in self._columns.items()}
        actions, rewards = columns["action"], columns["reward"]
        return columns | {
            "action": np.insert(actions, len(actions), 0, axis=0),
            "reward": np.insert(rewards, 0, 0, axis=0),
        }

    def _see(self, observation: Any, terminal: bool) -> None:
        for name, layout in self._layouts.items():
            self._columns[name].append(layout.encode([observation])[0])
        self._columns["terminal"].append(bool(terminal))
        self.state = self._columns["state"][-1]
