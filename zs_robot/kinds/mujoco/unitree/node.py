"""`zs_unitree`: the node that connects a `Bridge` to our topics and to the robot's."""

import importlib
import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from types import ModuleType

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Bool

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.unitree.bridge import Bridge
from zs_robot.kinds.mujoco.unitree.parameters import UnitreeParameters
from zs_robot.kinds.mujoco.unitree.wire import MOTORS, MotorCommand, read_lowstate, write_lowcmd
from zs_robot.resources import find_robot
from zs_robot.ros import parameters, topics
from zs_robot.ros.outgoing import assign
from zs_robot.ros.process import STEADY_CLOCK, ros_context, spin

LOWCMD, LOWSTATE, SPORT_STATE = "/lowcmd", "/lowstate", "/sportmodestate"
"""The robot's topics, which stay where they are when the node is given a namespace."""
STATUS = "zs_unitree/status"

_PERIOD, _REPORT_PERIOD = 0.002, 0.1  # s
_STATE_SPACING = 0.003  # s: every second lowstate is decoded, which halves the work
_RELEASE = "lie the robot down and switch sport mode off"


class UnitreeNode(Node):
    """The bridge's topics and timers. `messages` is the module `unitree_go.msg`."""

    def __init__(self, messages: ModuleType, ending: threading.Event) -> None:
        super().__init__("zs_unitree")
        parameters.declare(self, UnitreeParameters)
        settings = parameters.read(self, UnitreeParameters)
        self.bridge = Bridge(MujocoRobot.load(find_robot(settings.robot)), settings)
        self.finished = threading.Event()
        self._messages, self._ending = messages, ending
        self._command: MotorCommand | None = None
        self._lowcmd, self._serialized = messages.LowCmd(), b""
        self._sent_crcs: deque[int] = deque(maxlen=500)
        self._last_heard, self._decoded_at, self._status = b"", -math.inf, ""
        self._joints, self._imu = JointState(name=MOTORS), Imu()
        self._imu.header.frame_id = "imu"

        self._lowcmd_out = self.create_publisher(messages.LowCmd, LOWCMD, 1)
        self._joints_out = self.create_publisher(JointState, topics.JOINT_STATES, 1)
        self._imu_out = self.create_publisher(Imu, topics.IMU, 1)
        self._estop_out = self.create_publisher(Bool, topics.ESTOP, topics.RELIABLE)
        self._status_out = self.create_publisher(DiagnosticStatus, STATUS, topics.LATCHED)
        self.create_subscription(
            JointState, topics.JOINT_COMMANDS, self._on_command, topics.BEST_EFFORT
        )
        for kind, topic, callback, profile in (
            (messages.LowState, LOWSTATE, self._on_lowstate, topics.NEWEST),
            (messages.LowCmd, LOWCMD, self._on_lowcmd, topics.BEST_EFFORT),
            (messages.SportModeState, SPORT_STATE, self._on_sport_state, topics.NEWEST),
        ):
            self.create_subscription(kind, topic, callback, profile, raw=True)
        self.create_timer(_PERIOD, self._tick, clock=STEADY_CLOCK)
        self.create_timer(_REPORT_PERIOD, self._report, clock=STEADY_CLOCK)

    def destroy_node(self) -> None:
        """Damp first, even after an exception: the robot would keep its last command."""
        self.bridge.abort(time.monotonic())
        while not self.finished.is_set():
            self._tick()
            time.sleep(_PERIOD)
        super().destroy_node()

    def _tick(self) -> None:
        now = time.monotonic()
        if self._ending.is_set():
            self.bridge.shut_down()
        if (command := self.bridge.tick(now)) is not None:
            if command is not self._command:
                write_lowcmd(command, self._lowcmd)
                self._command, self._serialized = command, serialize_message(self._lowcmd)
                self._sent_crcs.append(self._lowcmd.crc)
            self._lowcmd_out.publish(self._serialized)
        if self.bridge.finished(now):
            self.finished.set()

    def _report(self) -> None:
        now, bridge = time.monotonic(), self.bridge
        if bridge.listening(now) and (others := self._other_writers()):
            bridge.on_conflict(f"{others} also publishes {LOWCMD}: stop it", now)
        if bridge.estop:
            self._estop_out.publish(Bool(data=True))
        if (status := bridge.status(now)) != self._status:
            self._status = status
            if bridge.fault or bridge.conflict or bridge.estop:
                level = DiagnosticStatus.ERROR
                self.get_logger().error(status)
            else:
                level = DiagnosticStatus.OK
                self.get_logger().info(status)
            self._status_out.publish(
                DiagnosticStatus(level=level, name=self.get_name(), message=status)
            )

    def _on_command(self, message: JointState) -> None:
        self.bridge.on_command(message.name, message.position, message.effort, time.monotonic())

    def _on_lowstate(self, raw: bytes) -> None:
        now = time.monotonic()
        if now - self._decoded_at < _STATE_SPACING:
            return
        self._decoded_at = now
        state = read_lowstate(deserialize_message(raw, self._messages.LowState))
        if not (self.bridge.on_state(state, now) and self.bridge.shares_state(now)):
            return
        joints, imu = self._joints, self._imu
        joints.header.stamp = imu.header.stamp = self.get_clock().now().to_msg()
        joints.position, joints.velocity = state.positions.tolist(), state.velocities.tolist()
        joints.effort = state.efforts.tolist()
        assign(imu.orientation, state.orientation)
        assign(imu.angular_velocity, state.angular_velocity)
        assign(imu.linear_acceleration, state.linear_acceleration)
        self._imu_out.publish(imu)
        self._joints_out.publish(joints)

    def _on_lowcmd(self, raw: bytes) -> None:
        """Our own commands come back here too, and are known by their CRCs."""
        if raw == self._last_heard:
            return
        self._last_heard = raw
        if deserialize_message(raw, self._messages.LowCmd).crc not in self._sent_crcs:
            writer = self._other_writers() or "sport mode, or a program on Unitree's SDK,"
            cause = f"{writer} is writing to {LOWCMD}: stop it, or {_RELEASE}"
            self.bridge.on_conflict(cause, time.monotonic())

    def _on_sport_state(self, _: bytes) -> None:
        cause = f"sport mode is on, for {SPORT_STATE} is being published: {_RELEASE}"
        self.bridge.on_conflict(cause, time.monotonic())

    def _other_writers(self) -> str:
        """The other ROS nodes with a publisher on `lowcmd`.

        The robot's own services are not nodes, and have placeholders such as
        `_CREATED_BY_BARE_DDS_APP_` for names. They count only when they write.
        """
        names = [
            f"{info.node_namespace.rstrip('/')}/{info.node_name}"
            for info in self.get_publishers_info_by_topic(self._lowcmd_out.topic_name)
            if not (info.node_name.startswith("_") and info.node_name.endswith("_"))
        ]
        if (own := self.get_fully_qualified_name()) in names:
            names.remove(own)
        return ", ".join(names)


def main(arguments: Sequence[str]) -> None:
    """Run the node until a signal or another controller ends it."""
    try:
        messages = importlib.import_module("unitree_go.msg")
    except ImportError as error:
        raise InputError(
            f"zs_unitree needs the unitree_go messages: build and source unitree_ros2 ({error})"
        ) from None
    with ros_context(arguments) as ending:
        node = UnitreeNode(messages, ending)
        spin(node, node.finished)
    if node.bridge.conflict:
        raise InputError(node.bridge.conflict)
