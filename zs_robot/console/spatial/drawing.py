"""The sheet on which an operator draws, and the tools that draw paths, rewards and keep-outs."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from zs_robot.console.context import Context
from zs_robot.console.scene import NO_POINTS, Line, disc
from zs_robot.console.spatial.robot import SpatialRobot
from zs_robot.console.toolbox import Tool, Toolbox
from zs_robot.console.widgets import SliderField
from zs_robot.errors import InputError
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Overlay, Path, RewardSamples

_STEP = 0.01  # of the extent, between the points of a stroke
_SHEET_COLOUR = (120, 150, 200)
_BACKGROUND = 1500  # samples of the places that have not been painted
_KEEP_OUT_SPACING = 0.04  # of the robot's reach
_NEIGHBOURS = 4  # samples between which a reward is interpolated


class DrawingTool(Tool, ABC):
    """A tool that takes strokes on the sheet."""

    def __init__(self, context: Context, robot: SpatialRobot) -> None:
        self._context, self._robot = context, robot

    @abstractmethod
    def on_stroke(self, stroke: np.ndarray) -> None:
        """Take a finished stroke (n, 3). A click is a stroke of one point."""

    def trace(self, stroke: np.ndarray) -> np.ndarray:
        """The line (n, 3) to show for a stroke that is being drawn."""
        return stroke


class Sheet:
    """The level disc on which a `DrawingTool` draws. A drag elsewhere turns the camera."""

    def __init__(self, context: Context, robot: SpatialRobot, toolbox: Toolbox) -> None:
        self._context, self._robot, self._toolbox = context, robot, toolbox
        scene = context.server.scene
        self._height = _add_height(context, robot) if "z" in robot.axes else None
        vertices, faces = disc(robot.extent)
        self._surface = scene.add_mesh_simple(
            "/sheet",
            vertices,
            faces,
            color=_SHEET_COLOUR,
            opacity=0.12,
            cast_shadow=False,
            receive_shadow=False,
        )
        Line(scene, "/sheet/rim", _SHEET_COLOUR, 2.0).show(np.vstack([vertices, vertices[:1]]))
        self._surface.on_drag(context.queued(self._on_drag, after_reply=True))
        self._surface.on_click(context.queued(self._on_click, after_reply=True))
        self._stroke_line = Line(scene, "/stroke", (255, 255, 255), 5.0)
        self._stroke: list[np.ndarray] = []
        self._followed = b""

    @property
    def height(self) -> float:
        """The sheet's height in metres."""
        return self._height.slider.value if self._height else 0.0

    def refresh(self) -> None:
        """Place the sheet. Without a drawing tool it moves to each new task's best point."""
        context, best = (
            self._context,
            self._context.subscribers.markers.get("best_points", NO_POINTS),
        )
        if self._height and not self._tool and len(best) and best.tobytes() != self._followed:
            self._followed, slider = best.tobytes(), self._height.slider
            self._height.show(round(float(best[0, 2].clip(slider.min, slider.max)), 2))
        if self._stroke and context.actions.drag.target is not self._surface:
            self._clear_stroke()
        self._surface.visible = self._tool is not None
        self._surface.position = np.array([*self._robot.centre[:2], self.height - 1e-3])

    @property
    def _tool(self) -> DrawingTool | None:
        tool = self._toolbox.selected
        return tool if isinstance(tool, DrawingTool) else None

    def _on_click(self, event: Any) -> None:
        point = self._hit(np.array(event.ray_origin), np.array(event.ray_direction))
        if self._tool and point is not None:
            self._tool.on_stroke(point[None])

    def _on_drag(self, event: Any) -> None:
        eye, step = event.client.camera.position, _STEP * self._robot.extent
        if event.phase == "start":
            self._stroke = [np.array([*event.start_position[:2], self._typed_height()])]
        point = self._hit(eye, event.end_position - eye)
        if not (self._stroke and self._tool):
            return
        if point is not None:
            last = self._stroke[-1]
            count = int(np.linalg.norm(point - last) / step)
            self._stroke.extend(np.linspace(last, point, count + 1)[1:])
        stroke = np.array(self._stroke)
        self._stroke_line.show(self._tool.trace(stroke))
        if event.phase == "end":
            self._clear_stroke()
            self._tool.on_stroke(stroke)

    def _clear_stroke(self) -> None:
        self._stroke = []
        self._stroke_line.show(NO_POINTS)

    def _typed_height(self) -> float:
        return self._height.read() if self._height else 0.0

    def _hit(self, origin: np.ndarray, direction: np.ndarray) -> np.ndarray | None:
        """Where a ray meets the sheet's plane, unless that is far towards the horizon."""
        rise = self._typed_height() - origin[2]
        if direction[2] * rise <= 0:
            return None
        point = origin + direction * rise / direction[2]
        robot = self._robot
        return point if np.linalg.norm(point - robot.centre) < 4 * robot.extent else None


def _add_height(context: Context, robot: SpatialRobot) -> SliderField:
    lowest = float(np.ceil(100 * robot.sample(2000)[:, 2].min()) / 100)
    highest = round(float(robot.centre[2] + 0.9 * robot.extent), 2)
    usual, hint = (
        0.7 * lowest + 0.3 * highest,
        "The level of the sheet that you draw on, and of the heat maps",
    )
    return SliderField(context, "Height (m)", round(usual, 2), (lowest, highest), 0.01, hint)


