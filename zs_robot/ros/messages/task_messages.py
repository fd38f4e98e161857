"""Messages to tasks in the base frame. `placement` is that of the message's own frame."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.ros.messages.frames import Placement, name_of
from zs_robot.ros.messages.point_cloud import read_cloud
from zs_robot.tasks.types import Goal, Overlay, Path, RewardSamples, check_waypoint_count
from zs_robot.values import as_vector


def goal_from_point(message: Any, placement: Placement) -> Goal:
    """From a PointStamped."""
    return Goal(position_of(message.point, placement, "the goal"))


def goal_from_pose(message: Any, placement: Placement) -> Goal:
    """From a PoseStamped."""
    position = position_of(message.pose.position, placement, "the goal")
    return Goal(position, placement.quaternion(message.pose.orientation, "the goal"))


def path_from_poses(message: Any, placement: Placement, speed: float) -> Path:
    """From a nav_msgs/Path. Whether it has orientations is decided in its own frame."""
    check_waypoint_count(len(message.poses))
    frame = name_of(message.header)
    strangers = {name_of(pose.header) for pose in message.poses} - {"", frame}
    if strangers:
        raise InputError(f"the path is in the frame '{frame}', but a pose in '{strangers.pop()}'")
    points = [pose.pose.position for pose in message.poses]
    positions = placement.points(np.array([(p.x, p.y, p.z) for p in points]).reshape(-1, 3))
    turns = [pose.pose.orientation for pose in message.poses]
    path = Path(positions, speed, [(q.x, q.y, q.z, q.w) for q in turns])
    if path.orientations is not None:
        frame_turn = Rotation.from_matrix(placement.rotation)
        path.orientations = (frame_turn * Rotation.from_quat(path.orientations)).as_quat()
    return path


def samples_from_cloud(message: Any, placement: Placement) -> RewardSamples:
    """From a PointCloud2."""
    table = read_cloud(message)
    return RewardSamples(placement.points(table[:, :3]), table[:, 3])


def overlay_from_cloud(message: Any, placement: Placement) -> Overlay:
    """From a PointCloud2, which may be empty."""
    table = read_cloud(message)
    return Overlay(placement.points(table[:, :3]), table[:, 3])


def position_of(point: Any, placement: Placement, what: str) -> np.ndarray:
    """A Point message, in the base frame."""
    return placement.points(as_vector([point.x, point.y, point.z], what))
