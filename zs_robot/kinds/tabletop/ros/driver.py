"""The runtime's interface to an arm's and a gripper's position controllers, and to a tracker."""

import time

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray

from zs_robot.control.controller import Controller
from zs_robot.control.status import InhibitReason
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.ros.driver import ArmDriver
from zs_robot.kinds.tabletop.messages import Command, State
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.ros.object_pose import OBJECT_POSE, ObjectPoseInput
from zs_robot.ros import topics
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.ros2_control import ControllerMonitor
from zs_robot.ros.task_handler import TaskHandler

GRIPPER_COMMANDS = "gripper_controller/commands"


class TabletopDriver(ArmDriver):
    """Sends positions only, so the gripper keeps its hold if this process dies."""

    def __init__(
        self,
        node: Node,
        settings: RuntimeParameters,
        controller: Controller,
        frames: Frames,
        tasks: TaskHandler,
    ) -> None:
        super().__init__(node, settings, controller, frames, tasks)
        joint = self._arm_and_joints(controller, settings)[1][-1]
        self._gripper = node.create_publisher(Float64MultiArray, GRIPPER_COMMANDS, topics.RELIABLE)
        self._gripper_monitor = ControllerMonitor(node, GRIPPER_COMMANDS, [joint])
        self._object = ObjectPoseInput(frames, node.get_clock())
        self._poll_object = self._subscribe_polled(
            PoseStamped,
            OBJECT_POSE,
            lambda message: self._object.update(message, time.monotonic()),
            topics.NEWEST,
        )

    def state(self, now: float) -> tuple[State | None, str]:
        """The joints' positions, and the tracker's latest pose."""
        self._poll_object()
        joints, absence = super().state(now)
        return None if joints is None else State(joints, self._object.pose(now)), absence

    def send(self, command: Command) -> None:
        """Publish one tick's targets."""
        super().send(command.joints)
        if command.gripper is not None:
            self._gripper.publish(Float64MultiArray(data=[float(command.gripper)]))

    def warning(self) -> str:
        """Any warning about the clocks, the wiring or the tracker."""
        return "; ".join(filter(None, (super().warning(), self._object.warning())))

    def close(self) -> None:
        """Leave the controllers."""
        super().close()
        self._node.destroy_publisher(self._gripper)
        self._gripper_monitor.close()

    def _arm_and_joints(
        self, controller: Controller, settings: RuntimeParameters
    ) -> tuple[Arm, list[str]]:
        robot = controller.model.robot_as(TabletopRobot)
        return robot.arm, settings.driver_joints(robot)

    def _mismatch(self) -> InhibitReason | None:
        return (
            super()._mismatch()
            or self._rival(self._gripper)
            or self._gripper_monitor.inhibit_reason(self._sending)
        )

    def _wiring_warning(self) -> str:
        unheard = not self._gripper.get_subscription_count()
        return (
            super()._wiring_warning() or unheard * f"nobody listens on {self._gripper.topic_name}"
        )
