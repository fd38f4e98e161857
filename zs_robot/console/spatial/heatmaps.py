"""Heat maps of one level: the reward as asked, as understood (B·z), and its value (F·z)."""

import base64
import contextlib
import io
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

from zs_robot.console.context import Context
from zs_robot.console.spatial.drawing import Sheet
from zs_robot.console.spatial.robot import SpatialRobot
from zs_robot.console.widgets import paragraph
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.reaching.model.networks import Latent, Networks
from zs_robot.reaching.tasks.inference import Inference, goal_reward
from zs_robot.reaching.tasks.search import Reward
from zs_robot.robots.poses import Polyline
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.task_file import Sendable
from zs_robot.tasks.types import Goal, Overlay, Path, RewardSamples
from zs_robot.workers import Workers

LAYERS = ("Asked", "Understood", "Value")
_PIXELS = 256
_SAMPLES = {"Asked": 96, "Understood": 48, "Value": 28}  # along each side
_NICENESS = 10
_PAUSE = 4  # times as long as the last maps took, so they use a fifth of a core at most
_CAPTIONS = {
    "Asked": "<b>Asked</b><br>the reward that was sent",
    "Understood": "<b>Understood</b><br>as the model has it (B·z)",
    "Value": "<b>Value</b><br>the reward to come (F·z)",
}
_DIRECTIONS = {0: "x is to the right and y is up", -1: "x is down and y is to the right"}


class Square(NamedTuple):
    """A horizontal square: its centre (3,) and half its side, in metres."""

    centre: np.ndarray
    half: float

    def grid(self, count: int) -> np.ndarray:
        """Points (count², 3), row by row, as x and y rise."""
        x, y = np.meshgrid(*2 * [np.linspace(-self.half, self.half, count)])
        return self.centre + np.column_stack([x.ravel(), y.ravel(), np.zeros(x.size)])


class Domain(NamedTuple):
    """The part of a square on which a map is defined."""

    square: Square
    contains: Callable[[np.ndarray], np.ndarray] = lambda points: np.full(len(points), True)
    pull_in: Callable[[np.ndarray], np.ndarray] = lambda points: points
    """Moves the points outside it to its edge."""
    to_model: Callable[[np.ndarray], np.ndarray] = lambda points: points
    """Expresses points in the frame of B's inputs."""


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


