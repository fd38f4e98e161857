"""Generalised policy improvement over a model's demonstrators and the mode's own policy."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.imitation.demonstrators import Demonstrators
from zs_robot.reaching.tasks.objective import PositionReward
from zs_robot.reaching.tasks.search import Reward

_DECISION_RATE = 25  # Hz, at most
_STILL = 0.02  # of the speed limits: a smaller action counts as standing still
_STALL_TIME = 1.0  # s without a gain, at full speed
_GAIN = 0.05  # of the reward's scale, in value
_NEW_TARGET = 0.05  # m that the best point must move for GPI to be reconsidered


class DemonstratorGPI:
    """Follows the demonstrators while their value beats the policy's, and keeps rising.

    The policy then finishes the task, so an error in a Ψ can cost time but not precision.
    """

    def __init__(self, members: Sequence[tuple[Demonstrators, int]], settings: Settings) -> None:
        self._members, self._settings = members, settings
        self.activity = ""
        """The status's `detail` while the demonstrators are in control, and else empty."""
        self.ending: np.ndarray | None = None
        """The point at which the policy is to finish, if the last step ended an imitation."""
        self._anchor = [math.inf] * 3

    def track(
        self,
        task: PositionReward | None,
        imitated: int | None,
        fresh: bool,
        state: np.ndarray,
        path: Callable[[], np.ndarray],
    ) -> None:
        """Take this tick's task. `path` predicts the points that the policy would pass."""
        if task is None:
            self.hand_over()
        elif fresh or math.dist(task.best.tolist(), self._anchor) > _NEW_TARGET:
            self._anchor = task.best.tolist()
            self.hand_over()
            if imitated is None:
                self._consider(task.reward, state, path)
            else:
                self._imitate(*self._members[imitated])

    def hand_over(self) -> None:
        """Leave the task to the policy."""
        self.activity, self.ending = "", None

    def action(self, state: np.ndarray) -> np.ndarray | None:
        """This tick's action, as shares of the speed limits. None if the policy is in control."""
        if self.activity:
            if self._ticks % max(1, round(self._settings.rate / _DECISION_RATE)) == 0:
                self._decide(state)
            self._ticks += 1
        return self._action if self.activity else None

    def _imitate(self, group: Demonstrators, agent: int) -> None:
        """Take control, with the action argmax Ψᵏ·wᵏ."""
        name = group.architecture.demonstrators[agent]
        self._take_control(f"imitating {name}", group, group.weights["preferences"][agent], agent)

    def _consider(self, reward: Reward, state: np.ndarray, path: Callable[[], np.ndarray]) -> None:
        """Take control with argmax maxₖ Ψᵏ·w, if it beats the policy by more than w's error.

        Each group of demonstrators has its own Φ and w. The group of highest value is used.
        """
        candidates = []
        for group in (group for group, agent in self._members if agent == 0):
            position = group.task_space.of(state[None])
            if group.covers(position[0]):
                preferences, residual = group.fit(reward)
                value = group.values(position, preferences)[0]
                value -= residual / (1 - group.architecture.discount)
                if value > group.resting_values(position, preferences)[0]:
                    candidates.append((value, group, preferences))
        if candidates:
            value, group, preferences = max(candidates, key=lambda candidate: candidate[0])
            points = path()
            if len(points) == 0 or value > group.value_of_path(points, preferences):
                self._take_control("following the demonstrators", group, preferences, None)

    def _take_control(
        self, activity: str, group: Demonstrators, preferences: np.ndarray, agent: int | None
    ) -> None:
        self.activity, self._demonstrators = activity, group
        self._preferences, self._agent = preferences, agent
        self._ticks, self._gained_at, self._best = 0, 0, -math.inf
        self._action: np.ndarray | None = None

    def _decide(self, state: np.ndarray) -> None:
        demonstrators, settings, agent = self._demonstrators, self._settings, self._agent
        values = partial(demonstrators.values, preferences=self._preferences, agent=agent)
        position = demonstrators.task_space.of(state[None])
        self._action = demonstrators.best_action(state, values, self._preferences, self._action)
        if (value := values(position)[0]) > self._best + _GAIN * np.linalg.norm(self._preferences):
            self._best, self._gained_at = value, self._ticks
        waited = (self._ticks - self._gained_at) / settings.rate * settings.speed_scale
        stuck = (
            np.abs(self._action).max() < _STILL
            or waited > _STALL_TIME + demonstrators.task_space.lag
        )
        if stuck or not demonstrators.covers(position[0]):
            self.hand_over()
            self.ending = self._ending(position)
        elif (
            agent is None and value <= demonstrators.resting_values(position, self._preferences)[0]
        ):
            self.hand_over()

    def _ending(self, here: np.ndarray) -> np.ndarray | None:
        """The point at which to finish. With None the policy maximises the inferred reward."""
        demonstrators, agent = self._demonstrators, self._agent
        if agent is None:
            return None
        if self._settings.mode == "assisted":
            return demonstrators.nearest_end(agent, here)
        is_good_end = demonstrators.covers(here[0]) and demonstrators.is_good_end(agent, here)[0]
        return here[0] if is_good_end else None
