"""`zs_watchdog`: passes twists on to a driver that never times out, and zeros when they cease.

It runs on the robot's own computer. It needs only rclpy, so this one file can be copied there
and run with `python3 watchdog.py`.
"""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence

import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

INPUT = "zs_watchdog/cmd_vel"
UNTIL_EOF = "--until-eof"
"""The argument with which it also ends once its standard input has closed."""
_TIMEOUT = 0.2  # s
_PERIOD, _ZEROS = 0.025, 20  # s; how many are sent, in case some are lost


class Watchdog(Node):
    """Relays twists. After a timeout it sends zeros, and then nothing, so that others may drive."""

    def __init__(self) -> None:
        super().__init__("zs_watchdog")
        fixed = ParameterDescriptor(read_only=True)
        self._stamped = self.declare_parameter("enable_stamped_cmd_vel", True, fixed).value
        msg_type = TwistStamped if self._stamped else Twist
        self._output = self.create_publisher(msg_type, "cmd_vel", 10)
        # With no queue and no repair, old commands cannot arrive late when the Wi-Fi returns.
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._input = self.create_subscription(msg_type, INPUT, self._relay, newest)
        # It begins with zeros too: the watchdog before it may have died while the robot drove.
        self._deadline, self._zeros_left = 0.0, _ZEROS
        self.create_timer(_PERIOD, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def halt(self) -> None:
        """Stop the robot, if this node has set it going."""
        if self._zeros_left:
            self._send(Twist())
            self._output.wait_for_all_acked(Duration(seconds=0.5))

    def wind_down(self) -> None:
        """Stop relaying, and send all the zeros that are due."""
        self.destroy_subscription(self._input)
        self._deadline, end = 0.0, time.monotonic() + 2 * _PERIOD * _ZEROS
        while self._zeros_left and time.monotonic() < end:
            rclpy.spin_once(self, timeout_sec=_PERIOD)

    def _relay(self, message: Twist | TwistStamped) -> None:
        twist = message.twist if self._stamped else message
        self._deadline, self._zeros_left = time.monotonic() + _TIMEOUT, _ZEROS
        self._send(twist if math.isfinite(twist.linear.x + twist.angular.z) else Twist())

    def _watch(self) -> None:
        listened_to = self._output.get_subscription_count()
        if self._zeros_left and listened_to and time.monotonic() > self._deadline:
            self._zeros_left -= 1
            self._send(Twist())

    def _send(self, twist: Twist) -> None:
        stamped = TwistStamped(twist=twist)
        stamped.header.stamp = self.get_clock().now().to_msg()  # this computer's, as the driver's
        self._output.publish(stamped if self._stamped else twist)


def main(arguments: Sequence[str]) -> None:
    """Run the node until a signal ends it. rclpy's own handlers would leave no time for a stop."""
    ending = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: ending.set())
    if UNTIL_EOF in arguments:

        def end_at_eof() -> None:
            while os.read(sys.stdin.fileno(), 1):
                pass
            ending.set()

        threading.Thread(target=end_at_eof, daemon=True).start()
    rclpy.init(args=["zs_watchdog", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    node = Watchdog()
    try:
        while not ending.is_set():
            rclpy.spin_once(node, timeout_sec=0.1)
        node.wind_down()
    finally:
        node.halt()
        rclpy.shutdown()


if __name__ == "__main__":
    main(sys.argv[1:])
