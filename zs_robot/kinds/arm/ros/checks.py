"""The doctor's checks of an arm."""

import math
import time
from collections.abc import Iterator, Sequence

from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from zs_robot.kinds.arm.angle_unwrapper import AngleUnwrapper
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.ros.driver import MESSAGE_TYPES
from zs_robot.kinds.arm.safety import SafetyFilter
from zs_robot.kinds.arm.urdf import urdf_mismatch
from zs_robot.ros import topics
from zs_robot.ros.doctor import Checks, Finding, joint_names_finding
from zs_robot.ros.messages.states import JointTracker
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.process import STEADY_CLOCK
from zs_robot.ros.ros2_control import JointOrder


class ArmChecks(Checks):
    """Checks the joint states, the controller, and the model against `robot_description`."""

    def __init__(
        self, node: Node, settings: RuntimeParameters, arm: Arm, joints: Sequence[str] = ()
    ) -> None:
        """`joints` are the driver's names of the arm's joints and any others, if there are more."""
        super().__init__(node, topics.JOINT_STATES)
        self._settings, self._arm = settings, arm
        joints = joints or settings.driver_joints(arm.description)
        self._joints = [*joints[: len(arm.description.joints)]]
        self._tracker = JointTracker(joints, timeout=math.inf)
        self._order = JointOrder(node, settings.command_topic())
        self._descriptions: list[String] = []
        node.create_subscription(
            JointState, topics.JOINT_STATES, self._on_state, topics.BEST_EFFORT
        )
        node.create_subscription(
            String, topics.DESCRIPTION, lambda d: self._descriptions.append(d), topics.LATCHED
        )
        node.create_timer(0.05, self._order.poll, clock=STEADY_CLOCK)

    def findings(self) -> list[Finding]:
        """Judge what has been received."""
        return [*self._state_findings(), *self._controller_findings(), *self._model_findings()]

    def controllers(self) -> list[str]:
        """The controller that owns the command topic."""
        return [self._order.controller]

    def _on_state(self, message: JointState) -> None:
        self._tracker.update(message, time.monotonic())
        if self._joints[0] in message.name:
            self._note_state(message.header.stamp)

    def _state_findings(self) -> Iterator[Finding]:
        yield self._source_finding("state topic", topics.JOINT_STATES, JointState)
        yield joint_names_finding(self._tracker)
        yield from self._timing_findings(self._arm.description.timeouts.joint_states)

    def _controller_findings(self) -> Iterator[Finding]:
        topic, msg_type = self._settings.command_topic(), MESSAGE_TYPES[self._settings.controller]
        yield from self._command_findings(topic, msg_type, "zs_runtime")
        order, controller = self._order.poll(), self._order.controller
        if not order:
            yield Finding("joint order", None, f"{controller} cannot be asked")
        elif self._settings.controller != "joint_trajectory":
            objection = self._order.objection(order, self._joints)
            yield Finding("joint order", not objection, objection or "the controller's is ours")
        elif missing := [name for name in self._joints if name not in order]:
            yield Finding("joint order", False, f"{controller} lacks {', '.join(missing)}")
        elif extra := [name for name in order if name not in self._joints]:
            text = f"{controller} also has {', '.join(extra)}: it needs allow_partial_joints_goal"
            yield Finding("joint order", None, text)
        else:
            yield Finding("joint order", True, "the controller has our joints, and matches by name")

    def _model_findings(self) -> Iterator[Finding]:
        urdf = self._descriptions[-1].data if self._descriptions else ""
        if (mismatch := urdf_mismatch(urdf, self._arm, self._joints)) is None:
            yield Finding("model", None, "there is no robot_description of this arm to compare")
        else:
            yield Finding("model", not mismatch, mismatch or "its links match robot_description")
        joints = self._tracker.positions(time.monotonic())
        if joints is None or not math.isfinite(self._tracker.age(time.monotonic())):
            return
        if not all(map(math.isfinite, joints)):
            yield Finding("pose", False, "a joint's position is not finite")
        else:
            scene = Scene(self._arm)
            joints = AngleUnwrapper(self._arm).from_driver(joints[: len(self._joints)])
            objection = SafetyFilter(scene, self._settings).objection(joints)
            tool = ", ".join(f"{value:.4f}" for value in scene.bare.place(joints).tool())
            yield Finding("pose", not objection, objection or f"free, with the tool at ({tool})")
