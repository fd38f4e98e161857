"""A robot's demonstrators: their stored weights, inferred rewards and values for any reward."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from zs_robot.arrays import NUMPY
from zs_robot.fb.gpi import improved_values
from zs_robot.fb.model_folder import Model, StoredWeights
from zs_robot.imitation.kind import task_space_of
from zs_robot.imitation.networks import PositionNetworks, PsiPhiArchitecture
from zs_robot.reaching.task_space import TaskSpace, Values
from zs_robot.schema import validate

_MIN_GOOD = 0.7  # the inferred reward from which the end of a track can count as good
_MAX_PASSING = 0.9  # the cap on the inferred reward of a position that was only passed through
_EFFORT = 0.015  # the cost of a squared action, per unit of ‖w‖
_RIDGE = 1e-3  # so that a cumulant which hardly varies, and whose Ψ is noise, gets no weight


@dataclass(frozen=True)
class DemoWeights:
    """The weights of a group of demonstrators that were learned together, and so share one Φ.

    Besides the layers of `PositionNetworks`, they hold sampled positions: `references` (m, 3) of
    the region, `visited` (demonstrators, m, 3) of the tracks, and `ends` (demonstrators, k, 3) of
    the tracks' ends.
    """

    architecture: PsiPhiArchitecture
    weights: dict[str, np.ndarray]

    @classmethod
    def all_of(cls, model: Model) -> list["DemoWeights"]:
        """Each of a model's groups, oldest first."""
        source = f"the demonstrators of {model.identity}"
        return [
            cls(validate(PsiPhiArchitecture, architecture, source), weights)
            for weights, architecture in model.demo_weights
        ]

    def without(self, names: Collection[str]) -> "DemoWeights":
        """The group less these demonstrators, in any letter case. The others are unchanged."""
        old, dropped = self.architecture, {name.casefold() for name in names}
        kept = [k for k, name in enumerate(old.demonstrators) if name.casefold() not in dropped]
        agents = np.array(kept + [old.agents - 1] * old.ego, int)
        weights = self.weights | {name: self.weights[name][kept] for name in ("visited", "ends")}
        layers = f"successors.{len(old.hidden)}", "heads.0"  # each agent has a block of their rows
        for name in ("preferences", *(f"{a}.{b}" for a in layers for b in ("weight", "bias"))):
            shape = weights[name].shape[1:]
            weights[name] = weights[name].reshape(old.agents, -1)[agents].reshape(-1, *shape)
        remaining = tuple(old.demonstrators[k] for k in kept)
        return DemoWeights(old.model_copy(update={"demonstrators": remaining}), weights)

    def stored(self) -> StoredWeights:
        """The group as a `Model` holds it."""
        return StoredWeights(self.weights, self.architecture.model_dump())


class Demonstrators:
    """The rewards and values of a group of demonstrators, on NumPy.

    A value is that of arriving at a position. `agent` is a demonstrator's index in the group, and
    `preferences` (d,) is a w, whose reward is Φ·w.
    """

    def __init__(self, demo_weights: DemoWeights, task_space: TaskSpace) -> None:
        self.architecture, self.weights = demo_weights.architecture, demo_weights.weights
        self.task_space = task_space
        self._networks = PositionNetworks(
            task_space.dimensions, self.architecture, self.weights, NUMPY
        )

    def cumulants(self, points: np.ndarray) -> np.ndarray:
        """Φ (n, d) at points (n, 3)."""
        return self._networks.cumulants_at(points.astype(np.float32))

    def rewards(self, agent: int, points: np.ndarray) -> np.ndarray:
        """A demonstrator's inferred reward (n,): 0 on average, and 1 at its best track end."""

        def raw(points: np.ndarray) -> np.ndarray:
            return self.cumulants(points) @ self.weights["preferences"][agent]

        mean = raw(self.weights["references"]).mean()
        return (raw(points) - mean) / max(raw(self.weights["ends"][agent]).max() - mean, 1e-6)

    def samples(self, agent: int) -> tuple[np.ndarray, np.ndarray]:
        """The points (n, 3) that a demonstrator visited, and its inferred reward at each.

        Elsewhere the reward is only a guess. A point that was only passed through is never the
        best.
        """
        ends, visited = self.weights["ends"][agent], self.weights["visited"][agent]
        rewards = [self.rewards(agent, ends), self.rewards(agent, visited).clip(max=_MAX_PASSING)]
        return np.vstack([ends, visited]), np.concatenate(rewards)

    def is_good_end(self, agent: int, points: np.ndarray) -> np.ndarray:
        """Whether each point is about as rewarding as most of the demonstrator's track ends."""
        ends = self.rewards(agent, self.weights["ends"][agent])
        good = np.clip(np.percentile(ends, 10), min(_MIN_GOOD, ends.max()), None) - 0.03
        return self.rewards(agent, points) >= good

    def nearest_end(self, agent: int, point: np.ndarray) -> np.ndarray:
        """Of a demonstrator's track ends with a good reward, the nearest to a point."""
        ends = self.weights["ends"][agent]
        good = ends[self.is_good_end(agent, ends)]
        return good[np.linalg.norm(good - point, axis=1).argmin()]

    def covers(self, position: np.ndarray) -> bool:
        """Whether a position is in the region that was learned."""
        lower, upper = self.weights["region"]
        return bool(((lower <= position) & (position <= upper)).all())

    def fit(self, reward: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, float]:
        """The least-squares w for a reward function, and the RMS of the residual."""
        references = self.weights["references"]
        cumulants, rewards = self.cumulants(references), reward(references.astype(float))
        gram = cumulants.T @ cumulants / len(rewards) + _RIDGE * np.eye(cumulants.shape[1])
        preferences = np.linalg.solve(gram, rewards @ cumulants / len(rewards))
        return preferences.astype(np.float32), float(np.std(rewards - cumulants @ preferences))

    def values(
        self, positions: np.ndarray, preferences: np.ndarray, agent: int | None = None
    ) -> np.ndarray:
        """Q = Ψ·w (n,) of one agent; or, by GPI, the maximum over all."""
        pairs = self._networks.at(positions.astype(np.float32))[None]
        return improved_values(pairs if agent is None else pairs[:, [agent]], preferences[None])[0]

    def best_action(
        self,
        state: np.ndarray,
        values: Values,
        preferences: np.ndarray,
        guess: np.ndarray | None = None,
    ) -> np.ndarray:
        """The action that maximises `values`, less an effort that scales with the preferences."""
        effort = _EFFORT * float(np.linalg.norm(preferences))
        return self.task_space.best_action(state, values, effort, guess)

    def resting_values(self, positions: np.ndarray, preferences: np.ndarray) -> np.ndarray:
        """The values (n,) of staying at each position for ever: Φ·w / (1 − γ)."""
        return self.cumulants(positions) @ preferences / (1 - self.architecture.discount)

    def value_of_path(self, points: np.ndarray, preferences: np.ndarray) -> float:
        """The return of passing points (n, 3), a period apart, and then staying at the last."""
        points = points[:: self.task_space.periods]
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
