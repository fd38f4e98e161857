"""Checks a live system's wiring. It only listens and asks: it has no publisher of commands."""

import threading
import time

import rclpy
from rclpy.node import Node

from zs_robot.robots.arm import Arm
from zs_robot.ros import parameters
from zs_robot.ros.arm_checks import ArmChecks
from zs_robot.ros.findings import Finding
from zs_robot.ros.mobile_checks import MobileChecks
from zs_robot.ros.runtime_parameters import Parameters

_DISCOVERY = 8.0  # s; DDS can take several to find a driver


class Doctor(Node):
    """It takes the parameters of `zs_runtime`, and so checks what that node would meet."""

    def __init__(self) -> None:
        super().__init__("zs_doctor")
        parameters.declare(self, Parameters)
        settings = parameters.read(self, Parameters)
        robot = settings.load_model().robot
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

        end = time.monotonic() + _DISCOVERY
        while not self._checks.arrivals and time.monotonic() < end:
            listen()
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            listen()
        return self._checks.findings()
