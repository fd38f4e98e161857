"""A base's current task and overlay, and the aim that they make from where it is."""

import dataclasses
import math

import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.mapping.obstacle_map import LocalObstacleMap
from zs_robot.kinds.diff_drive.poses import point_at
from zs_robot.kinds.diff_drive.tasks.objectives import (
    Destination,
    DriveFeedbackObjective,
    DriveObjective,
)
from zs_robot.kinds.diff_drive.tasks.reward_layer import RewardLayer
from zs_robot.kinds.diff_drive.tasks.reward_map import RewardMap
from zs_robot.kinds.diff_drive.tasks.window import Window
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.reaching.tasks.protocols import Wanted

_GAIN = 0.02  # of the task's range: what another place must offer to replace the task's own best
_RINGS = np.geomspace(0.05, 4, 20)[:, None] * np.exp(2j * np.pi * np.arange(16) / 16)
_AROUND = np.column_stack([_RINGS.real.ravel(), _RINGS.imag.ravel(), np.zeros(_RINGS.size)])
_MARGIN = 0.1  # m to keep from the edge of a keep-out that holds the goal


class MobileTaskManager:
    """`setpoint` is worked out anew at each `look`."""

    def __init__(self, inference: Inference, obstacle_map: LocalObstacleMap) -> None:
        self.task_id = 0
        self.setpoint: Setpoint | None = None
        self.reward_map, self._inference = RewardMap(obstacle_map), inference
        self.window = Window(inference, self.reward_map, np.zeros(3))
        self.speed = math.inf
        """The most that the task allows."""
        self._pose = np.zeros(3)
        self._drive_objective: DriveObjective | None = None
        self._best: tuple[Destination, np.ndarray] | None = None

    @property
    def explained_variance(self) -> float | None:
        """How much of the reward in the window the model can represent."""
        return self.setpoint.explained_variance(self._inference) if self.setpoint else None

    @property
    def destination(self) -> Destination | None:
        """Where the task wants the base, before the overlay."""
        return self._drive_objective.destination if self._drive_objective else None

    @property
    def wanted(self) -> Wanted | None:
        """The task, if that is a reward of the position with no overlay or map on it."""
        destination, reward_map = self.destination, self.reward_map
        if not destination or destination.goal is not None:
            return None
        plain = reward_map.overlay is None and reward_map.obstacle_map.cost_map is None
        return Wanted(destination.rewards, destination.points[0]) if plain else None

    def look(self, pose: np.ndarray, period: float) -> None:
        """Take in a tick: let the task move on, and see it from `pose`."""
        self._pose = pose
        if self._drive_objective:
            self._drive_objective.advance(pose, self.reward_map.is_free, period)
            self._refresh()

    def advance(self, tool: np.ndarray, lag: float, period: float) -> None:
        """Nothing: `look` has done this."""

    def replace(self, objective: DriveObjective) -> bool:
        """Take a task, and say whether it is another than the current one."""
        if self._drive_objective and objective.same_as(self._drive_objective):
            return False
        self._drive_objective = objective
        self.task_id += 1
        self._refresh()
        return True

    def shift(self, objective: DriveObjective) -> None:
        """Take the current task again, where its frame has now moved it."""
        if self._drive_objective:
            objective.carry_on(self._drive_objective)
            self._drive_objective = objective

    def score(self, tool: np.ndarray, reward: float) -> bool:
        """Take feedback, and say whether it has started a task."""
        if not math.isfinite(reward):
            raise InputError("the feedback is not finite (NaN or infinite)")
        if isinstance(self._drive_objective, DriveFeedbackObjective):
            self._drive_objective.score(self._pose, reward)
            return False
        reach = self.reward_map.obstacle_map.base.reach
        return self.replace(DriveFeedbackObjective(self._inference, reach, self._pose, reward))

    def set_overlay(self, overlay: RewardLayer | None) -> None:
        """Replace the overlay."""
        self.reward_map.overlay, self._best = overlay, None

    def clear(self) -> None:
        """Drop the task. The overlay stays."""
        self._drive_objective = self.setpoint = None

    def _refresh(self) -> None:
        assert self._drive_objective
        destination = self._drive_objective.destination
        if not (self._best and self._best[0] is destination):
            self._best = destination, self._under_overlay(destination)
        points = self._best[1]
        nearest = points[np.linalg.norm(points - point_at(self._pose), axis=1).argmin()]
        self.reward_map.penalties, self.speed = destination.penalties, destination.speed
        self.window = Window(self._inference, self.reward_map, self._pose)
        setpoint = self.window.track(nearest, destination.heading)
        self.setpoint = dataclasses.replace(
            setpoint,
            goal=destination.goal,
            activity=destination.activity,
            on_path=destination.on_path,
            max_speed=destination.max_speed,
            shortfall=destination.shortfall,
            remark=destination.remark,
        )

    def _under_overlay(self, destination: Destination) -> np.ndarray:
        """The best places for the sum of both rewards."""
        overlay, own = self.reward_map.overlay, destination.points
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