class HeatmapRenderer(ABC):
    """The renderer of the maps. It lives in a worker process, which is sent each task once."""

    def __init__(self, load: Callable[[], Model]) -> None:
        self._load = load  # sending the model itself would block until the worker starts
        self._reward: Reward | None = None
        self._overlay: Reward | None = None

    def __call__(self, method: str, *arguments: Any) -> Any:
        """Call a method by name."""
        return getattr(self, method)(*arguments)

    def set_task(self, task: Sendable | None) -> None:
        """Take the task whose reward is to be drawn."""
        self._reward = None
        if isinstance(task, RewardSamples) and task.positions is not None:
            self._reward = self._samples_reward(task)
        elif isinstance(task, Formula):
            self._reward = partial(self._formula_reward, task)
        elif isinstance(task, Goal | Path):
            points = task.position[None] if isinstance(task, Goal) else _along(task)
            tree = KDTree(self._task_points(points))
            self._reward = lambda points: goal_reward(tree.query(points)[0], np)

    def set_overlay(self, overlay: Overlay | None) -> None:
        """Take the overlay that is added to the task's reward."""
        self._overlay = self._overlay_reward(overlay) if overlay else None

    def draw(
        self,
        square: Square,
        task_vector: np.ndarray | None,
        position: np.ndarray,
        quaternion: np.ndarray,
    ) -> tuple[dict[str, HeatMap], float]:
        """The maps that can be drawn, and the seconds of CPU that they took.

        `position` and `quaternion` are the robot's.
        """
        inference, maps, began = self._inference, {}, time.process_time()
        if self._reward:
            with contextlib.suppress(InputError):  # a formula that cannot be drawn on this level
                maps["Asked"] = _render("Asked", self._reward_domain(square), self._asked)
        if task_vector is not None:
            latent, backward = inference.latent(task_vector[None]), inference.backward
            everywhere = inference.reconstruct(latent.task_vector)
            weights = task_vector[: backward.dimension]
            domain = self._model_domain(square, position, quaternion)

            def understood(points: np.ndarray) -> np.ndarray:
                return _scaled(backward(points.astype(np.float32)) @ weights, everywhere)

            def value(points: np.ndarray) -> np.ndarray:
                values = self._values(latent, points)
                return _scaled(values, values)

            maps["Understood"] = _render("Understood", domain, understood)
            maps["Value"] = _render("Value", domain, value)
        return maps, time.process_time() - began

    @abstractmethod
    def _samples_reward(self, samples: RewardSamples) -> Reward | None:
        """The reward that the runtime interpolates from samples."""

    @abstractmethod
    def _overlay_reward(self, overlay: Overlay) -> Reward | None:
        """The reward that the runtime interpolates from an overlay."""

    @abstractmethod
    def _values(self, latent: Latent, points: np.ndarray) -> np.ndarray:
        """F·z (n,) at points (n, 3) in the frame of B's inputs."""

    def _task_points(self, points: np.ndarray) -> np.ndarray:
        """A goal's or a path's points, as the runtime takes them."""
        return points

    def _reward_domain(self, square: Square) -> Domain:
        """Where the task's reward is drawn."""
        return Domain(square)

    def _model_domain(self, square: Square, position: np.ndarray, quaternion: np.ndarray) -> Domain:
        """Where B·z and F·z are drawn."""
        return self._reward_domain(square)

    def _formula_reward(self, formula: Formula, points: np.ndarray) -> np.ndarray:
        """A formula, scaled to its range. Raises InputError if it is of more than the position."""
        names = [one.name for one in self._model.robot.features if one.name in ("x", "y", "z")]
        rewards = formula.bind(names)(dict(zip(names, points.T, strict=False)))
        return _scaled(rewards, rewards)

    def _asked(self, points: np.ndarray) -> np.ndarray:
        assert self._reward
        rewards = self._reward(points) + (self._overlay(points) if self._overlay else 0)
        return _scaled(rewards, np.append(rewards, [0, 1]))

    @cached_property
    def _model(self) -> Model:
        return self._load()

    @cached_property
    def _networks(self) -> Networks:
        return self._model.networks()

    @cached_property
    def _inference(self) -> Inference:
        return Inference(self._networks.backward)


