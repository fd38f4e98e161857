"""A tabletop robot in the console: the arm, the tracked object, and the object's goal."""

import time
from functools import partial
from typing import Any

import mujoco
import numpy as np
from geometry_msgs.msg import PoseStamped
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header

from zs_robot.console.context import Context
from zs_robot.console.formula_tools import ConstraintTool, FormulaTool
from zs_robot.console.page import View
from zs_robot.console.scene import (
    GREEN,
    LEGEND,
    Cameras,
    Line,
    RobotMeshes,
    TaskMarkers,
    Trail,
    add_axes,
    add_floor,
)
from zs_robot.console.spatial.drawing import Sheet
from zs_robot.console.spatial.robot import SpatialRobot
from zs_robot.console.spatial.tools import GoalTool, ObstacleTool
from zs_robot.console.subscribers import Subscribers
from zs_robot.console.toolbox import Toolbox
from zs_robot.console.widgets import add_legend, paragraph
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.view import PosedArm
from zs_robot.kinds.tabletop.evaluation.generators import draw_apart, goal_at, reward_suite
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.ros.object_pose import OBJECT_POSE, ObjectPoseInput
from zs_robot.kinds.tabletop.ros.simulated_driver import PLACE_OBJECT
from zs_robot.kinds.tabletop.tracking import upright
from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros import outgoing, topics
from zs_robot.ros.messages.frames import Placement
from zs_robot.tasks.types import ObjectGoal

_OBJECT, _AREA = (217, 64, 51), (252, 196, 25)
_SNAP = 0.1  # of the greatest lift: a goal that is dragged lower than this is on the table
_CAMERA = (1.15, -0.75, 0.75)  # from the middle of the scene, in reaches


def make_view(context: Context) -> View:
    """Add the arm, the object and their tools to the page."""
    return TabletopView(context)


class PosedGripper(PosedArm):
    """An arm whose fingers follow `joint_states` too."""

    def __init__(self, context: Context, robot: TabletopRobot) -> None:
        self._robot = robot
        super().__init__(context, robot.arm)

    def _compile(self, arm: Arm) -> mujoco.MjModel:
        return mujoco.MjModel.from_xml_string(self._robot.mjcf)

    def _joints(self, context: Context, arm: Arm) -> list[str]:
        return context.runtime.driver_joints(self._robot)

    def _read_qpos(self, subscribers: Subscribers) -> np.ndarray | None:
        if (joints := super()._read_qpos(subscribers)) is None:
            return None
        named = dict(zip(self._robot.joints, joints, strict=True))
        named |= self._robot.gripper.with_mimics(joints[-1])
        return np.array([named[self.model.joint(row).name] for row in range(self.model.njnt)])


class PosedObject(SpatialRobot):
    """The object, where `object_pose` last had it. Tasks refer to its centre."""

    def __init__(self, context: Context, robot: TabletopRobot, arm: PosedArm) -> None:
        spec = mujoco.MjSpec()
        body = spec.worldbody.add_body(mass=1, inertia=[1, 1, 1], explicitinertial=True)
        body.add_freejoint()
        shape = robot.description.object
        Obstacle(shape.shape, (0, 0, 0), shape.size).add_to(body, "object")
        spec.geom("object").rgba = [*np.divide(_OBJECT, 255), 1]
        super().__init__(spec.compile(), arm.frames)
        self.robot, self.tracker = robot, ObjectPoseInput(arm.frames, context.node.get_clock())
        self._bounds = np.array([(one.lower, one.upper) for one in robot.features[:3]]).T
        self.axes, self.layout, self.reach, self.extent = (
            "xyz",
            arm.layout,
            arm.reach,
            arm.reach / 2,
        )
        self.centre = self.data.qpos[:3] = np.append(self._bounds.mean(0)[:2], self._bounds[0, 2])

    @property
    def point(self) -> np.ndarray:
        """The position of the object's centre."""
        return np.array(self.data.qpos[:3])

    @property
    def orientation(self) -> np.ndarray:
        """The quaternion of the object's yaw."""
        return self.level(np.roll(self.data.qpos[3:], -1))

    def level(self, orientation: np.ndarray) -> np.ndarray:
        """The quaternion of an orientation's yaw."""
        yaw, _ = upright(orientation, self.robot.object_half_size)
        return Rotation.from_euler("z", yaw).as_quat()

    def pull_in(self, points: np.ndarray) -> np.ndarray:
        """The nearest points of the area. Those just above the table are put on it."""
        (lower, upper), points = self._bounds, points.clip(*self._bounds)
        low = points[..., 2] < lower[2] + _SNAP * (upper[2] - lower[2])
        points[..., 2] = np.where(low, lower[2], points[..., 2])
        return points

    def sample(self, count: int) -> np.ndarray:
        """Points spread over the area."""
        lower, upper = self._bounds
        return np.random.default_rng(0).uniform(lower, upper, (count, 3))

    def examples(self) -> tuple[dict[str, str], dict[str, str]]:
        """Rewards and constraints over the object's pose."""
        formulas, height = reward_suite(self.robot), self.robot.features[2]
        rewards = {name.replace("_", " ").capitalize(): text for name, text in formulas.items()}
        return rewards, {"Keep it low": f"object_z < {(height.lower + height.upper) / 2:.2g}"}

    def _read_qpos(self, subscribers: Subscribers) -> np.ndarray | None:
        pose = self.tracker.pose(time.monotonic())
        return pose and np.append(pose.position, np.roll(pose.orientation, 1))


