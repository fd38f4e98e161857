"""The scene of a robot that seeks places, with the tools and heat maps that go with it."""

from functools import partial
from typing import ClassVar

import numpy as np
from std_msgs.msg import Header

from zs_robot.console.context import Context
from zs_robot.console.formula_tools import ConstraintTool, FormulaTool
from zs_robot.console.scene import (
    GREY,
    LEGEND,
    NO_POINTS,
    RED,
    Cameras,
    Colour,
    Dots,
    Line,
    RobotMeshes,
    TaskMarkers,
    Trail,
    add_axes,
    add_floor,
)
from zs_robot.console.spatial.drawing import KeepOutTool, PathTool, RewardTool, Sheet
from zs_robot.console.spatial.heatmaps import HeatmapPanel, HeatmapRenderer
from zs_robot.console.spatial.robot import SpatialRobot
from zs_robot.console.spatial.tools import FeedbackTool, GoalTool, ObstacleTool
from zs_robot.console.toolbox import Toolbox
from zs_robot.console.widgets import add_legend
from zs_robot.ros.messages.frames import Placement

_TRAIL_SPACING = 0.008  # of the extent
_MAX_AXIS = 1.0  # m; a longer one's label would be out of view


class SpatialView:
    """A `View` of the robot, its trail, its task and its predicted path."""

    legend: ClassVar[dict[str, Colour]] = LEGEND | {"Keep-out": RED}

    def __init__(self, context: Context, robot: SpatialRobot, renderer: HeatmapRenderer) -> None:
        self._context, self.robot, scene = context, robot, context.server.scene
        rewards, constraints = robot.examples()
        self.toolbox = Toolbox(
            context,
            {
                "Goal": partial(GoalTool, context, robot),
                "Path": partial(PathTool, context, robot),
                "Reward": partial(RewardTool, context, robot),
                "Keep-out": partial(KeepOutTool, context, robot),
                "Obstacle": partial(ObstacleTool, context, robot),
                "Feedback": partial(FeedbackTool, context),
                "Formula": partial(FormulaTool, context, rewards),
                "Constraint": partial(ConstraintTool, context, constraints),
            },
        )
        self.sheet = Sheet(context, robot, self.toolbox)
        with context.server.gui.add_folder("Heat maps"):
            self._heatmaps = HeatmapPanel(context, robot, self.sheet, renderer)
        self._meshes = RobotMeshes(scene, robot.model)
        layout = robot.layout
        self._floor = add_floor(scene, layout.floor * robot.extent, layout.cell)
        self._lift = np.array([0, 0, layout.lift])
        add_axes(scene, "/axes", robot.axes, min(robot.reach, _MAX_AXIS), layout.lift)
        add_legend(context.server.gui, self.legend, layout.cell, "Heat map: brighter is better")
        self._trail = Trail(scene, "/trail", _TRAIL_SPACING * robot.extent)
        self._plumb_line = Line(scene, "/plumb_line", GREY, 1.0)
        self._markers = TaskMarkers(context, "/task", 0.03 * robot.reach, self._lift[2])
        self._keep_outs = Dots(scene, "/keep_outs", RED, 0.009 * robot.reach)
        self._cameras = Cameras(context, robot.extent * np.array(layout.camera), robot.centre)

    def update(self) -> None:
        """Pose the robot from its latest messages."""
        self.robot.update(self._context.subscribers)

    def place(self, header: Header) -> Placement:
        """Where the frame of a task's message lies."""
        return self.robot.frames.place(header)

    def refresh(self) -> None:
        """Redraw what has changed."""
        robot = self.robot
        self._cameras.aim(robot.centre)
        self._floor.position = np.append(robot.centre[:2], robot.ground - robot.extent / 500)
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
