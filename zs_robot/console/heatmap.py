"""Heat maps of one level: the reward as asked, as understood (B·z), and its value (F·z)."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm import policy
from zs_robot.kinds.arm.control import ArmController
from zs_robot.kinds.arm.evaluation.value_map import value_map
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.poses import point_at, seen_from
from zs_robot.kinds.diff_drive.tasks.encoder import MobileTaskEncoder
from zs_robot.kinds.diff_drive.tasks.samples import destination_of
from zs_robot.reaching.model.networks import Latent, Networks
from zs_robot.reaching.tasks.inference import Inference, goal_reward
from zs_robot.reaching.tasks.paths import Polyline
from zs_robot.reaching.tasks.reward_field import overlay_field, task_field
from zs_robot.reaching.tasks.search import Reward
from zs_robot.reaching.workspace import Workspace
from zs_robot.tasks.task_file import Sendable
from zs_robot.tasks.types import Goal, Overlay, Path, RewardSamples

LAYERS = ("Asked", "Understood", "Value")
_PIXELS = 256
_SAMPLES = {"Asked": 96, "Understood": 48, "Value": 28}  # along each side
_HEADINGS = np.linspace(0, 2 * np.pi, 4, endpoint=False)


class Square(NamedTuple):
    """A level square."""

    centre: np.ndarray
    half: float

    def grid(self, count: int) -> np.ndarray:
        """Points (count², 3), row by row, as x and y rise."""
        x, y = np.meshgrid(*2 * [np.linspace(-self.half, self.half, count)])
        return self.centre + np.column_stack([x.ravel(), y.ravel(), np.zeros(x.size)])


class HeatMap(NamedTuple):
    """Levels from 0 to 1 over a square, with NaN where there are none."""

    square: Square
    levels: np.ndarray

    def image(self, least_opacity: float) -> np.ndarray:
        """RGBA pixels. Low levels let more of the scene through."""
        levels = np.nan_to_num(self.levels)
        pixels = matplotlib.colormaps["magma"](0.12 + 0.86 * levels)
        feathered = ndimage.gaussian_filter(1.0 * np.isfinite(self.levels), 1.0)
        opacity = np.maximum(least_opacity, 0.25 + 0.6 * levels**2)
        pixels[..., 3] = opacity * (2 * feathered - 1).clip(0, 1)
        return (255 * pixels).astype(np.uint8)


class HeatmapRenderer:
    """It works in a process of its own, which is told of each task and overlay just once."""

    def __init__(self, load: Callable[[], Model]) -> None:
        self._load = load  # sending the model itself would hold up the sender until this starts
        self._reward: Reward | None = None
        self._overlay: Reward | None = None

    def __call__(self, method: str, *arguments: Any) -> Any:
        """Call a method by name."""
        return getattr(self, method)(*arguments)

    def take_task(self, task: Sendable | None) -> None:
        """Work out the reward of a task."""
        self._reward = None
        if isinstance(task, RewardSamples) and self._workspace:
            self._reward = task_field(task, self._workspace)
        elif isinstance(task, RewardSamples):
            self._reward = destination_of(task).reward
        elif task:
            points = task.position[None] if isinstance(task, Goal) else _along(task)
            places = KDTree(points if self._workspace else point_at(points))
            self._reward = lambda points: goal_reward(places.query(points)[0], np)

    def take_overlay(self, overlay: Overlay | None) -> None:
        """Work out the rewards that are added to it."""
        self._overlay = None
        if overlay and self._workspace:
            self._overlay = overlay_field(overlay, self._workspace)
        elif overlay:
            self._overlay = MobileTaskEncoder().overlay(overlay)

    def draw(
        self, square: Square, task_vector: np.ndarray | None, pose: np.ndarray | None
    ) -> tuple[dict[str, HeatMap], float]:
        """The maps that are known, and the seconds of CPU that they took.

        A base's task vector is for a disc around its `pose`.
        """
        inference, maps, began = self._inference, {}, time.process_time()
        if self._reward:
            maps["ActiveTask"] = self._map("Asked", square, self._asked)
        if task_vector is not None:
            latent = inference.latent(task_vector[None])
            everywhere = inference.understood(latent.task_vector)
            backward = inference.backward
            weights = task_vector[: backward.dimension]
            if pose is not None:
                square = Square(point_at(pose), self._model.robot.reach)

            def own(points: np.ndarray) -> np.ndarray:
                return (points if pose is None else seen_from(pose, points)).astype(np.float32)

            maps["Understood"] = self._map(
                "Understood", square, lambda p: _scaled(backward(own(p)) @ weights, everywhere)
            )
            maps["Value"] = self._map("Value", square, lambda p: self._values(latent, own(p)))
        return maps, time.process_time() - began

    def _map(self, layer: str, square: Square, levels_at: Reward) -> HeatMap:
        """Sampled coarsely and then smoothed. Points outside stand for the edge near them."""
        count, pixels = _SAMPLES[layer], square.grid(_PIXELS)
        points, inside = square.grid(count), np.full(len(pixels), True)
        if self._workspace:
            points, inside = self._workspace.pull_in(points), self._workspace.contains(pixels)
        elif layer != "Asked":
            offsets = points - square.centre
            excess = (np.linalg.norm(offsets, axis=1, keepdims=True) / square.half).clip(min=1)
            points = square.centre + offsets / excess
            inside = np.linalg.norm(pixels - square.centre, axis=1) <= square.half
        coarse = levels_at(points).reshape(count, count)
        fine = ndimage.zoom(coarse, _PIXELS / count, order=2).clip(0, 1)
        return HeatMap(square, np.where(inside.reshape(fine.shape), fine, np.nan))

    def _asked(self, points: np.ndarray) -> np.ndarray:
        assert self._reward
        rewards = self._reward(points) + (self._overlay(points) if self._overlay else 0)
        return _scaled(rewards, np.append(rewards, [0, 1]))

    def _values(self, latent: Latent, points: np.ndarray) -> np.ndarray:
        if self._workspace:
            values = value_map(self._controller, latent, points.astype(float))
        else:
            poses = np.concatenate([points + np.array([0, 0, turn]) for turn in _HEADINGS])
            values = policy.values(self._networks, poses, latent).reshape(len(_HEADINGS), -1).max(0)
        return _scaled(values, values)

    @cached_property
    def _model(self) -> Model:
        return self._load()

    @cached_property
    def _workspace(self) -> Workspace | None:
        robot = self._model.robot
        return robot.description.workspace if isinstance(robot, Arm) else None

    @cached_property
    def _networks(self) -> Networks:
        return self._model.networks()

    @cached_property
    def _inference(self) -> Inference:
        return Inference(self._networks.backward)

    @cached_property
    def _controller(self) -> ArmController:
        return ArmController(self._model, Settings())


def _scaled(values: np.ndarray, over: np.ndarray) -> np.ndarray:
    return (values - over.min()) / max(float(np.ptp(over)), 1e-30)


def _along(path: Path) -> np.ndarray:
    line = Polyline(path.positions)
    return line.at(np.linspace(0, line.length, 1000))
