"""The scene of a MuJoCo robot, whose floor moves so that the camera follows the robot."""

import time
from collections.abc import Callable
from functools import partial

import mujoco
import numpy as np
from std_msgs.msg import Header
from viser import SceneApi

from zs_robot.console.context import Context
from zs_robot.console.formula_tools import FormulaTool
from zs_robot.console.scene import (
    LEGEND,
    RobotMeshes,
    Solids,
    TaskMarkers,
    Trail,
    add_axes,
    add_floor,
    disc,
)
from zs_robot.console.toolbox import Tool, Toolbox
from zs_robot.console.widgets import add_legend
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.view.panels import FeaturePanel, JoystickTool, examples
from zs_robot.kinds.mujoco.view.pose import PoseEstimator
from zs_robot.ros.messages.frames import Frames, Placement

_CELL, _FLOOR_RADIUS, _LIFT = 0.25, 12.0, 0.005  # m
_SHADOW = (47, 50, 58)  # a toon material has no highlight to brighten it
_CAMERA_LAG = 0.12  # s: the camera does not shake with the gait


class MujocoView:
    """A `View` with a formula box, plots of the features, and for a walking robot a joystick.

    The robot stays near the scene's origin and the world moves under it. Moving the cameras
    instead would fight with an operator who is turning one.
    """

    def __init__(self, context: Context) -> None:
        self._context, scene = context, context.server.scene
        robot = self._robot = context.model.robot_as(MujocoRobot)
        self.pose = PoseEstimator(robot, context.runtime.driver_joints(robot.description))
        self._frames = Frames(robot, context.lookup, context.runtime.prefix)
        tools: dict[str, Callable[[], Tool]] = {
            "Formula": partial(FormulaTool, context, examples(robot))
        }
        if robot.floating and "vx" in robot.feature_names:
            tools["Joystick"] = partial(JoystickTool, context)
        self.toolbox = Toolbox(context, tools)
        with context.server.gui.add_folder("Got and asked"):
            self._features = FeaturePanel(context)

        self._worlds = [scene.add_frame(name, show_axes=False) for name in ("/robot", "/world")]
        self._meshes = RobotMeshes(scene, robot.model)
        standing = robot.standing
        moving = robot.model.geom_bodyid > 0
        places, radii = standing.geom_xpos[moving], robot.model.geom_rbound[moving]
        centre = (places.min(0) + places.max(0)) / 2
        radius = float((np.linalg.norm(places - centre, axis=1) + radii).max())
        self._floor = add_floor(scene, _FLOOR_RADIUS if robot.floating else 2 * radius, _CELL)
        self._floor.section_thickness = 0.0
        self._floor.position = np.array([0, 0, 0 if robot.floating else min(0, centre[2] - radius)])
        add_axes(scene, "/world/axes", "xy", 2 * radius, _LIFT)
        add_legend(context.server.gui, LEGEND, _CELL)
        self._trail = Trail(scene, "/world/trail", 0.1 * radius)
        self._markers = TaskMarkers(context, "/world/task", 0.15 * radius, _LIFT)
        self._obstacles = Solids(scene, "/world/obstacles")
        self._shadows = _Shadows(scene, robot, radius) if robot.floating else None
        self._followed, self._drawn_at = np.zeros(3), -np.inf
        if robot.floating:
            centre[:2] = 0
        camera = context.server.initial_camera
        camera.fov = np.radians(35)
        camera.position, camera.look_at = centre + radius * np.array([2.6, -3.8, 1.5]), centre

    def update(self) -> None:
        """Pose the robot from its latest messages."""
        self.pose.update(self._context.subscribers, time.monotonic())

    def place(self, header: Header) -> Placement:
        """Where the frame of a task's message lies."""
        return self._frames.place(header)

    def refresh(self) -> None:
        """Redraw the robot, and move the floor under it."""
        now = time.monotonic()
        self._meshes.pose(self.pose.data)
        if self._shadows:
            self._shadows.pose(self.pose.data)
            place = np.append(self.pose.data.qpos[:2], 0.0)
            share = -np.expm1((self._drawn_at - now) / _CAMERA_LAG)
            self._followed += share * (place - self._followed)
            self._drawn_at = now
            for frame in self._worlds:
                frame.position = -self._followed.round(4)
            self._floor.position = (-self._followed % _CELL).round(4)
            self._trail.extend(place + np.array([0, 0, _LIFT]))
        self._markers.refresh()
        self._obstacles.show(self._context.client.obstacles.values())
        self.toolbox.refresh()
        self._features.refresh(self.pose.features(now), now)

    def close(self) -> None:
        """End the joystick's publisher."""
        for tool in self.toolbox.tools.values():
            tool.close()


class _Shadows:
    """Dark discs under the base and the feet. Shadow maps would slow a weak browser."""

    def __init__(self, scene: SceneApi, robot: MujocoRobot, radius: float) -> None:
        self._feet = robot.foot_ids
        rim, faces = disc(radius)
        sizes = [(0.75, 0.3, 0), *[(0.07, 0.07, 0)] * len(self._feet)]
        self._discs = [
            scene.add_mesh_simple(
                f"/world/shadows/{index}", rim * size, faces, color=_SHADOW, material="toon3"
            )
            for index, size in enumerate(sizes)
        ]

    def pose(self, data: mujoco.MjData) -> None:
        places = [data.qpos[:2], *data.geom_xpos[self._feet, :2]]
        for shadow, place in zip(self._discs, places, strict=True):
            shadow.position = np.append(place.round(4), _LIFT / 2)
        w, z = data.qpos[[3, 6]]
        half_yaw = np.arctan2(z, w)
        self._discs[0].wxyz = np.round([np.cos(half_yaw), 0, 0, np.sin(half_yaw)], 4)
