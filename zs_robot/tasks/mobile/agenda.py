"""A base's current task and overlay, and the aim that they make from where it is."""

import dataclasses
import math

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.mobile.poses import point_at
from zs_robot.robots.mobile.vicinity import Vicinity
from zs_robot.tasks.inference import Inference
from zs_robot.tasks.mobile.errands import Destination, Errand, FeedbackErrand
from zs_robot.tasks.mobile.patches import Patches
from zs_robot.tasks.mobile.terrain import Terrain
from zs_robot.tasks.mobile.window import Window
from zs_robot.tasks.objective import Aim
from zs_robot.tasks.protocols import Wanted

_GAIN = 0.02  # of the task's range: what another place must offer to replace the task's own best
_RINGS = np.geomspace(0.05, 4, 20)[:, None] * np.exp(2j * np.pi * np.arange(16) / 16)
_AROUND = np.column_stack([_RINGS.real.ravel(), _RINGS.imag.ravel(), np.zeros(_RINGS.size)])
_MARGIN = 0.1  # m to keep from the edge of a keep-out that holds the goal


class MobileAgenda:
    """`aim` is worked out anew at each `look`."""

    def __init__(self, inference: Inference, vicinity: Vicinity) -> None:
        self.task_id = 0
        self.aim: Aim | None = None
        self.terrain, self._inference = Terrain(vicinity), inference
        self.window = Window(inference, self.terrain, np.zeros(3))
        self.speed = math.inf
        """The most that the task allows."""
        self._pose = np.zeros(3)
        self._errand: Errand | None = None
        self._best: tuple[Destination, np.ndarray] | None = None

    @property
    def explained_variance(self) -> float | None:
        """How much of the reward in the window the model can represent."""
        return self.aim.explained_variance(self._inference) if self.aim else None

    @property
    def destination(self) -> Destination | None:
        """Where the task wants the base, before the overlay."""
        return self._errand.destination if self._errand else None

    @property
    def wanted(self) -> Wanted | None:
        """The task, if that is a reward of the position with no overlay or map on it."""
        destination, terrain = self.destination, self.terrain
        if not destination or destination.goal is not None:
            return None
        plain = terrain.overlay is None and terrain.vicinity.cost_map is None
        return Wanted(destination.rewards, destination.points[0]) if plain else None

    def look(self, pose: np.ndarray, period: float) -> None:
        """Take in a tick: let the task move on, and see it from `pose`."""
        self._pose = pose
        if self._errand:
            self._errand.advance(pose, self.terrain.is_free, period)
            self._refresh()

    def advance(self, tool: np.ndarray, lag: float, period: float) -> None:
        """Nothing: `look` has done this."""

    def replace(self, objective: Errand) -> bool:
        """Take a task, and say whether it is another than the current one."""
        if self._errand and objective.same_as(self._errand):
            return False
        self._errand = objective
        self.task_id += 1
        self._refresh()
        return True

    def shift(self, objective: Errand) -> None:
        """Take the current task again, where its frame has now moved it."""
        if self._errand:
            objective.carry_on(self._errand)
            self._errand = objective

    def score(self, tool: np.ndarray, reward: float) -> bool:
        """Take feedback, and say whether it has started a task."""
        if not math.isfinite(reward):
            raise InputError("the feedback is not finite (NaN or infinite)")
        if isinstance(self._errand, FeedbackErrand):
            self._errand.score(self._pose, reward)
            return False
        reach = self.terrain.vicinity.base.reach
        return self.replace(FeedbackErrand(self._inference, reach, self._pose, reward))

    def set_overlay(self, overlay: Patches | None) -> None:
        """Replace the overlay."""
        self.terrain.overlay, self._best = overlay, None

    def clear(self) -> None:
        """Drop the task. The overlay stays."""
        self._errand = self.aim = None

    def _refresh(self) -> None:
        assert self._errand
        destination = self._errand.destination
        if not (self._best and self._best[0] is destination):
            self._best = destination, self._under_overlay(destination)
        points = self._best[1]
        nearest = points[np.linalg.norm(points - point_at(self._pose), axis=1).argmin()]
        self.terrain.pits, self.speed = destination.pits, destination.speed
        self.window = Window(self._inference, self.terrain, self._pose)
        aim = self.window.aim_at(nearest, destination.heading)
        self.aim = dataclasses.replace(
            aim,
            goal=destination.goal,
            activity=destination.activity,
            on_path=destination.on_path,
            max_speed=destination.max_speed,
            shortfall=destination.shortfall,
            remark=destination.remark,
        )

    def _under_overlay(self, destination: Destination) -> np.ndarray:
        """The best places for the sum of both rewards."""
        overlay, own = self.terrain.overlay, destination.points
        if overlay is None or destination.activity:
            return own

        def reward(points: np.ndarray) -> np.ndarray:
            return destination.rewards(points) + overlay(points)

        own = own[reward(own) >= reward(own).max() - _GAIN]
        others = np.vstack([own[0] + _AROUND, overlay.favourite])
        rewards = reward(others)
        if overlay(own[:1]) < 0:
            nearby = others[:, None] + _MARGIN * _AROUND[:16] / np.linalg.norm(_AROUND[0])
            rewards = np.minimum(rewards, reward(nearby.reshape(-1, 3)).reshape(-1, 16).min(1))
        return others[[rewards.argmax()]] if rewards.max() > reward(own).max() + _GAIN else own