class HeatmapPanel:
    """All three maps in the panel, and one in the scene. A low-priority process renders them."""

    def __init__(
        self, context: Context, robot: SpatialRobot, sheet: Sheet, renderer: HeatmapRenderer
    ) -> None:
        self._robot = robot
        self._context, self._sheet, gui = context, sheet, context.server.gui
        self._worker = Workers(renderer, 1, _NICENESS)
        self._pictures, self._note = gui.add_html(""), gui.add_html("")
        self._layer = gui.add_dropdown(
            "In the scene", (*LAYERS, "None"), initial_value="Understood"
        )
        self._layer.on_update(context.queued(lambda _: self._show()))
        self._image = context.server.scene.add_image(
            "/heat", np.zeros((2, 2, 4), np.uint8), 1, 1, cast_shadow=False, receive_shadow=False
        )
        self._maps: dict[str, HeatMap] = {}
        self._job: Future[tuple[dict[str, HeatMap], float]] | None = None
        self._sent: dict[str, object] = {}
        self._drawn: object = None
        self._due, self._started = 0.0, False
        self._show()

    def refresh(self) -> None:
        """Collect the last maps, and request new ones if they would differ."""
        subscribers = self._context.subscribers
        if not self._started:
            self._started = True
            self._worker.start()
        if self._job and self._job.done():
            job, self._job = self._job, None
            self._maps, seconds = job.result()
            self._due = time.monotonic() + _PAUSE * seconds
            self._show()
        if not self._job and self._maps and not subscribers.has_task:
            self._maps, self._drawn = {}, None
            self._show()
        if not self._job and subscribers.has_task and time.monotonic() >= self._due:
            self._submit()
        self._note.content = paragraph(subscribers.fit_text)

    def close(self) -> None:
        """End the worker."""
        self._worker.close()

    def _submit(self) -> None:
        robot, subscribers, active = self._robot, self._context.subscribers, self._context.active
        square = Square(np.array([*robot.centre[:2], self._sheet.height]), robot.extent)
        vector = (
            subscribers.task_vector
            if subscribers.identity == self._context.model.identity
            else None
        )
        changes = {"set_task": active.task, "set_overlay": active.overlay}
        inputs = (changes, square.centre.tolist(), None if vector is None else vector.tobytes())
        if inputs != self._drawn:
            for method, value in changes.items():
                if value is not self._sent.get(method):
                    self._worker.submit(method, value)
            self._sent, self._drawn = dict(changes), inputs
            self._job = self._worker.submit("draw", square, vector, robot.point, robot.orientation)

    def _show(self) -> None:
        ahead, left, _ = self._robot.layout.camera
        turns = -1 if ahead > -left else 0  # the camera looks along -x, or along y
        figures = "".join(_figure(layer, self._maps.get(layer), turns) for layer in LAYERS)
        self._pictures.content = f'<div class="maps">{figures}</div>' + paragraph(
            f"Seen from above: {_DIRECTIONS[turns]}. Brighter is better."
        )
        shown, centre = self._maps.get(self._layer.value), self._robot.centre[:2]
        if shown is None or math.dist(shown.square.centre[:2], centre) > self._robot.extent:
            self._image.visible = False
        else:
            # Transparent things are drawn in the order of their centres' depths. Off the floor's
            # centre, the image could come first and cut a black square out of the floor.
            pixel = 2 * shown.square.half / _PIXELS
            shifts = np.round(2 * (shown.square.centre[:2] - centre) / pixel).astype(int)
            margins = [(max(n, 0), max(-n, 0)) for n in shifts[::-1]]
            image = np.pad(shown.image(0.0), [*margins, (0, 0)])
            self._image.image = image
            self._image.position = np.append(centre, shown.square.centre[2])
            self._image.render_height, self._image.render_width = pixel * np.array(image.shape[:2])
            self._image.visible = True


def _figure(layer: str, heat: HeatMap | None, turns: int) -> str:
    """A map's markup, seen from above and rotated by quarter `turns` to match the camera."""
    picture = "<div></div>"
    if heat:
        file = io.BytesIO()
        Image.fromarray(np.rot90(heat.image(1.0)[::-1], turns)).save(file, "png", compress_level=1)
        source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
        picture = f'<img alt="{layer}" src="{source}">'
    return f"<figure>{picture}<figcaption>{_CAPTIONS[layer]}</figcaption></figure>"


def _render(layer: str, domain: Domain, levels_at: Reward) -> HeatMap:
    """A map that is sampled coarsely and then interpolated."""
    square, count = domain.square, _SAMPLES[layer]
    coarse = levels_at(domain.to_model(domain.pull_in(square.grid(count)))).reshape(count, count)
    fine = ndimage.zoom(coarse, _PIXELS / count, order=2).clip(0, 1)
    inside = domain.contains(square.grid(_PIXELS)).reshape(fine.shape)
    return HeatMap(square, np.where(inside, fine, np.nan))


def _scaled(values: np.ndarray, over: np.ndarray) -> np.ndarray:
    return (values - over.min()) / max(float(np.ptp(over)), 1e-30)


def _along(path: Path) -> np.ndarray:
    line = Polyline(path.positions)
    return line.at(np.linspace(0, line.length, 1000))
