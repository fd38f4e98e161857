"""The ego on a robot, between two updates."""

from collections import defaultdict
from functools import partial

import numpy as np

from zs_robot.fb.model_free.replay import Columns
from zs_robot.imitation.demonstrators import Demonstrators
from zs_robot.imitation.learning.negative_samples import NegativeSamples

_DASH = 6  # steps, at most


class RobotActor:
    """A `Actor`. It consults standing still too, as the runtime does.

    One random step would show little, so to explore it makes a dash in a random direction.
    """

    def __init__(self, agents: Demonstrators, menus: NegativeSamples) -> None:
        self.agents, self.menus = agents, menus
        self._dashes: dict[int, list[np.ndarray]] = defaultdict(list)

    def choose(self, states: np.ndarray, at_random: np.ndarray, agent: int | None) -> np.ndarray:
        """The mask may begin a dash, which then runs to its end."""
        agents, task, actions = self.agents, self.agents.weights["preferences"][-1], []

        def values(places: np.ndarray) -> np.ndarray:
            return np.maximum(
                agents.values(places, task, agent), agents.resting_values(places, task)
            )

        for copy, state in enumerate(states):
            dash, rng = self._dashes[copy], self.menus.rng
            if at_random[copy] and not dash and rng.random() < 1 / agents.places.periods:
                dash += [rng.normal(size=3)] * (agents.places.periods * rng.integers(1, 1 + _DASH))
            if dash:
                actions.append(agents.places.best_action(state, partial(np.inner, dash.pop()), 0))
            else:
                actions.append(agents.best_action(state, values, task))
        return np.array(actions)

    def cumulants(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Those of the places arrived at."""
        return self.agents.cumulants(self.agents.places.of(after))

    def rows(self, episode: Columns) -> Columns:
        """The episode, with menus for its states."""
        return episode | self.menus.along(self.agents.places.of(episode["state"]))
