"""`zs_sim`: MuJoCo in real time, behind the topics of a real driver."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from zs_robot.errors import InputError
from zs_robot.ros import parameters, topics
from zs_robot.ros.adapter import adapter_of
from zs_robot.ros.process import STEADY_CLOCK, ros_context, spin


class RealTime:
    """Keeps a simulation in step with the wall clock. The last command stands for ever.

    Args:
        node: The node that gets the timers and subscriptions.
        simulation: It has `advance(seconds)` and `command(command)`.
        max_catch_up: The seconds simulated at once, at most. After a longer stall it loses time.
    """

    def __init__(self, node: Node, simulation: Any, max_catch_up: float = 0.1) -> None:
        self._node, self._simulation, self._time = node, simulation, time.monotonic()
        self._max_catch_up, self._stamp = max_catch_up, node.get_clock().now()

    def every(self, period: float, publish: Callable[[Header], None], frame: str = "") -> None:
        """Call `publish` every `period` seconds, with a header for the present state."""

        def on_time() -> None:
            self._catch_up()
            publish(Header(stamp=self._stamp.to_msg(), frame_id=frame))

        self._node.create_timer(period, on_time, clock=STEADY_CLOCK)

    def subscribe_to_commands(self, msg_type: type, topic: str, read: Callable[[Any], Any]) -> None:
        """Apply the commands on a topic. One for which `read` raises InputError is ignored."""

        def on_message(message: Any) -> None:
            self._catch_up()
            try:
                self._simulation.command(read(message))
            except InputError as error:
                text = f"ignored a command: {error}"
                self._node.get_logger().error(text, throttle_duration_sec=1.0)

        self._node.create_subscription(msg_type, topic, on_message, topics.BEST_EFFORT)

    def _catch_up(self) -> None:
        before, self._time = self._time, time.monotonic()
        self._advance(self._time - before, self._node.get_clock().now())

    def _advance(self, elapsed: float, now: Time) -> None:
        """Simulate the seconds that have passed, and set the stamp of the new state."""
        self._simulation.advance(min(elapsed, self._max_catch_up))
        self._stamp = now


def finite_command(values: Sequence[float], size: int) -> np.ndarray:
    """The values of a command, which must be `size` finite numbers."""
    if len(values) != size or not np.isfinite(values).all():
        raise InputError(f"it must be {size} finite numbers")
    return np.array(values)


def main(arguments: Sequence[str]) -> None:
    """Run the node until a signal ends it."""
    with ros_context(arguments) as ending:
        node = Node(topics.SIM_NODE)
        parameters.declare(node, parameters.SimParameters)
        settings = parameters.read(node, parameters.SimParameters)
        robot = settings.load_robot()
        adapter_of(robot.description.kind).simulated_driver(node, robot, settings)
        spin(node, ending)
