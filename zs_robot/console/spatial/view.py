"""The scene of a robot that seeks places, with the tools and heat maps that go with it."""

from functools import partial
from typing import Any

import numpy as np
from std_msgs.msg import Header

from zs_robot.console.context import Context
from zs_robot.console.scene import (
    GREY,
    NO_POINTS,
    RED,
    Dots,
    Line,
    RobotMeshes,
    TaskMarkers,
    Trail,
    add_floor,
)
from zs_robot.console.spatial.drawing import KeepOutTool, PathTool, RewardTool, Sheet
from zs_robot.console.spatial.heatmaps import HeatmapPanel, HeatmapRenderer
from zs_robot.console.spatial.robot import SpatialRobot
from zs_robot.console.spatial.tools import FeedbackTool, GoalTool, ObstacleTool
from zs_robot.console.toolbox import FormulaTool, Toolbox
from zs_robot.ros.messages.frames import Placement

_TRAIL_SPACING = 0.008  # of the extent


class SpatialView:
    """A `View` of the robot, its trail, its task and its predicted path."""

    def __init__(self, context: Context, robot: SpatialRobot, renderer: HeatmapRenderer) -> None:
        self._context, self.robot, scene = context, robot, context.server.scene
        self.toolbox = Toolbox(
            context,
            {
                "Goal": partial(GoalTool, context, robot),
                "Path": partial(PathTool, context, robot),
                "Reward": partial(RewardTool, context, robot),
                "Keep-out": partial(KeepOutTool, context, robot),
                "Obstacle": partial(ObstacleTool, context, robot),
                "Feedback": partial(FeedbackTool, context),
                "Formula": partial(FormulaTool, context, _examples(robot)),
            },
        )
        self.sheet = Sheet(context, robot, self.toolbox)
        with context.server.gui.add_folder("Heat maps"):
            self._heatmaps = HeatmapPanel(context, robot, self.sheet, renderer)
        self._meshes = RobotMeshes(scene, robot.model)
        cell = 0.5 if robot.flat else 0.1 if robot.extent > 0.5 else 0.05
        self._floor = add_floor(scene, (8 if robot.flat else 1.05) * robot.extent, cell)
        self._lift = np.array([0, 0, 0.02 * robot.flat])  # clear of the floor
        self._trail = Trail(scene, "/trail", _TRAIL_SPACING * robot.extent)
        self._plumb_line = Line(scene, "/plumb_line", GREY, 1.0)
        self._markers = TaskMarkers(context, "/task", 0.03 * robot.reach, self._lift[2])
        self._keep_outs = Dots(scene, "/keep_outs", RED, 0.009 * robot.reach)
        self._framings: dict[int, tuple[float, ...]] = {}
        self._place_camera(context.server.initial_camera, distance=1.0)

    def update(self) -> None:
        """Pose the robot from its latest messages."""
        self.robot.update(self._context.subscribers)

    def place(self, header: Header) -> Placement:
        """Where the frame of a task's message lies."""
        return self.robot.frames.place(header)

    def refresh(self) -> None:
        """Redraw what has changed."""
        robot = self.robot
        if self._context.actions.drag.target is None:  # or else the pointer would jump
            self._place_cameras()
        self._floor.position = np.append(
            robot.centre[:2].round(), robot.ground - robot.extent / 500
        )
        self._meshes.pose(robot.data)
        self._plumb_line.show(np.array([robot.point, [*robot.point[:2], robot.ground]]).round(3))
        if robot.has_state:
            self._trail.extend(robot.point + self._lift)
        overlay = self._context.active.overlay
        keep_outs = overlay.positions[overlay.rewards < 0] if overlay else NO_POINTS
        self._keep_outs.show(keep_outs + self._lift)
        for part in (self._markers, self.toolbox, self.sheet, self._heatmaps):
            part.refresh()

    def close(self) -> None:
        """End the heat maps' process."""
        self._heatmaps.close()

    def _place_cameras(self) -> None:
        """Set a page's camera when the page opens or is resized, or the shown space moves."""
        earlier, self._framings = self._framings, {}
        for client_id, client in self._context.server.get_clients().items():
            tallness = client.camera.image_height / max(client.camera.image_width, 1)
            distance = round(min(max(1.1 * tallness, 1), 3), 1)
            self._framings[client_id] = (distance, *self.robot.centre)
            if self._framings[client_id] != earlier.get(client_id):
                self._place_camera(client.camera, distance)

    def _place_camera(self, camera: Any, distance: float) -> None:
        """Aim a camera at the shown space, which at a `distance` of 1 fits a wide window."""
        robot = self.robot
        away = np.array([-0.25, -1.45, 1.75] if robot.flat else [2.0, -1.0, 1.35])
        camera.fov = np.radians(45)
        camera.position = robot.centre + robot.extent * away * distance
        camera.look_at = robot.centre + robot.extent * np.array([0, 0, 0 if robot.flat else 0.05])


def _examples(robot: SpatialRobot) -> dict[str, str]:
    """Formulas that suit the robot's size, by title."""
    place = robot.pull_in(robot.centre + robot.reach * np.array([0.5, 0.35, 0.25]))
    x, y, z, width = (f"{value:.2g}" for value in (*place, 0.3 * robot.reach))
    point = f"{x}, {y}" if robot.flat else f"{x}, {y}, {z}"
    examples = {
        "Go to a point": f"-distance({point})",
        "Keep a distance from it": f"near(distance({point}), {width}, {width})",
        "Either side": f"near(x, {x}, {width}) * near(abs(y), {y}, {width})",
    }
    return examples if robot.flat else examples | {"High, on the left": "z + y"}
