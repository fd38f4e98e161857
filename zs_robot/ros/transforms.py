"""tf2, behind the look-up interface of `Frames`."""

import importlib.util
from typing import Any

from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.messages.frames import Lookup, Placement
from zs_robot.values import as_quaternion, as_vector


def make_lookup(node: Node) -> Lookup:
    """Start listening to tf. Every ROS install has it, but the rclpy wheels do not."""
    if importlib.util.find_spec("tf2_ros") is None:
        return _without_tf2
    import tf2_ros

    buffer = tf2_ros.Buffer()
    listener = tf2_ros.TransformListener(buffer, node)

    def lookup(target: str, source: str, stamp: Any) -> tuple[Placement, float]:
        try:
            time = Time() if stamp is None else Time.from_msg(stamp)
            found = listener.buffer.lookup_transform(target, source, time)
        except (tf2_ros.TransformException, ValueError) as error:
            raise InputError(f"tf2 says: {' '.join(str(error).split())}") from None
        shift, turn = found.transform.translation, found.transform.rotation
        quaternion = as_quaternion([turn.x, turn.y, turn.z, turn.w], "its transform")
        origin = as_vector([shift.x, shift.y, shift.z], "its transform")
        stamped = Time.from_msg(found.header.stamp).nanoseconds  # zero if static
        age = 1e-9 * (node.get_clock().now().nanoseconds - stamped) if stamped else 0.0
        return Placement(Rotation.from_quat(quaternion).as_matrix(), origin), age

    return lookup


def _without_tf2(target: str, source: str, stamp: Any) -> tuple[Placement, float]:
    raise InputError("others need tf2_ros, which is not installed")
