"""What a robot's demonstrators wanted, and what their ways are worth under any other reward."""

from collections.abc import Callable

import numpy as np

from zs_robot.arrays import NUMPY
from zs_robot.fb.gpi import improved_values
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.demo_weights import DemoWeights
from zs_robot.imitation.kind import task_space_of
from zs_robot.imitation.networks import PlaceNetworks
from zs_robot.reaching.task_space import TaskSpace, Values

_LEAST_GOOD, _PASSING = 0.7, 0.9  # inferred rewards
_EFFORT = 0.015
_RIDGE = 1e-3  # so that a cumulant which hardly varies, and whose Ψ is noise, gets no weight


class Demonstrators:
    """Values are of arriving at a place. `preferences` (d,) is a w."""

    def __init__(self, demo_weights: DemoWeights, places: TaskSpace) -> None:
        self.architecture, self.weights, self.places = (
            demo_weights.architecture,
            demo_weights.weights,
            places,
        )
        self._networks = PlaceNetworks(places.mobile, self.architecture, self.weights, NUMPY)

    def cumulants(self, points: np.ndarray) -> np.ndarray:
        """Φ (n, d) at points (n, 3)."""
        return self._networks.cumulants_at(points.astype(np.float32))

    def rewards(self, agent: int, points: np.ndarray) -> np.ndarray:
        """One's inferred reward (n,): 0 on average, and 1 at the best place where it ended."""

        def raw(points: np.ndarray) -> np.ndarray:
            return self.cumulants(points) @ self.weights["preferences"][agent]

        usual = raw(self.weights["references"]).mean()
        return (raw(points) - usual) / max(raw(self.weights["ends"][agent]).max() - usual, 1e-6)

    def samples(self, agent: int) -> tuple[np.ndarray, np.ndarray]:
        """Points (n, 3) that one visited, and that reward. Elsewhere it is only a guess.

        A place that it only passed through is never the best.
        """
        ends, visited = self.weights["ends"][agent], self.weights["visited"][agent]
        rewards = [self.rewards(agent, ends), self.rewards(agent, visited).clip(max=_PASSING)]
        return np.vstack([ends, visited]), np.concatenate(rewards)

    def content(self, agent: int, points: np.ndarray) -> np.ndarray:
        """Whether each of the points is about as good as most of those where one ended."""
        ends = self.rewards(agent, self.weights["ends"][agent])
        good = np.clip(np.percentile(ends, 10), min(_LEAST_GOOD, ends.max()), None) - 0.03
        return self.rewards(agent, points) >= good

    def nearest_end(self, agent: int, point: np.ndarray) -> np.ndarray:
        """Of the good places where one ended."""
        ends = self.weights["ends"][agent]
        good = ends[self.content(agent, ends)]
        return good[np.linalg.norm(good - point, axis=1).argmin()]

    def covers(self, place: np.ndarray) -> bool:
        """Whether a place is in the region that was learned."""
        lower, upper = self.weights["region"]
        return bool(((lower <= place) & (place <= upper)).all())

    def fit(self, reward: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, float]:
        """The preferences for a reward, by least squares, and the RMS of what they miss."""
        references = self.weights["references"]
        cumulants, rewards = self.cumulants(references), reward(references.astype(float))
        gram = cumulants.T @ cumulants / len(rewards) + _RIDGE * np.eye(cumulants.shape[1])
        preferences = np.linalg.solve(gram, rewards @ cumulants / len(rewards))
        return preferences.astype(np.float32), float(np.std(rewards - cumulants @ preferences))

    def values(
        self, places: np.ndarray, preferences: np.ndarray, agent: int | None = None
    ) -> np.ndarray:
        """Ψ·w (n,) of one agent, or by GPI the best of all."""
        pairs = self._networks.at(places.astype(np.float32))[None]
        return improved_values(pairs if agent is None else pairs[:, [agent]], preferences[None])[0]

    def best_action(
        self,
        state: np.ndarray,
        values: Values,
        preferences: np.ndarray,
        guess: np.ndarray | None = None,
    ) -> np.ndarray:
        """The argmax of values under these preferences. A faint gain is not worth a brisk move."""
        effort = _EFFORT * float(np.linalg.norm(preferences))
        return self.places.best_action(state, values, effort, guess)

    def resting_values(self, places: np.ndarray, preferences: np.ndarray) -> np.ndarray:
        """Those of staying there for ever, whose Ψ is known exactly."""
        return self.cumulants(places) @ preferences / (1 - self.architecture.discount)

    def value_of_path(self, points: np.ndarray, preferences: np.ndarray) -> float:
        """That of going through points (n, 3), a period apart, and then staying at the last."""
        points = points[:: self.places.periods]
        weights = self.architecture.discount ** np.arange(len(points))
        weights[-1] /= 1 - self.architecture.discount
        return float(weights @ self.cumulants(points) @ preferences)


def members(model: Model) -> list[tuple[Demonstrators, int]]:
    """For each of `model.names`, the demonstrator's group and its index in that group."""
    groups = [Demonstrators(group, task_space_of(model)) for group in DemoWeights.all_of(model)]
    return [(one, k) for one in groups for k in range(len(one.architecture.demonstrators))]


def last_group(model: Model) -> Demonstrators:
    """The group of demonstrators that was learned last. The model must have one."""
    return Demonstrators(DemoWeights.all_of(model)[-1], task_space_of(model))
