"""Start-up, spinning and shutdown of a process that holds a node."""

import ctypes
import gc
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from zs_robot.errors import InputError

STEADY_CLOCK = Clock(clock_type=ClockType.STEADY_TIME)
"""The clock for timers that must run whatever `/clock` does."""


@contextmanager
def ros_context(arguments: Sequence[str] = ()) -> Iterator[threading.Event]:
    """Start ROS, and yield an event that is set when a signal asks the process to end.

    rclpy's own handlers would kill the context first, and then no stop could be sent.
    """
    ending = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: ending.set())
    try:
        rclpy.init(args=["zs_robot", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    except (rclpy_implementation.RCLError, rclpy_implementation.UnknownROSArgsError) as error:
        raise InputError(f"ROS cannot start: {' '.join(str(error).split())}") from None
    try:
        yield ending
    finally:
        rclpy.shutdown()


@contextmanager
def dropping_undecodable(node: Node) -> Iterator[None]:
    """Log and drop a message that cannot be decoded."""
    try:
        yield
    except (UnicodeDecodeError, rclpy_implementation.RMWError) as error:
        node.get_logger().error(f"dropped a message: {error}", throttle_duration_sec=1.0)


def release_memory() -> None:
    """Give back what loading a model has used and freed, which the C library would keep."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


def spin(node: Node, ending: threading.Event) -> None:
    """Serve the node's callbacks until `ending` is set, and then destroy it."""
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    gc.freeze()  # a full collection would otherwise take longer than a tick
    try:
        while not ending.is_set():
            with dropping_undecodable(node):
                executor.spin_once(timeout_sec=0.1)
    finally:
        node.destroy_node()
