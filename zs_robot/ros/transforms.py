"""tf2, behind the look-up interface of `Frames`."""

import importlib.util
from typing import Any

from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.ros.messages.frames import Lookup, Placement
from zs_robot.ros.messages.states import JUMP, MAX_SKEW
from zs_robot.ros.process import STEADY_CLOCK
from zs_robot.values import as_quaternion, as_vector

_CLOCK_PERIOD = 0.2  # s between checks of the clock


def make_lookup(node: Node) -> Lookup:
    """Start listening to tf. Every ROS install has it, but the rclpy wheels do not."""
    return TransformLookup(node) if importlib.util.find_spec("tf2_ros") else _without_tf2


class TransformLookup:
    """A tf2 buffer that is cleared when the clock jumps back.

    Until then tf2 rejects the new transforms as old, and goes on giving the last from before.
    """

    def __init__(self, node: Node) -> None:
        import tf2_ros

        self._clock, self._errors = node.get_clock(), (tf2_ros.TransformException, ValueError)
        self._buffer = tf2_ros.Buffer()
        self._listener = tf2_ros.TransformListener(self._buffer, node)
        self._last = self._jumped_from = 0.0
        node.create_timer(_CLOCK_PERIOD, self._read_clock, clock=STEADY_CLOCK)

    def __call__(self, target: str, source: str, stamp: Any) -> tuple[Placement, float]:
        """`source` in `target`, and that answer's age in seconds. No stamp asks for the latest."""
        now = self._read_clock()
        try:
            time = Time() if stamp is None else Time.from_msg(stamp)
            found = self._buffer.lookup_transform(target, source, time)
        except self._errors as error:
            raise InputError(f"tf2 says: {' '.join(str(error).split())}") from None
        shift, turn = found.transform.translation, found.transform.rotation
        quaternion = as_quaternion([turn.x, turn.y, turn.z, turn.w], "its transform")
        origin = as_vector([shift.x, shift.y, shift.z], "its transform")
        stamped = 1e-9 * Time.from_msg(found.header.stamp).nanoseconds  # zero if static
        if now + MAX_SKEW < stamped < self._jumped_from + MAX_SKEW:
            self._buffer.clear()  # this one was still on its way when the clock jumped
        age = now - stamped if stamped else 0.0
        return Placement(Rotation.from_quat(quaternion).as_matrix(), origin), age

    def _read_clock(self) -> float:
        before, self._last = self._last, 1e-9 * self._clock.now().nanoseconds
        if self._last < before - JUMP + _CLOCK_PERIOD:
            self._jumped_from = before
            self._buffer.clear()
        return self._last


def _without_tf2(target: str, source: str, stamp: Any) -> tuple[Placement, float]:
    raise InputError("others need tf2_ros, which is not installed")
