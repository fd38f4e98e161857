"""A nav_msgs/Path, read straight from its CDR bytes.

rclpy builds six objects for each pose, which takes seconds for a long path.
"""

import struct
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.ros.messages.frames import Placement
from zs_robot.tasks.types import Path, check_waypoint_count

_ENCAPSULATION, _STAMP, _POSE = 4, 8, 56  # bytes


class Poses(NamedTuple):
    """The contents of a nav_msgs/Path."""

    frame: str
    """The frame in the message's header."""
    pose_frames: set[str]
    """The frames in the headers of its poses."""
    table: np.ndarray
    """The poses (n, 7): a position, and a quaternion x, y, z, w."""


def unpack_poses(raw: bytes) -> Poses:
    """The poses in a serialised nav_msgs/Path."""
    order, data = "<" if raw[1] else ">", raw[_ENCAPSULATION:]
    uint32 = struct.Struct(f"{order}I").unpack_from

    def header(offset: int, alignment: int) -> tuple[str, int]:
        """A header's frame, and the offset of the next field, which has this alignment."""
        start = offset + _STAMP + 4
        end = start + uint32(data, offset + _STAMP)[0]
        return data[start : end - 1].decode().lstrip("/"), end + -end % alignment

    try:
        frame, offset = header(0, 4)
        check_waypoint_count(count := uint32(data, offset)[0])
        frames, poses, offset = set(), [], offset + 4
        for _ in range(count):
            name, start = header(offset, 8)
            frames.add(name)
            poses.append(data[start : (offset := start + _POSE)])
        return Poses(frame, frames, np.ndarray((count, 7), f"{order}f8", b"".join(poses)))
    except (struct.error, TypeError, UnicodeDecodeError):
        raise InputError("the path's message cannot be decoded") from None


def path_from_poses(poses: Poses, placement: Placement, speed: float) -> Path:
    """The path in the base frame. Whether it has orientations is decided in its own frame."""
    if others := poses.pose_frames - {"", poses.frame}:
        raise InputError(
            f"the path is in the frame '{poses.frame}', but a pose in '{others.pop()}'"
        )
    path = Path(placement.points(poses.table[:, :3]), speed, poses.table[:, 3:])
    if path.orientations is not None:
        frame_turn = Rotation.from_matrix(placement.rotation)
        path.orientations = (frame_turn * Rotation.from_quat(path.orientations)).as_quat()
    return path
