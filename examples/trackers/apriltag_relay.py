"""Publish `object_pose` from the transforms of apriltag_ros, for a tag in the middle of a face.

    python3 examples/trackers/apriltag_relay.py FRAME DEPTH

FRAME is the tag's frame, and DEPTH the metres from the tag to the object's centre.
"""

import sys

import numpy as np
import rclpy
from geometry_msgs.msg import Point, Pose, PoseStamped, TransformStamped
from scipy.spatial.transform import Rotation


def object_pose(tag: TransformStamped, depth: float) -> PoseStamped:
    """The pose of the centre behind a tag, with the camera's frame and the image's stamp."""
    shift, turn = tag.transform.translation, tag.transform.rotation
    position = np.array([shift.x, shift.y, shift.z])
    normal = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply([0, 0, 1])
    # A tag's z axis may point out of its face or into it. The centre is away from the camera.
    x, y, z = position + depth * np.sign(normal @ position) * normal
    return PoseStamped(
        header=tag.header, pose=Pose(position=Point(x=x, y=y, z=z), orientation=turn)
    )


def main(frame: str, depth: float) -> None:
    """Publish one pose for each detection, so that a hidden tag gives none."""
    from tf2_msgs.msg import TFMessage

    rclpy.init()
    node = rclpy.create_node("apriltag_relay")
    publisher = node.create_publisher(PoseStamped, "object_pose", 1)

    def on_transforms(message: TFMessage) -> None:
        for tag in message.transforms:
            if tag.child_frame_id == frame:
                publisher.publish(object_pose(tag, depth))

    node.create_subscription(TFMessage, "/tf", on_transforms, 100)
    rclpy.spin(node)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