class PathTool(DrawingTool):
    """The Path tool. Parts of a stroke that are out of reach follow the workspace's edge."""

    hint = "Draw on the sheet. The robot sets off when you let go."

    def on_stroke(self, stroke: np.ndarray) -> None:
        """Send the path. A click is ignored."""
        if len(stroke) > 1:
            self._context.start(TaskFile(Path(self.trace(stroke))))

    def trace(self, stroke: np.ndarray) -> np.ndarray:
        """The stroke, pulled into the workspace."""
        return self._robot.pull_in(stroke)


class RewardTool(DrawingTool):
    """The Reward tool. Each stroke adds a Gaussian ridge to the reward in force.

    No strokes are kept, so a refused or cancelled stroke cannot come back.
    """

    hint = "Paint on the sheet. Strokes add up, and the robot seeks the best place."

    def __init__(self, context: Context, robot: SpatialRobot) -> None:
        super().__init__(context, robot)
        self._size = _add_brush(context, robot)
        self._gain = SliderField(context, "Worth", 1.0, (-1.0, 1.0), 0.1)
        afresh = context.server.gui.add_button("Start afresh", color="gray")
        afresh.on_click(context.queued(lambda _: context.client.cancel()))
        self._unit = 1.0  # the reward that a Worth of 1 adds
        self._painted: tuple[np.ndarray, ...] = ()  # the rewards before and after the last stroke

    def on_stroke(self, stroke: np.ndarray) -> None:
        """Send the samples in force, and more of them near the stroke."""
        context, size, gain = self._context, self._size.read(), self._gain.read()
        if (
            context.subscribers.has_task
            and context.active.missed
            and context.subscribers.status.get("source") != "tour"
        ):
            raise InputError("a stroke would replace a task unknown here: press Start afresh")
        near = np.vstack([stroke[::3], _around(stroke, 2.2 * size, 0.5 * size, self._robot.axes)])
        near = np.unique(near.round(3), axis=0)
        if isinstance(earlier := context.task, RewardSamples) and earlier.positions is not None:
            if not any(np.array_equal(earlier.rewards, known) for known in self._painted):
                self._unit = float(np.ptp(earlier.rewards))
            points, before = _refined(earlier, near)
        else:
            points = np.unique(np.vstack([self._robot.sample(_BACKGROUND).round(3), near]), axis=0)
            self._unit, before, earlier = 1.0, np.zeros(len(points)), None
        ridge = gain * np.exp(-0.5 * (KDTree(stroke).query(points)[0] / size) ** 2)
        reward = RewardSamples(points, before + self._unit * ridge.round(4))
        context.start(TaskFile(reward))
        self._painted = (reward.rewards, earlier.rewards) if earlier else (reward.rewards,)


class KeepOutTool(DrawingTool):
    """The Keep-out tool. Each stroke adds to the overlay in force."""

    hint = (
        "Paint places to stay out of, in every task. In assisted mode the robot goes round "
        "them; in policy mode they only lower the reward."
    )

    def __init__(self, context: Context, robot: SpatialRobot) -> None:
        super().__init__(context, robot)
        self._size = _add_brush(context, robot)
        context.server.gui.add_button("Clear keep-outs", color="gray").on_click(
            context.queued(lambda _: self._send(Overlay(NO_POINTS, [])))
        )

    def on_stroke(self, stroke: np.ndarray) -> None:
        """Make the places within the brush's size as bad as a task's worst."""
        robot, earlier = self._robot, self._context.active.overlay or Overlay(NO_POINTS, [])
        points = _around(stroke, self._size.read(), _KEEP_OUT_SPACING * robot.reach, robot.axes)
        positions = np.concatenate([points.round(3), earlier.positions])
        rewards = np.append(np.full(len(points), -1.0), earlier.rewards)
        positions, first = np.unique(positions, axis=0, return_index=True)
        self._send(Overlay(positions, rewards[first]))

    def _send(self, overlay: Overlay) -> None:
        self._context.client.send(overlay)
        self._context.active.overlay = overlay  # the next stroke may come before its echo


def _add_brush(context: Context, robot: SpatialRobot) -> SliderField:
    lower, usual, upper = (robot.reach * np.array([0.06, 0.15, 0.35])).round(2).tolist()
    return SliderField(context, "Brush (m)", usual, (max(lower, 0.01), upper), 0.01)


def _refined(reward: RewardSamples, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A reward's positions and values, with those at `points` added by inverse distance."""
    ranks = np.arange(min(_NEIGHBOURS, len(reward.rewards))) + 1
    distances, nearest = KDTree(reward.positions).query(points, ranks)
    new = distances[:, 0] > 1e-6
    weights = distances[new] ** -2
    values = (weights * reward.rewards[nearest[new]]).sum(1) / weights.sum(1)
    return np.vstack([reward.positions, points[new]]), np.append(reward.rewards, values)


def _around(stroke: np.ndarray, radius: float, spacing: float, axes: str) -> np.ndarray:
    """The points of a lattice that are within `radius` of a stroke."""
    lower, upper = (stroke.min(0) - radius) // spacing, (stroke.max(0) + radius) // spacing + 1
    steps = [np.arange(lower[i], upper[i]) if axis in axes else [0] for i, axis in enumerate("xyz")]
    lattice = spacing * np.stack(np.meshgrid(*steps), -1).reshape(-1, 3)
    return lattice[KDTree(stroke).query(lattice)[0] <= radius]