class ObjectTool(GoalTool):
    """The Object tool: the object's goal, and in a simulation a button that knocks it away."""

    hint = "Drag the green object to where the real one should be. Or type a position."
    goal_type = ObjectGoal

    def __init__(self, context: Context, tracked: PosedObject, arm: PosedArm) -> None:
        super().__init__(context, tracked, "/object_goal")
        self._object, self._arm, self._rng = tracked, arm, np.random.default_rng()
        scene, shape = context.server.scene, tracked.robot.description.object
        size = 1.02 * np.array(shape.size)
        look: dict[str, Any] = {"name": "/object_goal/shape", "color": GREEN, "opacity": 0.45}
        if shape.shape == "box":
            scene.add_box(dimensions=size, **look)
        else:
            scene.add_cylinder(radius=size[0] / 2, height=size[2], **look)
        self._publisher = context.node.create_publisher(PoseStamped, PLACE_OBJECT, topics.RELIABLE)
        self._knock = context.server.gui.add_button("Knock it away", color="gray", visible=False)
        self._knock.on_click(context.queued(self._on_knock))

    def refresh(self, selected: bool) -> None:
        """Place the handle, and offer the knock if a simulation listens."""
        super().refresh(selected)
        self._knock.visible = self._publisher.get_subscription_count() > 0

    def close(self) -> None:
        """End the publisher."""
        self._context.node.destroy_publisher(self._publisher)

    def _goal_at(self, position: np.ndarray) -> ObjectGoal:
        turn = super()._goal_at(position).orientation
        return ObjectGoal(position, None if turn is None else self._object.level(turn))

    def _on_knock(self, _: object) -> None:
        pose = draw_apart(self._object.robot, self._rng, self._arm.point, self._object.point)
        self._publisher.publish(outgoing.task_message(goal_at(pose))[1])


class TabletopView:
    """A `View` of the arm, the object, its trail and its area."""

    def __init__(self, context: Context) -> None:
        self._context, scene, gui = context, context.server.scene, context.server.gui
        robot = context.model.robot_as(TabletopRobot)
        arm = self.robot = PosedGripper(context, robot)
        tracked = self.object = PosedObject(context, robot, arm)
        self._timeout = robot.description.timeouts.object_pose
        self._subscription = context.node.create_subscription(
            PoseStamped,
            OBJECT_POSE,
            lambda message: tracked.tracker.update(message, time.monotonic()),
            topics.NEWEST,
        )
        rewards, constraints = tracked.examples()
        self.toolbox = Toolbox(
            context,
            {
                "Object": partial(ObjectTool, context, tracked, arm),
                "Formula": partial(FormulaTool, context, rewards),
                "Constraint": partial(ConstraintTool, context, constraints),
                "Gripper": partial(GoalTool, context, arm),
                "Obstacle": partial(ObstacleTool, context, arm),
            },
        )
        with gui.add_folder(None) as self._sheet_controls:
            self.sheet = Sheet(context, arm, self.toolbox)
        self._note = gui.add_html("")
        self._meshes = RobotMeshes(scene, arm.model), RobotMeshes(scene, tracked.model, "/object")
        reach, table = arm.reach, robot.table_height
        floor = add_floor(scene, arm.layout.floor * reach, arm.layout.cell)
        floor.position = np.array([0, 0, table - reach / 500])
        add_axes(scene, "/axes", "xy", reach, table)
        colours = {"The tracked object": _OBJECT, "The area that it stays in": _AREA}
        add_legend(gui, colours | LEGEND, arm.layout.cell)
        x, y = np.array([robot.description.area.lower, robot.description.area.upper]).T
        outline = np.column_stack([x[[0, 1, 1, 0, 0]], y[[0, 0, 1, 1, 0]], np.full(5, table)])
        Line(scene, "/area", _AREA, 2.0).show(outline)
        self._trail = Trail(scene, "/trail", 0.012)  # more than a tracker's noise
        self._markers = TaskMarkers(context, "/task", 0.02 * reach, 0.0)
        self._centre = tracked.centre * [0.8, 0.8, 1] + [0, 0, 0.15 * reach]
        self._cameras = Cameras(context, reach * np.array(_CAMERA), self._centre)

    def update(self) -> None:
        """Pose the arm and the object from their latest messages."""
        for one in (self.robot, self.object):
            one.update(self._context.subscribers)

    def place(self, header: Header) -> Placement:
        """Where the frame of a task's message lies."""
        return self.robot.frames.place(header)

    def refresh(self) -> None:
        """Redraw what has changed."""
        self._cameras.aim(self._centre)
        for meshes, one in zip(self._meshes, (self.robot, self.object), strict=True):
            meshes.pose(one.data)
        if self.object.has_state:
            self._trail.extend(self.object.point)
        for part in (self._markers, self.toolbox, self.sheet):
            part.refresh()
        self._sheet_controls.visible = isinstance(self.toolbox.selected, ObstacleTool)
        pose = self.object.tracker.pose(time.monotonic())
        if pose and pose.age <= self._timeout:
            seen = "The object is at x {:.2f}, y {:.2f}, z {:.2f} m.".format(*self.object.point)
        else:
            seen = f"The tracker does not see the object: nothing new has come on {OBJECT_POSE}."
        self._note.content = paragraph(f"{seen} {self._context.subscribers.fit_text}")

    def close(self) -> None:
        """Leave the tracker's and the simulation's topics."""
        self._context.node.destroy_subscription(self._subscription)
        for tool in self.toolbox.tools.values():
            tool.close()
