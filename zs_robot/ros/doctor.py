"""Checks a live system's wiring. It only listens and asks: it has no publisher of commands."""

import threading
import time
from collections.abc import Iterator

import rclpy
from rclpy.node import Node

from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.ros.checks import ArmChecks
from zs_robot.kinds.diff_drive.ros.checks import MobileChecks
from zs_robot.ros import parameters, topics
from zs_robot.ros.findings import Finding
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.ros2_control import ControllerState

_DISCOVERY = 8.0  # s; DDS can take several to find a driver


class Doctor(Node):
    """It takes the parameters of `zs_runtime`, and so checks what that node would meet."""

    def __init__(self) -> None:
        super().__init__("zs_doctor")
        parameters.declare(self, RuntimeParameters)
        settings = parameters.read(self, RuntimeParameters)
        robot = settings.load_model().robot
        self._arm_topic = settings.command_topic() if isinstance(robot, Arm) else ""
        self._controllers: dict[str, ControllerState] = {}
        self._checks = (
            ArmChecks(self, settings, robot)
            if isinstance(robot, Arm)
            else MobileChecks(self, settings, robot)
        )

    def examine(self, seconds: float, ending: threading.Event) -> list[Finding]:
        """Wait for the first state, listen for `seconds` more, and then judge."""

        def listen() -> None:
            if ending.is_set():
                raise KeyboardInterrupt
            rclpy.spin_once(self, timeout_sec=0.05)
            self._ask_controllers()

        end = time.monotonic() + _DISCOVERY
        while not self._checks.arrivals and time.monotonic() < end:
            listen()
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            listen()
        return [*self._checks.findings(), *self._controller_findings()]

    def _ask_controllers(self) -> None:
        """An arm's controller owns the command topic. A base's is whoever hears `cmd_vel`."""
        if self._arm_topic:
            names = [self.resolve_topic_name(self._arm_topic).rpartition("/")[0]]
        else:
            peers = self.get_subscriptions_info_by_topic(self.resolve_topic_name(topics.CMD_VEL))
            known = [peer for peer in peers if peer.node_namespace.startswith("/")]
            names = [f"{peer.node_namespace.rstrip('/')}/{peer.node_name}" for peer in known]
        for name in set(names) - self._controllers.keys():
            self._controllers[name] = ControllerState(self, name)
            self._controllers[name].hear_diagnostics()
        for controller in self._controllers.values():
            controller.poll()

    def _controller_findings(self) -> Iterator[Finding]:
        for name, controller in self._controllers.items():
            if state := controller.poll():
                objection = controller.objection(state)
                yield Finding("controller", not objection, objection or f"{name} is active")
            else:
                text = f"nothing says whether {name} is active: an inactive one listens too"
                yield Finding("controller", None, text)
