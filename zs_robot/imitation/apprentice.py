"""The model that ΨΦ-learning trains in a Gymnasium environment."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from zs_robot.arrays import NUMPY, Array, Backend, squared_distances
from zs_robot.errors import InputError
from zs_robot.fb.gpi import improved_values
from zs_robot.fb.model_folder import EnvironmentModel
from zs_robot.imitation.networks import DiscreteActionNetworks, PsiPhiArchitecture, index_of


class Apprentice(EnvironmentModel[PsiPhiArchitecture]):
    """A ΨΦ agent: it imitates its demonstrators, and acts for its own task if it has one.

    Continuous actions are chosen from the rows of the weights' `codebook`.
    """

    architecture_schema, public_name = PsiPhiArchitecture, "Apprentice"

    def demonstrator(self, name: str) -> int:
        """The index of a demonstrator's name."""
        return index_of(name, self.architecture.demonstrators)

    def act(self, observation: Any, imitate: str | None = None) -> Any:
        """The action for the agent's own task, or the action of the demonstrator `imitate`."""
        if imitate is None and not self.architecture.ego:
            raise InputError("this model has no task of its own: name a demonstrator to imitate")
        agent = None if imitate is None else self.demonstrator(imitate)
        choices = self.values(self.spaces.state.encode([observation]), agent).argmax(-1)
        return self.spaces.actions.decode(self.actions_of(choices)[0])

    def reward(self, name: str, observation: Any, action: Any, next_observation: Any) -> float:
        """The reward that is inferred for a demonstrator's transition. Its scale is arbitrary."""
        before, after = self.spaces.state.encode([observation, next_observation])[:, None]
        cumulants = self.cumulants(before, self.spaces.actions.encode([action]), after)
        return float(cumulants[0] @ self.weights["preferences"][self.demonstrator(name)])

    def values(self, states: np.ndarray, agent: int | None = None) -> np.ndarray:
        """Q (n, choices) of encoded states: one agent's own, or by GPI for the ego's task."""
        networks, preferences = self._networks, self.weights["preferences"]
        pairs = networks.successors(networks.encode(states))
        if agent is not None:
            return improved_values(pairs[:, [agent]], preferences[[agent]])
        return improved_values(pairs, preferences[-1:])

    def cumulants(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Φ (n, d) of encoded transitions."""
        encode = self._networks.encode
        return self._networks.cumulants(encode(before), self.choices_of(actions), encode(after))

    def choices_of(self, actions: np.ndarray) -> np.ndarray:
        """The index of each encoded action, or of its nearest neighbour in the codebook."""
        if self.spaces.actions.discrete:
            return actions
        return squared_distances(actions, self.weights["codebook"]).argmin(1)

    def actions_of(self, choices: np.ndarray) -> np.ndarray:
        """The encoded action of each index."""
        return choices if self.spaces.actions.discrete else self.weights["codebook"][choices]

    def networks(self, weights: Mapping[str, Array], backend: Backend) -> DiscreteActionNetworks:
        """Networks of this architecture, with the given weights."""
        actions = self.spaces.actions
        count = actions.size if actions.discrete else len(self.weights["codebook"])
        return DiscreteActionNetworks(self.spaces.state, count, self.architecture, weights, backend)

    @cached_property
    def _networks(self) -> DiscreteActionNetworks:
        return self.networks(self.weights, NUMPY)
