"""Generalised policy improvement over a model's demonstrators and the mode's own guide."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.imitation.demonstrators import Demonstrators
from zs_robot.reaching.tasks.protocols import Wanted
from zs_robot.reaching.tasks.search import Reward

_DECISIONS = 25  # a second, at most
_STILL = 0.02  # of an action
_PATIENCE = 1.0  # s without a gain, at full speed
_GAIN = 0.05  # of the reward's scale, in value
_NEW_TARGET = 0.05  # m


class DemonstratorGPI:
    """Demonstrators lead for as long as they promise more than the guide, and keep that promise.

    Then the guide has the task to itself. So an error in a Ψ can cost time, but not precision.
    """

    def __init__(self, members: Sequence[tuple[Demonstrators, int]], settings: Settings) -> None:
        self._members, self._settings = members, settings
        self.activity = ""
        """What it is busy with. Empty while it does not lead."""
        self.ending: np.ndarray | None = None
        """Where the guide is to finish, if the last step ended an imitation."""
        self._anchor = [math.inf] * 3

    def attend(
        self,
        wanted: Wanted | None,
        imitated: int | None,
        fresh: bool,
        state: np.ndarray,
        path: Callable[[], np.ndarray],
    ) -> None:
        """Take in the task of this tick. `path` gives the points that the guide would pass."""
        if wanted is None:
            self.stand_back()
        elif fresh or math.dist(wanted.best.tolist(), self._anchor) > _NEW_TARGET:
            self._anchor = wanted.best.tolist()
            self.stand_back()
            if imitated is None:
                self._consider(wanted.reward, state, path)
            else:
                self._imitate(*self._members[imitated])

    def stand_back(self) -> None:
        """Leave the task to the guide."""
        self.activity, self.ending = "", None

    def action(self, state: np.ndarray) -> np.ndarray | None:
        """What to do in this tick, as shares of the speeds. None if it no longer leads."""
        if self.activity:
            if self._ticks % max(1, round(self._settings.rate / _DECISIONS)) == 0:
                self._decide(state)
            self._ticks += 1
        return self._action if self.activity else None

    def _imitate(self, group: Demonstrators, agent: int) -> None:
        """Lead by argmax Ψᵏ·wᵏ."""
        name = group.architecture.demonstrators[agent]
        self._lead(f"imitating {name}", group, group.weights["preferences"][agent], agent)

    def _consider(self, reward: Reward, state: np.ndarray, path: Callable[[], np.ndarray]) -> None:
        """Lead by argmax maxₖ Ψᵏ·w, if that beats the guide's `path` by more than w's error.

        Each group of demonstrators has its own Φ and w. The one that promises most is taken.
        """
        offers = []
        for group in (group for group, agent in self._members if agent == 0):
            place = group.places.of(state[None])
            if group.covers(place[0]):
                preferences, misfit = group.fit(reward)
                promise = group.values(place, preferences)[0]
                promise -= misfit / (1 - group.architecture.discount)
                if promise > group.resting_values(place, preferences)[0]:
                    offers.append((promise, group, preferences))
        if offers:
            promise, group, preferences = max(offers, key=lambda offer: offer[0])
            points = path()
            if len(points) == 0 or promise > group.value_of_path(points, preferences):
                self._lead("following the demonstrators", group, preferences, None)

    def _lead(
        self, activity: str, group: Demonstrators, preferences: np.ndarray, agent: int | None
    ) -> None:
        self.activity, self._demonstrators = activity, group
        self._preferences, self._agent = preferences, agent
        self._ticks, self._gained_at, self._best = 0, 0, -math.inf
        self._action: np.ndarray | None = None

    def _decide(self, state: np.ndarray) -> None:
        demonstrators, settings, agent = self._demonstrators, self._settings, self._agent
        values = partial(demonstrators.values, preferences=self._preferences, agent=agent)
        place = demonstrators.places.of(state[None])
        self._action = demonstrators.best_action(state, values, self._preferences, self._action)
        if (value := values(place)[0]) > self._best + _GAIN * np.linalg.norm(self._preferences):
            self._best, self._gained_at = value, self._ticks
        waited = (self._ticks - self._gained_at) / settings.rate * settings.speed_scale
        stuck = np.abs(self._action).max() < _STILL or waited > _PATIENCE + demonstrators.places.lag
        if stuck or not demonstrators.covers(place[0]):
            self.stand_back()
            self.ending = self._ending(place)
        elif agent is None and value <= demonstrators.resting_values(place, self._preferences)[0]:
            self.stand_back()

    def _ending(self, here: np.ndarray) -> np.ndarray | None:
        """None leaves the guide with the inferred reward."""
        demonstrators, agent = self._demonstrators, self._agent
        if agent is None:
            return None
        if self._settings.mode == "assisted":
            return demonstrators.nearest_end(agent, here)
        content = demonstrators.covers(here[0]) and demonstrators.content(agent, here)[0]
        return here[0] if content else None
